//! A switch's settings as hardware would run them: with no allowance for software's stalls.

use weir_classifier::UNCLAIMED;
use weir_config::Failure;
use weir_config::switch::{Clock, Interface, SwitchConfig};
use weir_config::yaml::{Node, Value};
use weir_pipeline::settings::{BufferSettings, ClassSettings, PortSettings, Watchdog};
use weir_pipeline::units::{Duration, Priority, Rate};
use weir_pipeline::wire::ethernet::Mac;
use weir_quantity::{Cable, Text};

use super::{Source, Wiring};
use crate::notes::{NoteKind, Notes};

/// A peer that takes longer than this to obey a pause is software.
const SLOWEST_HARDWARE: Duration = Duration::from_micros(100);

/// What a port has where its document does not say.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) megabits: u64,
    pub(crate) metres: f64,
    pub(crate) mtu: u64,
}

impl Link {
    pub(crate) const USUAL: Self = Self { megabits: 100_000, metres: 5.0, mtu: 9100 };
}

pub(crate) struct Switch {
    pub(crate) buffer: BufferSettings,
    pub(crate) ports: Vec<Port>,
    pub(crate) wiring: Wiring,
}

pub(crate) struct Port {
    /// What the equipment calls it.
    pub(crate) name: String,
    pub(crate) settings: PortSettings,
    pub(crate) metres: f64,
    pub(crate) states_speed: bool,
    /// As written, over `port_defaults` and the switch's classes.
    pub(crate) keys: Node,
}

impl Switch {
    /// `ports` has each port's name on the equipment, and its link there.
    pub(crate) fn resolve(
        source: &Source,
        ports: &[(String, Link)],
        notes: &mut Notes,
    ) -> Result<Self, Failure> {
        let own_names = source.port_names();
        let mut tree = source.tree.clone();
        let mut written = Vec::new();
        for (own_name, (_, link)) in own_names.iter().zip(ports) {
            let keys = spread(&source.tree, own_name);
            let additions = additions(&keys, link);
            let port = Node::map([(own_name.clone(), additions)], &tree.origin);
            tree.merge(port.under("ports"));
            written.push(keys);
        }
        // Frame memory is Weir's own affair, and must not stand in the way.
        tree.merge(Node::scalar("1000TB", &tree.origin).under("buffer.memory"));
        let config = SwitchConfig::new(tree)?;
        let interfaces = vec![Interface::assumed(Mac::default()); ports.len()];
        let mut settings = config.resolve(Clock::Lab, &interfaces)?.settings;

        let each = std::mem::take(&mut settings.ports).into_iter().zip(written).zip(ports);
        let ports = each.map(|((settings, keys), (name, link))| {
            let cable = keys.get("cable").and_then(|cable| cable.read::<Text<Cable>>().ok());
            let metres = cable.map_or(link.metres, |cable| metres(cable.0));
            let port = Port {
                name: name.clone(),
                metres,
                states_speed: states_speed(&keys),
                settings,
                keys,
            };
            port.note_pacing(notes);
            port
        });
        let ports: Vec<_> = ports.collect();
        if let Some(routes) = &source.routes {
            settings.routing.routes.clone_from(routes);
        }
        let wiring = Wiring::read(&settings, &ports)?;
        Ok(Self { buffer: settings.buffer, ports, wiring })
    }

    pub(crate) fn port_names(&self) -> Vec<String> {
        self.ports.iter().map(|port| port.name.clone()).collect()
    }
}

fn spread(tree: &Node, port: &str) -> Node {
    let mut keys = Node::map([], &tree.origin);
    let classes = tree.get("classes").map(|classes| classes.clone().under("classes"));
    let own = tree.get("ports").and_then(|ports| ports.get(port));
    for layer in
        classes.into_iter().chain(tree.get("port_defaults").into_iter().chain(own).cloned())
    {
        keys.merge(layer);
    }
    keys
}

fn states_speed(keys: &Node) -> bool {
    let is_rate = |key| keys.get(key).is_some_and(|speed| speed.read::<Text<Rate>>().is_ok());
    is_rate("speed") || is_rate("link_speed")
}

/// The keys that make a port with `keys` into hardware on `link`.
fn additions(keys: &Node, link: &Link) -> Node {
    let origin = &keys.origin;
    let mut added = Node::map([], origin);
    for (key, is_stated, value) in [
        ("link_speed", states_speed(keys), format!("{}M", link.megabits)),
        ("cable", keys.get("cable").is_some(), format!("{}m", link.metres)),
        ("mtu", keys.get("mtu").is_some(), link.mtu.to_string()),
    ] {
        if !is_stated {
            added.merge(Node::scalar(value, origin).under(key));
        }
    }
    // Ethernet equipment has no credits, so such a class stays lossless by PFC.
    let classes = keys.get("classes").into_iter().flat_map(Node::entries);
    for (name, _) in classes.filter(|(_, class)| class.get("credit").is_some()) {
        let class = Node::scalar("off", origin).under("credit");
        added.merge(Node::map([(name.clone(), class)], origin).under("classes"));
    }
    added
}

fn metres(cable: Cable) -> f64 {
    cable.0.0 as f64 * Link::USUAL.metres / Cable::default().0.0 as f64
}

impl Port {
    fn note_pacing(&self, notes: &mut Notes) {
        if self.settings.link.speed < self.settings.link.line_speed {
            notes.about(&self.name, NoteKind::LeftOut, "pacing by a `speed` below `link_speed`");
        }
    }

    /// Each class with its priority, from the lowest.
    pub(crate) fn classes(&self) -> impl Iterator<Item = (u16, &ClassSettings)> + Clone {
        let priorities = (0..8).filter(|&at| self.settings.priorities.contains(Priority::new(at)));
        priorities.map(|at| (at.into(), &self.settings.classes[Priority::new(at)]))
    }

    pub(crate) fn lossless(&self) -> impl Iterator<Item = (u16, &ClassSettings)> + Clone {
        self.classes().filter(|(_, class)| class.lossless)
    }

    pub(crate) fn default_priority(&self) -> u16 {
        self.settings.table.default.into()
    }

    pub(crate) fn trusts_pcp(&self) -> bool {
        self.settings.table.trust_pcp != 0
    }

    /// The priority for each DSCP.
    pub(crate) fn by_dscp(&self) -> [u16; 64] {
        self.settings.table.dscp.map(|claim| self.or_default(claim))
    }

    /// The priority for each PCP, unless the port makes nothing of PCPs.
    pub(crate) fn by_pcp(&self) -> Option<[u16; 8]> {
        let claims = self.settings.table.pcp;
        (self.trusts_pcp() || claims != [UNCLAIMED; 8])
            .then(|| claims.map(|claim| self.or_default(claim)))
    }

    fn or_default(&self, claim: u8) -> u16 {
        if claim == UNCLAIMED { self.default_priority() } else { claim.into() }
    }

    pub(crate) fn has_auto_headroom(&self, class: &ClassSettings) -> bool {
        let written =
            self.keys.get("classes").and_then(|all| all.get(&class.name)?.get("headroom"));
        written.and_then(Node::as_str).is_none_or(|text| text.trim().eq_ignore_ascii_case("auto"))
    }

    /// Its `reaction` or its `burst` allows for software at one end.
    pub(crate) fn allows_for_stalls(&self) -> bool {
        let reaction =
            self.keys.get("reaction").and_then(|time| time.read::<Text<Duration>>().ok());
        let link = &self.settings.link;
        reaction.is_some_and(|time| time.0 > SLOWEST_HARDWARE)
            || link.line_speed.time_for(link.burst) > SLOWEST_HARDWARE
    }

    /// The watchdog of each lossless class that has one.
    pub(crate) fn watchdogs(&self) -> impl Iterator<Item = (u16, Watchdog)> + Clone {
        self.lossless().filter_map(|(priority, class)| Some((priority, class.watchdog?)))
    }

    pub(crate) fn description(&self) -> Option<&str> {
        match &self.keys.get("description")?.value {
            Value::Scalar(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }
}
