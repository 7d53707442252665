//! What the ports are attached to: port channels, VLANs, addresses and static routes.

use std::collections::BTreeMap;
use std::net::IpAddr;

use indexmap::IndexMap;
use ipnet::IpNet;
use weir_config::switch::check_name;

use super::database::{Database, WIRING_TABLES};
use super::entry::Entry;
use super::render::{quoted, ranges};
use crate::notes::{NoteKind, Notes, list};

/// Each item is a key and its value, as YAML.
pub(super) struct Wiring {
    pub(super) name: Option<String>,
    /// For each port.
    pub(super) ports: Vec<Vec<String>>,
    pub(super) lags: Vec<String>,
    pub(super) gateways: Vec<String>,
    pub(super) routes: Vec<String>,
}

/// What a port or a port channel is attached to.
#[derive(Default)]
struct Attachment {
    untagged: Option<u16>,
    tagged: Vec<u16>,
    /// A routed port may have none.
    addresses: Option<Vec<IpNet>>,
}

struct Reader<'a> {
    database: &'a Database,
    notes: &'a mut Notes,
    /// The port channels, and the ports that are in none.
    attachments: IndexMap<&'a str, Attachment>,
    /// Every address so far, with its interface.
    addresses: Vec<(IpNet, &'a str)>,
}

/// The port channel that a port is in. Early releases listed the members in PORTCHANNEL itself.
pub(super) fn channel_of<'a>(database: &'a Database, port: &str) -> Option<(&'a str, &'a Entry)> {
    let name = database.keys("PORTCHANNEL").find(|name| {
        let listed = database.peek("PORTCHANNEL", name, "members").unwrap_or_default();
        database.entry("PORTCHANNEL_MEMBER", &format!("{name}|{port}")).is_some()
            || !database.has("PORTCHANNEL_MEMBER") && listed.split(',').any(|each| each == port)
    })?;
    Some((name, database.entry("PORTCHANNEL", name)?))
}

impl Wiring {
    pub(super) fn read(
        database: &Database,
        ports: &[String],
        notes: &mut Notes,
    ) -> Result<Self, String> {
        let mut channels = BTreeMap::<&str, (&Entry, Vec<&str>)>::new();
        let mut attachments = IndexMap::new();
        for port in ports {
            let channel = channel_of(database, port);
            if let Some((name, entry)) = channel {
                channels.entry(name).or_insert((entry, Vec::new())).1.push(port);
            }
            attachments.insert(channel.map_or(&**port, |(name, _)| name), Attachment::default());
        }
        let mut reader = Reader { database, notes, attachments, addresses: Vec::new() };
        let gateways = reader.gateways()?;
        reader.routed("INTERFACE")?;
        reader.routed("PORTCHANNEL_INTERFACE")?;
        reader.vlan_members()?;
        let lags = channels.iter().map(|(name, (entry, members))| reader.lag(name, entry, members));
        let lags = lags.collect::<Result<_, _>>()?;
        Ok(Self {
            name: reader.text("DEVICE_METADATA", "localhost", "hostname", 64),
            ports: ports.iter().map(|port| reader.port(port)).collect::<Result<_, _>>()?,
            routes: reader.routes()?,
            lags,
            gateways,
        })
    }
}

impl<'a> Reader<'a> {
    /// A field that people word freely, if Weir can hold it.
    fn text(&mut self, table: &str, key: &str, name: &str, most_bytes: usize) -> Option<String> {
        let text = &self.database.field(table, key, name)?.text;
        if text.len() > most_bytes || text.contains(char::is_control) {
            let message = format!("a `{name}` that is over {most_bytes} bytes or not printable");
            self.notes.about(key, NoteKind::LeftOut, message);
            return None;
        }
        (!text.is_empty()).then(|| text.to_string())
    }

    fn port(&mut self, name: &str) -> Result<Vec<String>, String> {
        let database = self.database;
        let status = |entry: Option<&Entry>| {
            entry.map_or(Ok(None), |entry| entry.word("admin_status", &["up", "down"]))
        };
        let says_any = |port| database.peek("PORT", port, "admin_status").is_some();
        let is_up = match status(database.entry("PORT", name))? {
            Some(status) => status == "up",
            // SONiC's default, unless the files are parts that leave the matter out.
            None => !database.keys("PORT").any(says_any),
        };
        let channel = channel_of(database, name).map(|(_, entry)| entry);
        let is_channel_up = status(channel)? != Some("down");
        let mut keys = Vec::from_iter((!(is_up && is_channel_up)).then(|| "enabled: false".into()));
        // Files with no word of VLANs or addresses are about QoS alone, and their ports all bridge.
        if WIRING_TABLES.iter().any(|table| database.has(table)) {
            keys.extend(self.attachments.get(name).map(Attachment::yaml));
        }
        let description = self.text("PORT", name, "description", 255);
        keys.extend(description.map(|text| format!("description: {}", quoted(&text))));
        Ok(keys)
    }

    fn lag(&mut self, name: &str, entry: &Entry, members: &[&str]) -> Result<String, String> {
        check_name(name).map_err(|cause| entry.place.error(cause))?;
        entry.get("members");
        let is_fast = entry.word("fast_rate", &["true", "false"])? == Some("true");
        let mut keys = vec![
            format!("members: [{}]", list(members.iter().map(|member| quoted(member)))),
            "lacp: true".into(),
            format!("lacp_rate: {}", if is_fast { "fast" } else { "slow" }),
        ];
        if let Some(least @ 2..) = entry.count("min_links", 0..=1024)? {
            let most = members.len() as u64;
            let least = self.notes.fit(name, "min_links", (least as f64, ""), 1..=most);
            keys.push(format!("min_links: {least}"));
        }
        keys.extend(self.attachments.get(name).map(Attachment::yaml));
        Ok(format!("{}: {{ {} }}", quoted(name), list(keys)))
    }

    fn vlan_members(&mut self) -> Result<(), String> {
        let database = self.database;
        for (key, entry) in database.entries("VLAN_MEMBER") {
            let (vlan, member) = split(key);
            let member = member
                .ok_or_else(|| entry.place.error("expected a key such as `Vlan10|Ethernet0`"))?;
            let mode = entry.word("tagging_mode", &["tagged", "untagged", "priority_tagged"])?;
            if mode == Some("priority_tagged") {
                self.notes.about(member, NoteKind::Changed, "`priority_tagged` to untagged");
            }
            self.join(self.vlan_id(vlan, entry)?, member, mode == Some("tagged"));
        }
        // Early releases listed the untagged members in VLAN itself.
        for (vlan, entry) in database.entries("VLAN") {
            let id = self.vlan_id(vlan, entry)?;
            let listed = entry.get("members").map_or("", |field| &field.text);
            for member in listed.split(',').filter(|member| !member.is_empty()) {
                if database.entry("VLAN_MEMBER", &format!("{vlan}|{member}")).is_none() {
                    self.join(id, member, false);
                }
            }
        }
        Ok(())
    }

    fn join(&mut self, vlan: u16, member: &str, is_tagged: bool) {
        let Some(attachment) = self.attachments.get_mut(member) else {
            let message = "the VLANs of ports that no file has, or that are in a port channel";
            return self.notes.about(member, NoteKind::LeftOut, message);
        };
        if attachment.addresses.is_some() {
            self.notes.about(member, NoteKind::Conflict, "a routed port in a VLAN stays routed");
        } else if is_tagged {
            attachment.tagged.push(vlan);
        } else if attachment.untagged.replace(vlan).is_some_and(|other| other != vlan) {
            self.notes.about(
                member,
                NoteKind::Conflict,
                "of two untagged VLANs, the later is used",
            );
        }
    }

    /// SONiC goes by the name, which `vlanid` only repeats.
    fn vlan_id(&self, name: &str, user: &Entry) -> Result<u16, String> {
        self.database.field("VLAN", name, "vlanid");
        let id = name.strip_prefix("Vlan").and_then(|id| id.parse().ok());
        id.filter(|id| (1..=4094).contains(id)).ok_or_else(|| {
            user.place.error(format_args!("expected Vlan1 to Vlan4094, not `{name}`"))
        })
    }

    fn gateways(&mut self) -> Result<Vec<String>, String> {
        let mut gateways = BTreeMap::<u16, Vec<IpNet>>::new();
        for (key, entry) in self.database.entries("VLAN_INTERFACE") {
            let vlan = self.vlan_id(split(key).0, entry)?;
            if !self.is_in_a_vrf("VLAN_INTERFACE", split(key).0) {
                gateways.entry(vlan).or_default().extend(self.address(key, entry)?);
            }
        }
        Ok(gateways.into_iter().map(|(vlan, own)| format!("{vlan}: {}", sorted(&own))).collect())
    }

    fn routed(&mut self, table: &'static str) -> Result<(), String> {
        for (key, entry) in self.database.entries(table) {
            let name = split(key).0;
            if !self.attachments.contains_key(name) {
                let message = "the addresses of members, empty port channels and unknown ports";
                self.notes.about(name, NoteKind::LeftOut, message);
            } else if !self.is_in_a_vrf(table, name) {
                let address = self.address(key, entry)?;
                self.attachments[name].addresses.get_or_insert_default().extend(address);
            }
        }
        Ok(())
    }

    fn is_in_a_vrf(&mut self, table: &str, name: &str) -> bool {
        let named = |field| self.database.field(table, name, field).filter(|vrf| !vrf.is_null());
        let vrf = named("vrf_name").or_else(|| named("vnet_name"));
        let is_in_one = vrf.is_some_and(|vrf| &*vrf.text != "default");
        if is_in_one {
            self.notes.about(name, NoteKind::LeftOut, "routing in a VRF: Weir has one table");
        }
        is_in_one
    }

    /// The address in a key such as `Vlan10|10.0.0.1/24`, if it has one that Weir can take.
    fn address(&mut self, key: &'a str, entry: &Entry) -> Result<Option<IpNet>, String> {
        let (name, Some(text)) = split(key) else { return Ok(None) };
        let address: IpNet = text.parse().map_err(|_| {
            entry.place.error(format_args!("expected an address such as 10.0.0.1/24, not `{text}`"))
        })?;
        // The address itself says what these do.
        let _ = (entry.get("scope"), entry.get("family"));
        let clashes = |&(other, owner): &(IpNet, &str)| {
            other == address || owner != name && other.trunc() == address.trunc()
        };
        if self.addresses.iter().any(clashes) {
            self.notes.about(
                key,
                NoteKind::LeftOut,
                "addresses on a subnet that is already in use",
            );
            return Ok(None);
        }
        self.addresses.push((address, name));
        Ok(Some(address))
    }

    fn routes(&mut self) -> Result<Vec<String>, String> {
        let mut routes = BTreeMap::<IpNet, Vec<IpAddr>>::new();
        for (key, entry) in self.database.entries("STATIC_ROUTE") {
            let (vrf, text) = key.rsplit_once('|').unwrap_or(("default", key));
            let prefix: IpNet = text.parse().map_err(|_| {
                entry
                    .place
                    .error(format_args!("expected a prefix such as 10.0.0.0/8, not `{text}`"))
            })?;
            // Each field is a list, with an item for each next hop.
            let item = |field, at| entry.get(field)?.text.split(',').nth(at);
            let hops = entry.get("nexthop").map_or("", |field| &field.text).split(',');
            let distance = |at| item("distance", at).and_then(|text| text.parse::<u8>().ok());
            // FRR takes SONiC's 0 as its own default, 1.
            let distance = |at| distance(at).unwrap_or(0).max(1);
            let nearest = (0..hops.clone().count()).map(distance).min();
            for (at, hop) in hops.enumerate() {
                let is_plain = vrf == "default"
                    && matches!(item("nexthop-vrf", at), None | Some("" | "default"))
                    && item("blackhole", at) != Some("true")
                    && Some(distance(at)) == nearest;
                match hop.parse().ok().filter(|hop| is_plain && self.is_neighbor(*hop)) {
                    Some(hop) => routes.entry(prefix.trunc()).or_default().push(hop),
                    None => self.notes.about(
                        key,
                        NoteKind::LeftOut,
                        "next hops that are backups, in a VRF or on none of the switch's subnets",
                    ),
                }
            }
        }
        Ok(routes.iter().map(|(prefix, via)| format!("\"{prefix}\": {}", sorted(via))).collect())
    }

    fn is_neighbor(&self, hop: IpAddr) -> bool {
        let mut own = self.addresses.iter().map(|(address, _)| address);
        own.clone().any(|own| own.contains(&hop)) && own.all(|own| own.addr() != hop)
    }
}

impl Attachment {
    fn yaml(&self) -> String {
        let trunk = ranges(&self.tagged);
        match (&self.addresses, self.untagged) {
            (Some(addresses), _) if addresses.is_empty() => "routed: true".into(),
            (Some(addresses), _) => format!("addresses: {}", sorted(addresses)),
            (None, Some(vlan)) if trunk.is_empty() => format!("vlan: {{ access: {vlan} }}"),
            (None, Some(vlan)) => format!("vlan: {{ trunk: [{trunk}], native: {vlan} }}"),
            // With an empty trunk the port forwards nothing, as on SONiC.
            (None, None) => format!("vlan: {{ trunk: [{trunk}] }}"),
        }
    }
}

/// A key's interface, and what follows it.
fn split(key: &str) -> (&str, Option<&str>) {
    key.split_once('|').map_or((key, None), |(name, rest)| (name.trim(), Some(rest.trim())))
}

/// As a YAML list, in an order that does not depend on the file's.
fn sorted<T: Ord + std::fmt::Display>(items: &[T]) -> String {
    let items = std::collections::BTreeSet::from_iter(items);
    format!("[{}]", list(items.iter().map(|item| format!("\"{item}\""))))
}
