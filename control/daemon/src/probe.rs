//! Proves what crosses between two interfaces that are cabled together, by the very rings, modes
//! and settings that a switch would have on them.

use std::time::{Duration, Instant};

use serde::Serialize;
use weir_classifier::ROCE_UDP_PORT;
use weir_config::Failure;
use weir_config::switch::SwitchConfig;
use weir_linux::host::{self, Privilege};
use weir_pipeline::FramePool;
use weir_pipeline::counters::Drops;
use weir_pipeline::settings::PortSettings;
use weir_pipeline::units::{PortId, Priorities, Priority};
use weir_pipeline::wire::ethernet::{HEADER_LENGTH, MIN_FRAME, Mac};
use weir_pipeline::wire::pause::Pfc;

use crate::daemon::{self, Opened, Slot};

const COPIES: usize = 10;
/// How long frames get to arrive. A healthy link needs a millisecond.
const PATIENCE: Duration = Duration::from_secs(2);
const SHORTEST_MTU: u32 = (MIN_FRAME - HEADER_LENGTH) as u32;
/// IEEE 802's EtherType for local experiments.
const EXPERIMENTAL: [u8; 2] = [0x88, 0xb5];

#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether every check passed.
    pub passed: bool,
    pub ports: Vec<PortReport>,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct PortReport {
    pub interface: String,
    pub driver: String,
    pub mode: String,
    /// What is known to go wrong with it, and what the kernel dropped there.
    pub hazards: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub from: String,
    pub to: String,
    pub check: &'static str,
    pub sent: usize,
    /// How many arrived unchanged.
    pub arrived: usize,
    /// What a failure means.
    pub problem: Option<String>,
}

/// Takes the two interfaces of `config`, tries each direction, and gives them back.
pub fn run(config: &SwitchConfig, force: bool) -> Result<Report, Failure> {
    host::require(Privilege::Switch)?;
    host::raise_file_limit();
    let mut slots = Slot::claim_for(config, force)?;
    let mut probe = Probe(daemon::open(config, &mut slots, false)?);

    let names: Vec<_> = config.interface_names().collect();
    let mut checks = Vec::new();
    for (from, to) in [(0, 1), (1, 0)] {
        checks.extend(
            probe.direction([from, to].map(PortId), [from, to].map(|port| names[port as usize]))?,
        );
    }
    let mut ports = Vec::new();
    for (id, slot) in PortId::range(2).zip(&slots) {
        let (port_manager, mut hazards) = (&mut probe.0.port_manager, slot.warnings());
        let counts = port_manager.counts(id)?;
        let drops = counts.ring_drops.iter().chain([&counts.port_drops]).flat_map(Drops::iter);
        hazards.extend(drops.map(|(why, frames)| format!("{frames} dropped as `{}`", why.name())));
        ports.push(PortReport {
            interface: names[id.index()].into(),
            driver: port_manager.link(id).map(|link| link.driver.clone()).unwrap_or_default(),
            mode: port_manager.mode(id).map(|mode| mode.to_string()).unwrap_or_default(),
            hazards,
        });
    }
    Ok(Report { passed: checks.iter().all(|check| check.problem.is_none()), ports, checks })
}

struct Probe(Opened);

impl Probe {
    fn direction(
        &mut self,
        [from, to]: [PortId; 2],
        names: [&str; 2],
    ) -> Result<Vec<Check>, Failure> {
        let [own, other] = [from, to].map(|id| self.0.resolved.settings.ports[id.index()].clone());
        let [sender, hearer] = names;
        let lossless = own.classes.select(|class| class.uses_pfc());
        let priority = lossless.into_iter().next().unwrap_or(Priority::new(3));
        let pause = |quanta| Pfc::new(Priorities::from_iter([priority]), quanta).emit(own.link.mac);
        let (mtu, macs) = (own.mtu, [other.link.mac, own.link.mac]);
        let dscp = dscp_of(&own, priority);
        let no_pause =
            format!("{sender} does not send pause frames, or {hearer} keeps them to itself");
        let trials = [
            ("plain frames", plain(macs), "check the cable, and that it joins these two".into()),
            (
                "short RoCE frames",
                roce(macs, dscp, SHORTEST_MTU),
                format!("{hearer} keeps RoCE frames to itself"),
            ),
            (
                "full RoCE frames",
                roce(macs, dscp, mtu),
                format!("frames of an MTU of {mtu} are cut or lost; {hearer} has {}", other.mtu),
            ),
            ("XOFF", pause(u16::MAX).into(), no_pause.clone()),
            ("XON", pause(0).into(), no_pause),
        ];
        let mut checks = Vec::new();
        for (check, frame, meaning) in trials {
            let arrived = self.exchange(from, to, &frame)?;
            let problem = (arrived != COPIES).then_some(meaning);
            let is_dead = checks.is_empty() && arrived == 0;
            checks.push(Check {
                from: sender.into(),
                to: hearer.into(),
                check,
                sent: COPIES,
                arrived,
                problem,
            });
            if is_dead {
                break;
            }
        }
        Ok(checks)
    }

    /// Sends copies of `bytes`, and returns how many arrive unchanged.
    fn exchange(&mut self, from: PortId, to: PortId, bytes: &[u8]) -> Result<usize, Failure> {
        let dataplane = &mut self.0.dataplane;
        for _ in 0..COPIES {
            let frame = dataplane.pool().create(bytes.len(), |frame| frame.copy_from_slice(bytes));
            dataplane.stage(from, frame.ok_or(Failure::Run("no frame memory is left".into()))?);
        }
        let (start, mut arrived, mut scratch) = (Instant::now(), 0, Vec::new());
        while arrived < COPIES && start.elapsed() < PATIENCE {
            dataplane.flush(from);
            dataplane.receive(to, COPIES, |pool, frame, _| {
                arrived += usize::from(pool.contiguous(&frame, &mut scratch) == bytes);
                pool.free(frame);
            });
            dataplane.refill(to, 0);
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(arrived)
    }
}

fn dscp_of(port: &PortSettings, priority: Priority) -> u8 {
    (0..64).find(|&dscp| port.table.dscp[usize::from(dscp)] == priority.get()).unwrap_or(0)
}

fn plain([to, from]: [Mac; 2]) -> Vec<u8> {
    [&to.0[..], &from.0, &EXPERIMENTAL, &[0x5a; SHORTEST_MTU as usize]].concat()
}

/// An IP packet of `length` bytes to RoCEv2's port, with the opcode of a SEND.
fn roce([to, from]: [Mac; 2], dscp: u8, length: u32) -> Vec<u8> {
    let payload: Vec<_> = (4..length - 24).map(|byte| byte as u8).collect();
    let mut ip = etherparse::Ipv4Header {
        time_to_live: 64,
        source: [192, 0, 2, 1],
        destination: [192, 0, 2, 2],
        ..Default::default()
    };
    ip.dscp = dscp.try_into().unwrap_or_default();
    let headers = etherparse::PacketBuilder::ethernet2(from.0, to.0)
        .ip(etherparse::IpHeaders::Ipv4(ip, Default::default()))
        .udp(0xc000, ROCE_UDP_PORT);
    let mut frame = Vec::new();
    headers.write(&mut frame, &payload).expect("an MTU fits an IP packet");
    frame
}
