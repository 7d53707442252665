//! Writes what links carry to a pcapng file, stamped in lab time.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use weir_config::Failure;
use weir_pipeline::units::Time;
use weir_pipeline::wire::pcapng;
use weir_sim::engine::Recorder;
use weir_sim::topology::{CableId, Topology};

use crate::plan::Names;

/// What to capture, and where to.
#[derive(Clone, Debug)]
pub struct Capture {
    pub file: PathBuf,
    /// Each is `A,B` for the links between two nodes, or `A` for all of one's. None means all.
    pub links: Vec<String>,
}

struct PcapngFile {
    file: PathBuf,
    writer: PcapNgWriter<BufWriter<File>>,
    /// Each cable's interface in the file, if it is captured.
    interfaces: Vec<Option<u32>>,
    /// The first failure, which ends the capture but not the run.
    failure: Option<String>,
}

impl Capture {
    fn chosen(&self, topology: &Topology) -> Result<Vec<usize>, String> {
        let mut links = Vec::new();
        for text in &self.links {
            match text.split_once([',', ':']) {
                Some((a, b)) => links.extend(topology.links_between(a.trim(), b.trim())?),
                None => links.extend(
                    topology.nodes[topology.find(text, "node")?]
                        .cables
                        .iter()
                        .map(|cable| cable.link()),
                ),
            }
        }
        Ok(links)
    }

    pub(super) fn open(&self, topology: &Topology) -> Result<Box<dyn Recorder>, Failure> {
        let links = self
            .chosen(topology)
            .map_err(|cause| Failure::Input(format!("cannot capture: {cause}")))?;
        let create = || {
            let is_chosen =
                |cable: &CableId| self.links.is_empty() || links.contains(&cable.link());
            let names = topology.cables().filter(is_chosen).map(|cable| topology.cable_name(cable));
            let writer = pcapng::writer(BufWriter::new(File::create(&self.file)?), names)?;
            let mut numbers = 0..;
            let interfaces = topology
                .cables()
                .map(|cable| is_chosen(&cable).then(|| numbers.next()).flatten())
                .collect();
            Ok(Box::new(PcapngFile { file: self.file.clone(), writer, interfaces, failure: None })
                as Box<dyn Recorder>)
        };
        create().map_err(|cause: Box<dyn std::error::Error>| {
            Failure::Input(format!("{}: {cause}", self.file.display()))
        })
    }
}

impl Recorder for PcapngFile {
    fn record(&mut self, cable: CableId, frame: &[u8], now: Time) {
        if let (Some(interface_id), None) = (self.interfaces[cable.index()], &self.failure) {
            let packet = EnhancedPacketBlock {
                interface_id,
                timestamp: now.since(Time::ZERO).into(),
                original_len: frame.len() as u32,
                data: frame.into(),
                options: Vec::new(),
            };
            let cause = |error| std::error::Error::source(&error).unwrap_or(&error).to_string();
            self.failure = self.writer.write_pcapng_block(packet).err().map(cause);
        }
    }

    fn close(mut self: Box<Self>) -> Option<String> {
        let cause =
            self.failure.or(self.writer.get_mut().flush().err().map(|cause| cause.to_string()))?;
        Some(format!("the capture in {} is incomplete: {cause}", self.file.display()))
    }
}
