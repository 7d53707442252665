//! The host name, port channels, VLANs, addresses and static routes.

use std::collections::BTreeSet;

use ipnet::IpNet;
use weir_pipeline::settings::{DEFAULT_VLAN, LacpRate};

use super::tables::{Fields, Tables, fields};
use crate::export::{Attachment, Naming, Switch, is_hostname};
use crate::notes::{NoteKind, Notes};

const CHANNELS: Naming = Naming {
    fits: |name| Naming::is_numbered(name, "PortChannel"),
    nth: |at| format!("PortChannel{}", at + 1),
};

struct Writer<'a> {
    tables: &'a mut Tables,
    notes: &'a mut Notes,
    vlans: BTreeSet<u16>,
    /// SONiC has no VLAN 1, so this stands for it.
    stand_in: Option<u16>,
}

pub(super) fn write(tables: &mut Tables, switch: &Switch, has_base: bool, notes: &mut Notes) {
    let wiring = &switch.wiring;
    match &wiring.name {
        Some(name) if is_hostname(name) => {
            tables.set("DEVICE_METADATA", "localhost", fields([("hostname", name)]));
        }
        Some(_) => notes.add(NoteKind::LeftOut, "`name`, which is not a valid host name"),
        None => {}
    }
    if wiring.is_unstated() {
        if !has_base {
            let message =
                "bridging: SONiC forwards only between ports with a `vlan` or `addresses`";
            notes.add(NoteKind::LeftOut, message);
        }
        return;
    }

    let channels = CHANNELS.lags(wiring, notes);
    detach(tables, &[switch.port_names(), channels.clone()].concat());
    let vlans = wiring.vlans();
    let is_free =
        |id: &u16| !vlans.contains(id) && tables.get("VLAN", &format!("Vlan{id}")).is_none();
    let stand_in = (1000..=4094).chain(2..1000).find(is_free);
    let mut writer = Writer { tables, notes, vlans, stand_in };
    for (port, attachment) in switch.ports.iter().zip(&wiring.ports) {
        match attachment {
            Some(attachment) => writer.attach("INTERFACE", &port.name, attachment),
            None => writer.unroute("INTERFACE", &port.name),
        }
    }
    for ((lag, attachment), name) in wiring.lags.iter().zip(&channels) {
        if lag.lacp.is_none() {
            writer.notes.about(name, NoteKind::Changed, "`lacp` to true: SONiC has no static LAG");
        }
        let members = lag.members.iter().map(|id| &switch.ports[id.index()].name);
        let first = &switch.ports[lag.members[0].index()].name;
        let mtu = writer.tables.field("PORT", first, "mtu").unwrap_or_default();
        let channel = fields([
            ("admin_status", &"up"),
            ("mtu", &mtu),
            ("min_links", &lag.min_links),
            ("fast_rate", &(lag.lacp == Some(LacpRate::Fast))),
        ]);
        writer.tables.set("PORTCHANNEL", name, channel);
        for port in members {
            writer.tables.set("PORTCHANNEL_MEMBER", &format!("{name}|{port}"), Fields::new());
        }
        writer.attach("PORTCHANNEL_INTERFACE", name, attachment);
    }
    for (&id, addresses) in &wiring.gateways {
        if let Some(vlan) = writer.vlan(id) {
            writer.route("VLAN_INTERFACE", &vlan, addresses);
        }
    }
    for route in &wiring.routes {
        let hops: Vec<_> = route.via.iter().map(ToString::to_string).collect();
        let prefix = route.prefix.to_string();
        tables.retain("STATIC_ROUTE", |key| key != prefix);
        let entry = fields([("nexthop", &hops.join(","))]);
        tables.replace("STATIC_ROUTE", &format!("default|{prefix}"), entry);
    }
}

/// Takes these ports and port channels out of the base's VLANs and port channels.
fn detach(tables: &mut Tables, names: &[String]) {
    for table in ["VLAN_MEMBER", "PORTCHANNEL_MEMBER"] {
        tables
            .retain(table, |key| !key.split('|').any(|part| names.iter().any(|name| name == part)));
    }
}

impl Writer<'_> {
    /// `table` has the addresses of such an interface.
    fn attach(&mut self, table: &str, name: &str, attachment: &Attachment) {
        let (untagged, tagged) = match attachment {
            Attachment::Routed(addresses) => return self.route(table, name, addresses),
            Attachment::Vlans { untagged, tagged } => (*untagged, tagged.clone()),
            Attachment::Transparent => {
                let message = "a port with no `vlan` carries only the VLANs that the switch names";
                self.notes.about(name, NoteKind::Changed, message);
                (Some(DEFAULT_VLAN), &self.vlans - &BTreeSet::from([DEFAULT_VLAN]))
            }
        };
        self.unroute(table, name);
        let tagged = tagged.into_iter().map(|id| (id, "tagged"));
        for (id, mode) in untagged.map(|id| (id, "untagged")).into_iter().chain(tagged) {
            if let Some(vlan) = self.vlan(id) {
                let member = fields([("tagging_mode", &mode)]);
                self.tables.set("VLAN_MEMBER", &format!("{vlan}|{name}"), member);
            }
        }
    }

    /// Adds the VLAN, and returns its name.
    fn vlan(&mut self, id: u16) -> Option<String> {
        let id = match (id, self.stand_in) {
            (DEFAULT_VLAN, Some(other)) => {
                self.notes
                    .add(NoteKind::Changed, format!("VLAN 1 to {other}: SONiC has no VLAN 1"));
                other
            }
            (DEFAULT_VLAN, None) => {
                self.notes.add(NoteKind::LeftOut, "VLAN 1, which SONiC does not have");
                return None;
            }
            (id, _) => id,
        };
        let name = format!("Vlan{id}");
        self.tables.set("VLAN", &name, fields([("vlanid", &id)]));
        Some(name)
    }

    fn unroute(&mut self, table: &str, name: &str) {
        self.tables.retain(table, |key| key.split('|').next() != Some(name));
    }

    fn route(&mut self, table: &str, name: &str, addresses: &[IpNet]) {
        let own = format!("{name}|");
        self.tables.retain(table, |key| !key.starts_with(&own));
        let unnumbered = fields([("ipv6_use_link_local_only", &"enable")]);
        self.tables.set(table, name, if addresses.is_empty() { unnumbered } else { Fields::new() });
        for address in addresses {
            self.tables.set(table, &format!("{own}{address}"), Fields::new());
        }
    }
}
