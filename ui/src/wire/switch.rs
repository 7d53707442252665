//! A running switch as the page and `weir top` see it. It is read only while someone asks.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::routing::get;
use axum::{Json, Router};
use weir_api::{Extension, Shared};
use weir_config::yaml::to_yaml;
use weir_config::{Failure, findings};
use weir_daemon::daemon::{Daemon, Event, Observer};
use weir_http::Refusal;
use weir_pipeline::counters::sample::{Counts, LinkReading, Reading, SwitchReading};
use weir_pipeline::counters::{PauseCounters, PortSnapshot, Snapshot};
use weir_pipeline::settings::PortSettings;

use crate::view::{
    Cursor, History, Link, Role, Setup, Vertex, View, standard_control, switch_controls,
};

/// Preamble, FCS and gap.
const FRAME_OVERHEAD: u64 = 24;
/// A larger change is summed up.
const MOST_NAMED: usize = 3;

/// Starts to keep the switch's history, and returns the routes that show it.
pub fn watch_switch(daemon: &mut Daemon) -> Extension {
    let watcher = Watcher::default();
    watcher.describe(daemon);
    daemon.set_observer(Box::new(watcher.clone()));
    let view = async move |State(shared): State<Shared>,
                           cursor: Result<Query<Cursor>, QueryRejection>| {
        let (Query(cursor), watcher) = (cursor?, watcher.clone());
        Ok::<_, Refusal>(Json(shared.with(move |daemon| watcher.view(daemon, cursor)).await?))
    };
    Extension { routes: Router::new().route("/view", get(view)), page: super::live_page() }
}

#[derive(Clone, Default)]
struct Watcher(Arc<Mutex<History>>);

impl Observer for Watcher {
    fn on_event(&mut self, daemon: &Daemon, event: Event, before: &Snapshot) {
        let text = match event {
            Event::Cleared => "cleared".into(),
            Event::Changed([]) => return,
            Event::Changed(changes) if changes.len() > MOST_NAMED => {
                format!("{} settings changed", changes.len())
            }
            Event::Changed(changes) => {
                let named = changes.iter().map(|change| {
                    format!("{}={}", change.key, change.new.as_deref().unwrap_or("null"))
                });
                named.collect::<Vec<_>>().join(" ")
            }
        };
        self.history().mark(text, reading(daemon, before.clone()));
        self.describe(daemon);
    }
}

impl Watcher {
    fn history(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn view(&self, daemon: &mut Daemon, cursor: Cursor) -> Result<View, Failure> {
        let mut history = self.history();
        if history.is_due() {
            let totals = daemon.totals()?;
            history.record(reading(daemon, totals));
        }
        let totals =
            history.last().switches.first().map(|own| own.snapshot.clone()).unwrap_or_default();
        let found = daemon.findings(totals.clone()).into_iter().map(Into::into).collect();
        Ok(history.view(cursor, found, findings::explain_silence(&daemon.since_clear(totals))))
    }

    /// Node 0 is the switch, and the others are what is behind each port.
    fn describe(&self, daemon: &Daemon) {
        let (ports, whole) = (&daemon.settings().ports, daemon.document().tree());
        let title = if daemon.is_nic() { "NIC" } else { "switch" };
        let peers = ports.iter().map(|port| Vertex { name: port.name.clone(), role: Role::Host });
        let present = (1..).zip(ports).filter(|(_, port)| !port.is_removed);
        let links = present.flat_map(|(peer, port)| {
            [(0, peer), (peer, 0)].map(|(from, to)| Link { from, to, speed_bps: port.link.speed.0 })
        });
        let mut controls = switch_controls("", whole);
        controls.push(standard_control("port_defaults.cable"));
        controls.retain(|_| !daemon.is_nic());
        let setup = Setup {
            title: title.into(),
            nodes: [Vertex { name: title.into(), role: Role::Switch }]
                .into_iter()
                .chain(peers)
                .collect(),
            links: links.collect(),
            controls,
            warnings: daemon.warnings().iter().cloned().map(Into::into).collect(),
            yaml: to_yaml(&daemon.document().whole()),
            keeps_peaks: true,
            ..Setup::default()
        };
        self.history().revise(setup, whole);
    }
}

fn reading(daemon: &Daemon, totals: Snapshot) -> Reading {
    let ports =
        || totals.ports.iter().zip(&daemon.settings().ports).filter(|(port, _)| !port.removed);
    let flows = ports().map(|(port, _)| (format!("from {}", port.name), port.counters.rx_bytes));
    Reading {
        at_ns: daemon.uptime().as_nanos() as u64,
        links: ports().flat_map(|(port, settings)| both_ways(port, settings)).collect(),
        flows: flows.collect(),
        counts: counts(&totals),
        switches: vec![SwitchReading { node: 0, snapshot: totals }],
    }
}

fn counts(totals: &Snapshot) -> Counts {
    let mut counts = Counts::default();
    counts.headlines.cnps = totals.classes().map(|class| class.ingress.rx_cnp_frames).sum();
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
    let counters = &port.counters;
    [
        way(counters.tx_wire_bytes, PauseCounters::stopped_ns),
        way(counters.rx_bytes + FRAME_OVERHEAD * counters.rx_frames, |pause| pause.pausing_ns),
    ]
}
