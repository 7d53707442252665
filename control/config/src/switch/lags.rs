//! The keys of LAGs and mirrors, and the ports that they name.

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::settings::{LacpRate, Lag, Mirror, PortSettings};
use weir_pipeline::units::PortId;
use weir_quantity::Text;

use super::file::SwitchFile;
use super::port::{self, VlanFile};
use super::{SwitchConfig, check_name};
use crate::yaml::{Error, Node, unknown_name};

/// The keys of a LAG that are laid under its members.
const PORT_KEYS: [&str; 6] = ["vlan", "addresses", "address", "routed", "mtu", "description"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LagFile {
    /// The ports that forward as one. Each keeps its own buffer and PFC.
    pub(super) members: Vec<String>,
    /// Whether a member is used only once LACP has agreed it with the peer. Off by default.
    #[serde(default)]
    lacp: bool,
    /// How often the peer is asked to send LACPDUs: each second, or every 30.
    #[serde(default)]
    lacp_rate: LacpRateName,
    /// With fewer members than this in use, the LAG is down. The default is 1.
    min_links: Option<usize>,
    /// As a port's.
    vlan: Option<VlanFile>,
    /// Makes this a routed LAG.
    #[serde(default, alias = "address")]
    #[schemars(extend("x-aliases" = ["address"]))]
    addresses: Vec<Text<IpNet>>,
    /// Makes this a routed LAG that needs no address.
    routed: Option<bool>,
    /// The IP MTU of each member.
    mtu: Option<u32>,
    /// With `false`, every member is down.
    pub(super) enabled: Option<bool>,
    /// Stops every member from sending data.
    #[serde(default)]
    pub(super) hold: bool,
    /// For the members that have none of their own.
    description: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LacpRateName {
    #[default]
    Fast,
    Slow,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MirrorFile {
    /// The ports and LAGs to watch.
    from: Vec<String>,
    /// Whether to copy what they receive, what they send, or both.
    #[serde(default)]
    direction: Direction,
    /// The port that sends the copies. It carries nothing else.
    pub(super) to: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Direction {
    In,
    Out,
    #[default]
    Both,
}

/// Lays a LAG's port keys under each of its members.
pub(super) fn spread(tree: &mut Node) {
    let lags = tree.get("lags").cloned();
    let Some((lags, ports)) = lags.as_ref().zip(tree.get_mut("ports")) else { return };
    for (_, lag) in lags.entries() {
        let keys = lag.entries().filter(|(key, _)| PORT_KEYS.contains(&key.as_str()));
        let shared = Node::map(keys.map(|(key, node)| (key.clone(), node.clone())), &lag.origin);
        for member in lag.get("members").map_or(&[][..], Node::items) {
            if let Some(port) = member.as_str().and_then(|name| ports.get_mut(name)) {
                port.lay_over(&shared);
            }
        }
    }
}

/// Checks a LAG's port keys where they were written, before they are read in its members.
pub(super) fn check(SwitchConfig { file, tree }: &SwitchConfig) -> Result<(), Error> {
    for (name, lag) in &file.lags {
        let fail =
            |keys: &[&str], message| Err(tree.error(&[&["lags", name], keys].concat(), message));
        if file.ports.contains_key(name) {
            return fail(&[], format!("`ports` has a `{name}` too; a LAG needs a name of its own"));
        }
        let own = (lag.mtu, lag.description.as_ref(), lag.vlan.as_ref());
        if let Some((key, message)) = port::problem_with(own, lag.routed, &lag.addresses) {
            return fail(&[key], message);
        }
        for (member, port) in lag.members.iter().filter_map(|name| file.ports.get_key_value(name)) {
            let differences = [
                ("vlan", lag.vlan.is_some() && lag.vlan != port.vlan),
                ("addresses", !lag.addresses.is_empty() && lag.addresses != port.addresses),
                ("routed", lag.routed.is_some() && lag.routed != port.routed),
                ("mtu", lag.mtu.is_some() && lag.mtu != port.mtu),
            ];
            if let Some((key, _)) = differences.into_iter().find(|(_, differs)| *differs) {
                return fail(&[key], format!("its member {member} has another `{key}`; keep one"));
            }
        }
    }
    Ok(())
}

impl SwitchFile {
    /// The place among the LAGs of the one that this port is in.
    pub(super) fn lag_of(&self, port: &str) -> Option<usize> {
        self.lags.values().position(|lag| lag.members.iter().any(|member| member == port))
    }

    fn port_named(&self, name: &str) -> Result<PortId, String> {
        let place = self.ports.get_index_of(name).map(|place| PortId(place as u16));
        place.ok_or_else(|| unknown_name("port", name, self.ports.keys().map(String::as_str)))
    }

    /// The port of this name, or the members of the LAG.
    pub(super) fn ports_named(&self, name: &str) -> Result<Vec<PortId>, String> {
        match self.lags.get(name) {
            Some(lag) => lag.members.iter().map(|member| self.port_named(member)).collect(),
            None => Ok(vec![self.port_named(name)?]),
        }
    }
}

pub(super) fn lags(config: &SwitchConfig, ports: &[PortSettings]) -> Result<Vec<Lag>, Error> {
    let SwitchConfig { file, tree } = config;
    let mut lags = Vec::<Lag>::new();
    for (name, lag) in &file.lags {
        let fail = |key: &[&str], message| tree.error(&[&["lags", name], key].concat(), message);
        check_name(name).map_err(|message| fail(&[], message))?;
        let members = file.ports_named(name).map_err(|message| fail(&["members"], message))?;
        let &first =
            members.first().ok_or_else(|| fail(&["members"], "a LAG needs a member".into()))?;
        for (at, &id) in members.iter().enumerate() {
            let (port, other) = (&ports[id.index()].name, &ports[first.index()].name);
            let taken = lags.iter().find(|lag| lag.members.contains(&id)).map(|lag| &lag.name);
            let problem = if let Some(lag) = taken.or(members[..at].contains(&id).then_some(name)) {
                format!("{port} is a member of {lag} already")
            } else if file.ports[id.index()].fabric_link || file.scheduled.0.is_some() {
                "a LAG cannot be a `fabric_link`, or be in a `scheduled` fabric; parallel fabric \
                 links share the load already"
                    .into()
            } else if let Some(key) = difference(file, ports, [first, id]) {
                format!("{port} and {other} differ in `{key}`, and members must agree in it")
            } else {
                continue;
            };
            return Err(fail(&["members"], problem));
        }
        let min_links = lag.min_links.unwrap_or(1);
        if !(1..=members.len()).contains(&min_links) {
            let message = format!("with these members it is 1 to {}", members.len());
            return Err(fail(&["min_links"], message));
        }
        let rate = match lag.lacp_rate {
            LacpRateName::Fast => LacpRate::Fast,
            LacpRateName::Slow => LacpRate::Slow,
        };
        lags.push(Lag { name: name.clone(), members, lacp: lag.lacp.then_some(rate), min_links });
    }
    Ok(lags)
}

/// The key in which two members differ, among those that decide how a LAG forwards.
fn difference(
    file: &SwitchFile,
    ports: &[PortSettings],
    pair: [PortId; 2],
) -> Option<&'static str> {
    let [one, other] = pair.map(|id| (&file.ports[id.index()], &ports[id.index()]));
    let differences = [
        ("addresses", one.0.addresses != other.0.addresses),
        ("routed", one.0.is_routed() != other.0.is_routed()),
        ("trust", one.0.trust != other.0.trust),
        ("vlan", one.1.vlan != other.1.vlan),
        ("mtu", one.0.mtu != other.0.mtu),
        ("partitions", one.1.partitions != other.1.partitions),
    ];
    differences.into_iter().find_map(|(key, differs)| differs.then_some(key))
}

pub(super) fn mirrors(SwitchConfig { file, tree }: &SwitchConfig) -> Result<Vec<Mirror>, Error> {
    let mut mirrors = Vec::new();
    for (name, mirror) in &file.mirrors {
        let fail = |key, message| tree.error(&["mirrors", name, key], message);
        if file.lags.contains_key(&mirror.to) || file.lag_of(&mirror.to).is_some() {
            return Err(fail("to", "copies go to a port that is in no LAG".into()));
        }
        let to = file.port_named(&mirror.to).map_err(|message| fail("to", message))?;
        let port = &file.ports[to.index()];
        let uses = [
            (port.is_routed(), "be routed"),
            (port.hold, "be held"),
            (file.static_macs.values().any(|port| *port == mirror.to), "have a static MAC"),
        ];
        if let Some((_, what)) = uses.into_iter().find(|(is_so, _)| *is_so) {
            return Err(fail(
                "to",
                format!("a mirror's port carries no data, so it cannot {what}"),
            ));
        }
        let mut from = Vec::new();
        for watched in &mirror.from {
            if file.mirrors.values().any(|mirror| mirror.to == *watched) {
                return Err(fail("from", format!("{watched} sends a mirror's copies")));
            }
            from.extend(file.ports_named(watched).map_err(|message| fail("from", message))?);
        }
        if from.is_empty() {
            return Err(fail("from", "a mirror needs a port to watch".into()));
        }
        let is_not = |direction| mirror.direction != direction;
        mirrors.push(Mirror {
            from,
            received: is_not(Direction::Out),
            sent: is_not(Direction::In),
            to,
        });
    }
    Ok(mirrors)
}
