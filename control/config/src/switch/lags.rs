//! The keys of LAGs and mirrors, and the ports that they name.

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::settings::{LacpRate, Lag, Mirror, PortSettings};
use weir_pipeline::units::PortId;
use weir_quantity::Text;

use super::file::SwitchFile;
use super::port::VlanFile;
use super::{SwitchConfig, check_name};
use crate::yaml::{Error, Node, unknown_name};

/// The keys of a LAG that are laid under its members.
const PORT_KEYS: [&str; 8] =
    ["vlan", "addresses", "address", "routed", "mtu", "enabled", "hold", "description"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "a LAG's port keys are read where they are laid, in its members")]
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
    enabled: Option<bool>,
    /// Stops every member from sending data.
    hold: Option<bool>,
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

/// Lays a LAG's port keys, and what `ports` says under the LAG's name, under each member.
pub(super) fn spread(tree: &mut Node) {
    let lags = tree.get("lags").cloned();
    let Some((lags, ports)) = lags.as_ref().zip(tree.get_mut("ports")) else { return };
    let is_member = |name: &str| {
        let mut members =
            lags.entries().filter_map(|(_, lag)| lag.get("members")).flat_map(Node::items);
        members.any(|member| member.as_str() == Some(name))
    };
    for (name, lag) in lags.entries().filter(|(name, _)| !is_member(name)) {
        let keys = lag.entries().filter(|(key, _)| PORT_KEYS.contains(&key.as_str()));
        let mut shared =
            Node::map(keys.map(|(key, node)| (key.clone(), node.clone())), &lag.origin);
        if let Some(as_port) = ports.take(name) {
            shared.merge(as_port);
        }
        for member in lag.get("members").map_or(&[][..], Node::items) {
            if let Some(port) = member.as_str().and_then(|name| ports.get_mut(name)) {
                port.lay_over(&shared);
            }
        }
    }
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
        if file.ports.contains_key(name) {
            return Err(fail(&[], format!("a port is called `{name}` too")));
        }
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
                format!("{port} and {other} differ in `{key}`; set it on the LAG, and not on them")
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
        if file.ports[to.index()].is_routed() {
            return Err(fail(
                "to",
                "a mirror's port carries nothing else, so it is not routed".into(),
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
