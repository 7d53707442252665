//! A switch's document, from its layers to the pipeline's settings.

pub mod check;
mod class;
mod dataplane;
mod document;
mod fabric;
mod file;
mod lags;
mod live;
mod memory;
pub mod nic;
mod port;
mod port_layers;
mod profiles;
mod promise;
mod routing;
pub mod schema;
#[cfg(test)]
mod tests;
mod thresholds;

pub use class::DEFAULT_CLASS;
pub use dataplane::DataplaneFile;
pub use document::{Difference, Document};
use file::SwitchFile;
pub use file::{XdpChoice, ZeroCopyChoice};
pub use live::{Running, consequences};
pub use profiles::{
    PROFILES, is_profile, profile_in_place, without_policy, without_wiring, write_out,
};
pub use promise::Promise;
use weir_pipeline::memory::{Chunking, MemoryPlan};
use weir_pipeline::settings::{MAX_BUFFER, MAX_PORTS, Settings};
use weir_pipeline::units::{Bytes, Rate};
use weir_pipeline::wire::ethernet::{self, Framing, Mac};

use crate::yaml::{Error, Node, Origin};

/// What is known of a port's interface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interface {
    pub mac: Mac,
    pub mtu: u32,
    /// A real NIC's link speed.
    pub speed: Option<Rate>,
    /// Whether its peer may leave checksums to a device that is only software.
    pub offloads_checksums: bool,
    pub queues: u32,
    pub framing: Framing,
}

impl Interface {
    /// A veth, or any port that has no interface to ask.
    pub fn assumed(mac: Mac) -> Self {
        Self {
            mac,
            mtu: 1500,
            speed: None,
            offloads_checksums: true,
            queues: 1,
            framing: Framing::ETHERNET,
        }
    }
}

/// What a switch's frame memory depends on, besides its interfaces.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Platform {
    pub zero_copy: bool,
    /// Whether to allow chains of chunks even if no MTU needs them yet.
    pub multi_buffer: bool,
    /// All that the machine has.
    pub memory: Bytes,
}

impl Platform {
    /// For a lab, or where there is no machine to ask.
    pub(crate) const ASSUMED: Self =
        Self { zero_copy: false, multi_buffer: false, memory: Bytes(8_000_000_000) };

    fn chunking(self, mtu: u32) -> Chunking {
        if self.zero_copy {
            return Chunking::ZERO_COPY;
        }
        let needed = Chunking::for_frames_up_to(ethernet::max_frame(mtu));
        Chunking { multi_buffer: needed.multi_buffer || self.multi_buffer, ..needed }
    }
}

/// The clock that a switch runs on, which decides what its headroom must allow for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The wall's: this process and its peers can stall.
    Real,
    /// A lab's: nothing is ever late.
    Lab,
}

/// A switch's document with its profile laid under it, read but not yet tied to interfaces.
#[derive(Clone, Debug)]
pub struct SwitchConfig {
    tree: Node,
    file: SwitchFile,
}

/// Everything needed to run a switch.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub settings: Settings,
    pub memory: MemoryPlan,
    /// For each port that has PFC in real time.
    pub promises: Vec<Option<Promise>>,
    needs: Vec<Option<memory::PortNeeds>>,
}

impl SwitchConfig {
    /// Reads `document` over the profile that it names.
    pub fn new(document: Node) -> Result<Self, Error> {
        Self::from_layers([document])
    }

    /// Reads documents that each override the ones before, over the profile that the last names.
    pub fn from_layers(layers: impl IntoIterator<Item = Node>) -> Result<Self, Error> {
        let mut tree = profiles::lay_under(layers.into_iter().collect())?;
        lags::spread(&mut tree);
        port_layers::spread(&mut tree)?;
        let config = Self { file: tree.read()?, tree };
        config.check_outline()?;
        Ok(config)
    }

    /// Each port's interface, in port order.
    pub fn interface_names(&self) -> impl Iterator<Item = &str> {
        self.file.ports.iter().map(|(name, port)| port.interface.as_ref().unwrap_or(name).as_str())
    }

    /// Every key, with those that a port inherits laid under it.
    pub fn tree(&self) -> &Node {
        &self.tree
    }

    pub fn xdp(&self) -> XdpChoice {
        self.file.xdp
    }

    pub fn zero_copy(&self) -> ZeroCopyChoice {
        self.file.zero_copy
    }

    /// Each port's `mtu`, if it has one of its own.
    pub fn mtus(&self) -> impl Iterator<Item = Option<u32>> {
        self.file.ports.values().map(|port| port.mtu)
    }

    pub fn dataplane(&self) -> &DataplaneFile {
        &self.file.dataplane
    }

    /// Checks what needs no interfaces, so that a bad file is reported before a missing one.
    fn check_outline(&self) -> Result<(), Error> {
        let (file, tree) = (&self.file, &self.tree);
        check_version(file.version, tree)?;
        if file.ports.is_empty() || file.ports.len() > MAX_PORTS {
            let message = format!(
                "a switch needs 1 to {MAX_PORTS} ports, as in `ports: {{ p1: {{}}, p2: {{}} }}`"
            );
            return Err(tree.error(&["ports"], message));
        }
        let interfaces: Vec<_> = self.interface_names().collect();
        for (index, name) in file.ports.keys().enumerate() {
            check_name(name).map_err(|message| tree.error(&["ports", name], message))?;
            if interfaces[..index].contains(&interfaces[index]) {
                let message = format!("another port has the interface `{}`", interfaces[index]);
                return Err(tree.error(&["ports", name, "interface"], message));
            }
        }
        if let Some(name) = &file.name {
            check_name(name).map_err(|message| tree.error(&["name"], message))?;
        }
        if !(16..=1024).contains(&file.buffer.cell.0.0) {
            return Err(tree.error(&["buffer", "cell"], "a cell is 16B to 1024B"));
        }
        if file.buffer.shared.0 > MAX_BUFFER {
            return Err(tree.error(&["buffer", "shared"], format!("the most is {MAX_BUFFER}")));
        }
        if file.mac_table.size.is_some_and(|size| size > 1 << 20) {
            return Err(tree.error(&["mac_table", "size"], "the most is 1048576"));
        }
        file.dataplane.check(tree)?;
        file.trimming.check(tree)?;
        class::check_set(&file.classes, tree, &["classes"])?;
        let assumed = vec![Interface::assumed(Mac::default()); file.ports.len()];
        self.settings(Platform::ASSUMED.chunking(0), Clock::Real, &assumed).map(drop)
    }

    /// Fills in every default and derived value. `interfaces` are in port order.
    pub fn resolve(&self, clock: Clock, interfaces: &[Interface]) -> Result<Resolved, Error> {
        self.resolve_on(Platform::ASSUMED, clock, interfaces)
    }

    pub fn resolve_on(
        &self,
        platform: Platform,
        clock: Clock,
        interfaces: &[Interface],
    ) -> Result<Resolved, Error> {
        let mtus = self.mtus().zip(interfaces).map(|(mtu, interface)| mtu.unwrap_or(interface.mtu));
        let chunking = platform.chunking(mtus.max().unwrap_or(0));
        let (settings, needs) = self.settings(chunking, clock, interfaces)?;
        memory::plan(settings, needs, &self.file.buffer, (clock, platform, chunking))
            .map_err(|message| self.memory_error(message))
    }

    /// Unless the limit was written, the fault lies with the whole document.
    fn memory_error(&self, message: String) -> Error {
        match self.file.buffer.memory {
            Some(_) => self.tree.error(&["buffer", "memory"], message),
            None => Error::new(message).or_at(&self.tree.origin),
        }
    }
}

/// The document of a switch that has these ports and says nothing else.
pub fn ports_named(names: &[String]) -> Result<Node, Error> {
    let origin = Origin::nowhere("the command line");
    if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))
    {
        return Err(Error::new(format!("the interface `{name}` is named twice")));
    }
    let ports = names.iter().map(|name| (name.clone(), Node::map([], &origin)));
    Ok(Node::map(ports, &origin).under("ports"))
}

/// Refuses a document written for a later release.
pub fn check_version(version: Option<u32>, tree: &Node) -> Result<(), Error> {
    match version {
        None | Some(1) => Ok(()),
        Some(other) => {
            Err(tree.error(&["version"], format!("this Weir reads version 1, not {other}")))
        }
    }
}

/// Refuses a name that would garble a table or a log.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_fit = !name.trim().is_empty() && name.len() <= 64 && !name.contains(char::is_control);
    if is_fit { Ok(()) } else { Err("a name is 1 to 64 bytes of printable text".into()) }
}
