//! What `weir show` and the API show: each topic is JSON with a list of flat rows.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use weir_config::Failure;
use weir_config::findings::{
    Finding, {self},
};
use weir_config::switch::nic;
use weir_pipeline::MacEntry;
use weir_pipeline::counters::{ClassSnapshot, DropReason, Snapshot};
use weir_pipeline::settings::{ClassSettings, Service, routed_port};
use weir_pipeline::units::PortId;

use super::{Daemon, Mode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Status,
    Counters,
    Ports,
    Pfc,
    Queues,
    Buffers,
    Drops,
    Latency,
    Macs,
    Routes,
    Watchdog,
    Neighbors,
    Findings,
}

const AT_A_QUEUE: [DropReason; 4] =
    [DropReason::EgressLimit, DropReason::Wred, DropReason::Watchdog, DropReason::LinkDown];

/// One object with the fields of all the parts.
fn joined<const N: usize>(parts: [Value; N]) -> Value {
    let fields = parts
        .into_iter()
        .flat_map(|part| if let Value::Object(it) = part { it } else { Map::new() });
    Value::Object(fields.collect())
}

impl Daemon {
    pub fn show(&mut self, topic: Topic) -> Result<Value, Failure> {
        let totals = self.totals()?;
        let mut snapshot = totals.clone();
        snapshot.subtract(&self.baseline);
        let classes = |row: &dyn Fn(&ClassSnapshot, &ClassSettings) -> Option<Value>| {
            self.class_rows(&snapshot, row)
        };
        Ok(match topic {
            Topic::Status => json!({
                "version": env!("CARGO_PKG_VERSION"),
                "ports": snapshot.ports.iter().filter(|port| !port.removed).count(),
                "memory_bytes": self.memory().0,
                "changes_applied": self.changes_applied,
                "uptime_seconds": self.started.elapsed().as_secs(),
            }),
            Topic::Counters => json!(snapshot),
            Topic::Ports => json!({"ports": self.port_rows(&snapshot)}),
            Topic::Pfc => json!({"pfc": classes(&|it, _| {
                let usage = &it.usage;
                let levels = json!({
                    "lossless": it.lossless,
                    "held_peak_bytes": usage.reserved_peak_bytes + usage.shared_peak_bytes,
                    "xoff_at_bytes": it.uses_pfc().then_some(it.points.xoff_at_peak_bytes),
                });
                (it.lossless || it.pause != Default::default()).then(|| joined([levels, json!(it.pause)]))
            })}),
            Topic::Queues => json!({"queues": classes(&|it, settings| {
                let weight = if let Service::Weight(weight) = settings.service { Some(weight) } else { None };
                Some(joined([json!({"weight": weight, "ecn": it.ecn, "queue_drops": AT_A_QUEUE.map(|reason| it.drops_by_reason.get(reason)).iter().sum::<u64>()}), json!(it.egress)]))
            })}),
            Topic::Buffers => json!({
                "buffer": snapshot.buffer,
                "buffers": classes(&|it, _| Some(joined([json!({"lossless": it.lossless}), json!(it.ingress), json!(it.usage)]))),
            }),
            Topic::Drops => {
                let rows = snapshot.drop_entries().map(|(port, class, reason, frames)| {
                    json!({"port": port.name, "class": class.map(ClassSnapshot::label), "frames": frames, "reason": reason, "cause": reason.help()})
                });
                json!({"drops": rows.collect::<Vec<_>>()})
            }
            Topic::Latency => {
                json!({"latency": classes(&|it, _| Some(joined([json!({"tx_frames": it.egress.tx_frames}), json!(it.delay)])))})
            }
            Topic::Watchdog => json!({"watchdog": classes(&watchdog_row)}),
            Topic::Macs => json!({"macs": self.mac_rows()?}),
            Topic::Routes => self.routes()?,
            Topic::Neighbors => json!({"neighbors": self.neighbor_rows()}),
            Topic::Findings => {
                json!({"findings": self.findings(totals), "notes": findings::explain_silence(&snapshot)})
            }
        })
    }

    fn class_rows(
        &self,
        snapshot: &Snapshot,
        row: &dyn Fn(&ClassSnapshot, &ClassSettings) -> Option<Value>,
    ) -> Vec<Value> {
        let ports =
            snapshot.ports.iter().zip(&self.settings().ports).filter(|(port, _)| !port.removed);
        let rows = ports.flat_map(|(port, settings)| {
            port.classes.iter().filter_map(move |class| {
                let place =
                    json!({"port": port.name, "class": class.label(), "priority": class.priority});
                Some(joined([place, row(class, &settings.classes[class.priority])?]))
            })
        });
        rows.collect()
    }

    fn port_rows(&self, snapshot: &Snapshot) -> Vec<Value> {
        let row = |(id, port): (PortId, &weir_pipeline::counters::PortSnapshot)| {
            let settings = &self.settings().ports[id.index()];
            let about = json!({
                "port": port.name,
                "interface": self.slots[id.index()].interface,
                "up": port.up,
                "speed_bps": settings.link.paced.then_some(settings.link.speed.0),
                "link_speed_bps": settings.link.line_speed.0,
                "rx_queues": self.resolved.memory.ports[id.index()].len(),
                "mtu": settings.mtu,
                "mode": self.mode(id)?.to_string(),
                "mode_reason": self.mode_reason(id),
                "promise": self.resolved.promises[id.index()],
                "drops": port.drops().total(),
            });
            Some(joined([about, json!(port.counters)]))
        };
        PortId::range(snapshot.ports.len()).zip(&snapshot.ports).filter_map(row).collect()
    }

    fn mac_rows(&mut self) -> Result<Vec<Value>, Failure> {
        // A page at a time, since frames wait meanwhile.
        let (mut entries, mut end) = (Vec::new(), usize::MAX);
        while end > 0 {
            let (page, next) = self.channel.call(move |it| it.switch.macs(end, it.driver.now()))?;
            entries.extend(page);
            end = next;
        }
        let identity = |it: &MacEntry| (it.port, it.mac, it.learned.map(|(domain, _)| domain));
        entries.sort_by_key(identity);
        entries.dedup_by_key(|entry| identity(entry));
        let rows = entries.iter().map(|entry| {
            let (domain, age) = entry.learned.unzip();
            json!({
                "mac": entry.mac,
                "vlan": domain.filter(|&domain| routed_port(domain).is_none()),
                "port": self.settings().ports[entry.port.index()].name,
                "static": entry.learned.is_none(),
                "age_ns": age.map(|age| age.as_nanos()),
            })
        });
        Ok(rows.collect())
    }

    fn neighbor_rows(&self) -> Vec<Value> {
        let rows = self.neighbors.iter().map(|(id, neighbor, age)| {
            let port = &self.settings().ports[id.index()];
            let judged = json!({"age_ns": age.as_nanos() as u64, "mismatches": neighbor.dcbx.mismatches(port)});
            joined([json!({"port": port.name}), json!(neighbor), judged])
        });
        rows.collect()
    }

    pub fn findings(&self, mut totals: Snapshot) -> Vec<Finding> {
        totals.subtract(&self.judged_from);
        let mismatched = self.neighbors.iter().filter_map(|(id, neighbor, _)| {
            let port = &self.settings().ports[id.index()];
            let mismatches = Some(neighbor.dcbx.mismatches(port)).filter(|all| !all.is_empty())?;
            Some(Finding {
                kind: "neighbor_mismatch",
                port: port.name.clone(),
                class: None,
                message: format!(
                    "the neighbour {} disagrees: {}",
                    neighbor.name(),
                    mismatches.join("; ")
                ),
                fix:
                    "give both ends of the link the same priorities; Weir never takes a neighbour's"
                        .into(),
            })
        });
        let find = if self.mode == Mode::Nic { nic::findings } else { findings::find };
        let found = find(self.settings(), &totals);
        found.into_iter().chain(self.link_findings()).chain(mismatched).collect()
    }
}

fn watchdog_row(class: &ClassSnapshot, settings: &ClassSettings) -> Option<Value> {
    let (dog, it) = (settings.watchdog, &class.egress);
    let status = if it.stormed > 0 { "stormed" } else { dog.map_or("off", |_| "operational") };
    (class.lossless || it.storms_detected > 0).then(|| {
        json!({
            "status": status,
            "action": dog.map(|dog| dog.action.name()),
            "detect_ns": dog.map(|dog| dog.detect.as_nanos()),
            "restore_ns": dog.map(|dog| dog.restore.as_nanos()),
            "storms_detected": it.storms_detected,
            "storms_restored": it.storms_restored,
            "dropped_frames": class.drops_by_reason.get(DropReason::Watchdog),
        })
    })
}
