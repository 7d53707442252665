//! A running switch as the page and `weir top` see it. It is read only while someone asks.

use weir_pipeline::counters::{PauseCounters, PortSnapshot, Snapshot};
use weir_pipeline::settings::PortSettings;

use super::{Daemon, Manner};
use crate::switch::Difference;
use crate::view::{
    Counts, Cursor, Link, LinkReading, Reading, Role, Setup, SwitchReading, Vertex, View,
    standard_control, switch_controls,
};
use crate::yaml::to_yaml;
use crate::{Failure, findings};

/// Preamble, FCS and gap.
const FRAME_OVERHEAD: u64 = 24;
/// A larger change is summed up.
const MOST_NAMED: usize = 3;

impl Daemon {
    pub(crate) fn view(&mut self, cursor: Cursor) -> Result<View, Failure> {
        if self.history.is_due() {
            let totals = self.totals()?;
            self.history.record(self.reading(totals));
        }
        let last = self.history.last().switches.first();
        let mut totals = last.map(|it| it.snapshot.clone()).unwrap_or_default();
        let found = self.findings(totals.clone()).into_iter().map(Into::into).collect();
        totals.subtract(&self.baseline);
        Ok(self.history.view(cursor, found, findings::explain_silence(&totals)))
    }

    /// `before` is what the switch had counted by then.
    pub(super) fn mark_change(&mut self, changes: &[Difference], before: &Snapshot) {
        let named =
            changes.iter().map(|it| format!("{}={}", it.key, it.new.as_deref().unwrap_or("null")));
        let text = match changes.len() {
            0 => return,
            1..=MOST_NAMED => named.collect::<Vec<_>>().join(" "),
            count => format!("{count} settings changed"),
        };
        self.mark(text, before);
    }

    pub(super) fn mark(&mut self, text: String, before: &Snapshot) {
        self.history.mark(text, self.reading(before.clone()));
        self.describe();
    }

    /// Node 0 is the switch, and the others are what is behind each port.
    pub(super) fn describe(&mut self) {
        let (ports, whole) = (&self.settings().ports, self.document.tree());
        let title = if self.manner == Manner::Nic { "NIC" } else { "switch" };
        let peers = ports.iter().map(|port| Vertex { name: port.name.clone(), role: Role::Host });
        let present = (1..).zip(ports).filter(|(_, port)| !port.is_removed);
        let links = present.flat_map(|(peer, port)| {
            [(0, peer), (peer, 0)].map(|(from, to)| Link { from, to, speed_bps: port.link.speed.0 })
        });
        let mut controls = switch_controls("", whole);
        controls.push(standard_control("port_defaults.cable"));
        controls.retain(|_| self.manner != Manner::Nic);
        let setup = Setup {
            title: title.into(),
            nodes: [Vertex { name: title.into(), role: Role::Switch }]
                .into_iter()
                .chain(peers)
                .collect(),
            links: links.collect(),
            controls,
            warnings: self.warnings.iter().cloned().map(Into::into).collect(),
            yaml: to_yaml(&self.document.whole()),
            keeps_peaks: true,
            ..Setup::default()
        };
        self.history.revise(setup, whole);
    }

    fn now_ns(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    fn reading(&self, totals: Snapshot) -> Reading {
        let ports =
            || totals.ports.iter().zip(&self.settings().ports).filter(|(it, _)| !it.removed);
        let flows = ports().map(|(it, _)| (format!("from {}", it.name), it.counters.rx_bytes));
        Reading {
            at_ns: self.now_ns(),
            links: ports().flat_map(|(port, settings)| both_ways(port, settings)).collect(),
            flows: flows.collect(),
            counts: counts(&totals),
            switches: vec![SwitchReading::new(0, totals, self.settings())],
        }
    }
}

fn counts(totals: &Snapshot) -> Counts {
    let cnps = totals.classes().map(|class| class.ingress.rx_cnp_frames).sum();
    let mut counts = Counts { cnps, ..Counts::default() };
    counts.add_switch(totals);
    counts
}

/// Out of the port, and into it.
fn both_ways(port: &PortSnapshot, settings: &PortSettings) -> [LinkReading; 2] {
    let way = |bytes: u64, paused: fn(&PauseCounters) -> u64| LinkReading {
        is_up: port.up,
        carried: bytes,
        capacity: settings.link.speed.0 as f64 / 8e9,
        paused_ns: port.classes.iter().map(|class| paused(&class.pause)).sum(),
    };
    let it = &port.counters;
    [
        way(it.tx_wire_bytes, PauseCounters::stopped_ns),
        way(it.rx_bytes + FRAME_OVERHEAD * it.rx_frames, |pause| pause.pausing_ns),
    ]
}
