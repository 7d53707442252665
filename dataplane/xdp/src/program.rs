//! The XDP program and its maps.

use std::ops::Range;
use std::os::fd::{AsFd, RawFd};
use std::sync::Arc;

use aya::maps::{HashMap, MapData, PerCpuArray, XskMap};
use aya::programs::tc::{SchedClassifierLink, TcAttachOptions};
use aya::programs::xdp::XdpLink;
use aya::programs::{
    LinkOrder, ProgramError, SchedClassifier, TcAttachType, TestRun, TestRunOptions, Xdp,
};
use aya::{Ebpf, EbpfLoader, Pod};
use weir_classifier::{GateEntry, PortEntry, PortTable, RINGS, Tally};
use weir_linux::error::{Doing, Error, root_cause};
use weir_linux::examine::{Known, verifies_cut_through, xdp_support};
use weir_linux::host::{Device, Link, query};
use weir_pipeline::Ring;
use weir_pipeline::memory::Chunking;
use weir_pipeline::units::PortId;

use crate::cut_through::Arrays;

pub(crate) const OBJECT: &[u8] = aya::include_bytes_aligned!("../../../ebpf/weir.bpf.o");

/// The RX queues reserved in the XSKMAP for each port that may be added. It is an average, since
/// the ports share the room.
const QUEUES_OF_A_LATER_PORT: u32 = 64;
/// In zero-copy mode these hand over each buffer of a long frame as if it were a frame.
const CUTTING_DRIVERS: [&str; 2] = ["igb", "igc"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XdpMode {
    /// In the driver.
    Native,
    /// After the kernel has built its own packet: slower, but works on any device.
    Generic,
}

/// An interface that has the program, until the last clone of this is dropped. Its frames go to the
/// kernel as before until it becomes a port.
#[derive(Clone)]
pub struct Attached {
    /// As it is with the program, which may have reset it or given it more queues.
    pub device: Device,
    pub xdp: XdpMode,
    /// The driver's reason, if native XDP was tried and refused.
    pub refusal: Option<String>,
    _link: Arc<XdpLink>,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Value<T>(pub(crate) T);
// SAFETY: `repr(C)`, integers only, and no padding.
unsafe impl Pod for Value<PortEntry> {}
// SAFETY: likewise.
unsafe impl Pod for Value<Tally> {}
// SAFETY: likewise.
unsafe impl Pod for Value<GateEntry> {}

/// The loaded program. The end of the process detaches it.
pub struct Program {
    ebpf: Ebpf,
    /// Which of the object's two XDP programs is loaded.
    name: &'static str,
    ports: HashMap<MapData, u32, Value<PortEntry>>,
    sockets: XskMap<MapData>,
    tallies: PerCpuArray<MapData, Value<Tally>>,
    /// Only in a switch that may cut through.
    pub(crate) arrays: Option<Arc<Arrays>>,
    places: Vec<Place>,
    /// The part of `SOCKETS` that no port has been given.
    unused_sockets: Range<u32>,
}

/// One port's entries in the BPF maps.
#[derive(Clone, Default)]
struct Place {
    sockets: Range<u32>,
    /// Its interface's index and entry, while it has one.
    interface: Option<(u32, PortEntry)>,
    table: Option<PortTable>,
}

/// Shortens a library's error to its cause.
pub(crate) fn explain<T, E: std::error::Error + 'static>(
    result: Result<T, E>,
    what: &str,
) -> Result<T, Error> {
    result.map_err(|error| root_cause(&error)).doing(what)
}

impl Program {
    /// Loads the program for these ports, without attaching it.
    pub fn load<'a>(
        links: impl IntoIterator<Item = &'a Link>,
        chunking: Chunking,
    ) -> Result<Self, Error> {
        let links: Vec<_> = links.into_iter().collect();
        let mut program = Self::with_room(0, links.iter().copied(), true)?;
        for (port, link) in PortId::range(links.len()).zip(links) {
            program.make_room(port, link)?;
            program.place(port, link, chunking);
        }
        Ok(program)
    }

    /// Loads it with room for `links`, and for others up to `most_ports`.
    pub(crate) fn with_room<'a>(
        most_ports: usize,
        links: impl Iterator<Item = &'a Link>,
        cut_through: bool,
    ) -> Result<Self, Error> {
        let name = if cut_through && verifies_cut_through() { "weir" } else { "weir_queued" };
        let (count, queues) =
            links.fold((0, 0), |(count, queues), link| (count + 1, queues + link.most_queues));
        let ports = most_ports.max(count).max(1) as u32;
        let sockets = (queues + (ports - count as u32) * QUEUES_OF_A_LATER_PORT) * RINGS as u32;
        let mut ebpf = EbpfLoader::new()
            .btf(None)
            .map_max_entries("PORTS", ports)
            .map_max_entries("TALLIES", ports)
            .map_max_entries("SOCKETS", sockets)
            .load(OBJECT)
            .map_err(|error| cannot_load(&error))?;
        xdp(&mut ebpf, name)?.load().map_err(|error| match &error {
            ProgramError::LoadError { verifier_log, .. } => {
                rejected(&verifier_log.to_string()).unwrap_or_else(|| cannot_load(&error))
            }
            _ => cannot_load(&error),
        })?;
        Ok(Self {
            ports: take_map(&mut ebpf, "PORTS")?,
            sockets: take_map(&mut ebpf, "SOCKETS")?,
            tallies: take_map(&mut ebpf, "TALLIES")?,
            ebpf,
            name,
            arrays: None,
            places: Vec::new(),
            unused_sockets: 0..sockets,
        })
    }

    /// Call it before any port has its place.
    pub(crate) fn allow_cut_through(&mut self) -> Result<(), Error> {
        self.arrays = Some(Arrays::new(&self.ebpf)?.into());
        Ok(())
    }

    /// Counts what arrives on an interface of the thread's namespace as consumed from the port's lane.
    pub(crate) fn count_arrivals(
        &mut self,
        port: PortId,
        peer: &str,
    ) -> Known<SchedClassifierLink> {
        let name = format!("arrivals_{}", port.0);
        let program = self.ebpf.program_mut(&name).and_then(|program| program.try_into().ok());
        let program: &mut SchedClassifier = program.ok_or_else(|| damaged(&name).to_string())?;
        let loaded = if program.fd().is_ok() { Ok(()) } else { program.load() };
        let first = TcAttachOptions::TcxOrder(LinkOrder::first());
        loaded
            .and_then(|()| program.attach_with_options(peer, TcAttachType::Ingress, first))
            .and_then(|id| program.take_link(id))
            .map_err(|error| {
                format!("its peer takes no program to count with: {}", root_cause(&error))
            })
    }

    /// Reserves enough of `SOCKETS` for every RX queue that `link` can have.
    pub(crate) fn make_room(&mut self, port: PortId, link: &Link) -> Result<(), Error> {
        let needed = link.most_queues * RINGS as u32;
        self.places.resize(self.places.len().max(port.index() + 1), Place::default());
        let (place, first) = (&mut self.places[port.index()], self.unused_sockets.start);
        if place.sockets.len() >= needed as usize {
            return Ok(());
        }
        if self.unused_sockets.len() < needed as usize {
            let name = &link.name;
            return Err(Error::Unavailable(format!(
                "{name} has too many RX queues to add without a restart"
            )));
        }
        self.unused_sockets.start += needed;
        place.sockets = first..first + needed;
        Ok(())
    }

    pub(crate) fn place(&mut self, port: PortId, link: &Link, chunking: Chunking) {
        let place = &mut self.places[port.index()];
        let cuts = chunking.zero_copy && CUTTING_DRIVERS.contains(&link.driver.as_str());
        let entry = PortEntry {
            table: PortTable::new(0),
            tally: port.0.into(),
            first_socket: place.sockets.start,
            queues: link.most_queues,
            longest_frame: chunking.longest_frame().0 as u32,
            piece_length: if cuts { chunking.payload() } else { 0 },
            cuts_through: self.arrays.is_some().into(),
        };
        place.interface = Some((link.index, entry));
    }

    /// Lets the port's frames go to the kernel again.
    pub(crate) fn forget(&mut self, port: PortId) {
        let place = &mut self.places[port.index()];
        if let (Some((index, _)), Some(_)) = (place.interface.take(), place.table.take()) {
            // It has an entry, so this cannot fail.
            let _ = self.ports.remove(&index);
        }
    }

    /// Replaces a port's table. Each frame sees either the old one or the new.
    pub fn set_table(&mut self, port: PortId, table: &PortTable) -> Result<(), Error> {
        let place = &mut self.places[port.index()];
        let Some((index, entry)) = place.interface.filter(|_| place.table != Some(*table)) else {
            return Ok(());
        };
        let entry = PortEntry { table: *table, ..entry };
        explain(self.ports.insert(index, Value(entry), 0), "update the classifier's table")?;
        place.table = Some(*table);
        Ok(())
    }

    pub(crate) fn set_socket(
        &mut self,
        port: PortId,
        queue: u32,
        ring: Ring,
        socket: RawFd,
    ) -> Result<(), Error> {
        let first = self.places[port.index()].sockets.start;
        let index = first + queue * RINGS as u32 + u32::from(ring.index());
        explain(self.sockets.set(index, socket, 0), "register an AF_XDP socket")
    }

    /// Attaches in `mode`, or without one natively if the driver can.
    pub(crate) fn attach(
        &mut self,
        device: &Device,
        mode: Option<XdpMode>,
    ) -> Result<Attached, Error> {
        let (program, Link { index, name, .. }) = (xdp(&mut self.ebpf, self.name)?, &device.link);
        let mut attach = |xdp, refusal| {
            let flag = match xdp {
                XdpMode::Native => aya::programs::XdpMode::Driver,
                XdpMode::Generic => aya::programs::XdpMode::Skb,
            };
            match program.attach_to_if_index(*index, flag).and_then(|id| program.take_link(id)) {
                Ok(link) => Ok(Attached { device: device.now(), xdp, refusal, _link: link.into() }),
                Err(error) => {
                    let fd = program.fd().ok().filter(|_| xdp == XdpMode::Native);
                    let said = fd.and_then(|fd| query::native_xdp_refusal(*index, fd.as_fd()));
                    Err(said.unwrap_or_else(|| root_cause(&error)).to_string())
                }
            }
        };
        let attached = match mode {
            Some(mode) => attach(mode, None),
            // A driver without XDP_REDIRECT accepts the program, then drops each frame it
            // redirects.
            None if xdp_support(*index).is_ok_and(|driver| driver.native && !driver.redirect) => {
                attach(XdpMode::Generic, Some("the driver's XDP cannot redirect".into()))
            }
            None => {
                attach(XdpMode::Native, None).or_else(|why| attach(XdpMode::Generic, Some(why)))
            }
        };
        let advice = if mode == Some(XdpMode::Native) { "; try `xdp: auto`" } else { "" };
        attached.map_err(|why| {
            Error::Unavailable(format!("cannot attach XDP to {name}: {why}{advice}"))
        })
    }

    /// What the program has seen on a port, over all CPUs.
    pub fn tally(&self, port: PortId) -> Result<Tally, Error> {
        let each_cpu = explain(self.tallies.get(&port.0.into(), 0), "read the XDP counters")?;
        let mut total = Tally::default();
        for Value(tally) in each_cpu.iter() {
            total.add(tally);
        }
        Ok(total)
    }

    /// Has the kernel run the program on `frame`, as if it came from the loopback interface.
    pub fn test_run(&mut self, frame: &[u8]) -> Result<(), Error> {
        let options = TestRunOptions { data_in: Some(frame), ..TestRunOptions::new() };
        explain(xdp(&mut self.ebpf, self.name)?.test_run(options), "run the XDP program").map(drop)
    }
}

fn xdp<'a>(ebpf: &'a mut Ebpf, name: &str) -> Result<&'a mut Xdp, Error> {
    let program = ebpf.program_mut(name).and_then(|program| program.try_into().ok());
    program.ok_or_else(|| damaged(name))
}

pub(crate) fn take_map<M: TryFrom<aya::maps::Map>>(
    ebpf: &mut Ebpf,
    name: &str,
) -> Result<M, Error> {
    ebpf.take_map(name).and_then(|map| map.try_into().ok()).ok_or_else(|| damaged(name))
}

pub(crate) fn damaged(part: &str) -> Error {
    Error::Unavailable(format!("the XDP object lacks `{part}`; rebuild it with `cargo xtask ebpf`"))
}

/// The verifier's own reason, which ends its log but for a line of statistics.
fn rejected(log: &str) -> Option<Error> {
    log::debug!("the verifier's log:\n{log}");
    let is_statistic = |line: &&str| {
        ["processed ", "verification time", "stack depth", "subprog "]
            .iter()
            .any(|prefix| line.starts_with(prefix))
    };
    let reason =
        log.lines().map(str::trim).rfind(|line| !line.is_empty() && !is_statistic(line))?;
    Some(Error::Unavailable(format!(
        "the kernel's verifier refuses the XDP program: {reason}; `WEIR_LOG=weir=debug` prints its \
         whole log"
    )))
}

fn cannot_load(error: &(dyn std::error::Error + 'static)) -> Error {
    log::debug!("{error}");
    let cause = root_cause(error);
    let advice = match cause.kind() {
        std::io::ErrorKind::PermissionDenied => {
            "; it needs CAP_BPF, which a user namespace cannot give (in a container, add \
             --privileged)"
        }
        _ => "",
    };
    Error::Unavailable(format!("the kernel will not load the XDP program: {cause}{advice}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_refusal_quotes_the_verifier() {
        let reason = "math between map_value pointer and register with unbounded min value";
        let log = format!(
            "0: R1=ctx(off=0,imm=0) R10=fp0\n91: (0f) r2 += r1\n{reason}\n\
             verification time 80 usec\n\
             stack depth 72\nsubprog 0 main insns_self 214\n\
             processed 214 insns (limit 1000000) max_states_per_insn 1\n"
        );
        assert!(super::rejected(&log).unwrap().to_string().contains(&format!(": {reason};")));
        assert!(super::rejected("").is_none());
    }
}
