//! What `weir show` and the API show. Each topic is one type, from which its JSON and its tables
//! follow.

mod classes;
mod findings;
mod lags;
mod macs;
mod neighbors;
mod ports;
mod routes;
mod table;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use table::Block;
use weir_config::Failure;
use weir_config::yaml::unknown_name;

use crate::Managed;

trait Answer: Serialize + DeserializeOwned {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure>;
    fn blocks(&self) -> Vec<Block>;
}

type Present = fn(Value) -> serde_json::Result<Vec<Block>>;

pub struct Topic {
    pub name: &'static str,
    /// None for a topic that only the API has.
    pub help: Option<&'static str>,
    /// Whether its rows name a `port`, by which they can be picked.
    pub is_by_port: bool,
    ask: fn(&mut dyn Managed) -> Result<Value, Failure>,
    present: Option<Present>,
}

pub const TOPICS: &[Topic] = &[
    Topic::of::<findings::Findings>(
        "findings",
        "What the counters say is wrong, and why PFC or ECN is silent",
    ),
    Topic::of::<ports::Ports>("ports", "Links, modes and frames"),
    Topic::of::<lags::Lags>("lags", "Each LAG's members, and which are in use"),
    Topic::of::<classes::Pfc>(
        "pfc",
        "Pauses sent and received, and how near each class came to XOFF",
    ),
    Topic::of::<classes::Queues>(
        "queues",
        "Egress queues, with their peaks beside the ECN thresholds",
    ),
    Topic::of::<classes::Buffers>(
        "buffers",
        "Each class's buffer, with its watermarks beside its limits",
    ),
    Topic::of::<ports::Drops>("drops", "Every drop, by place and reason"),
    Topic::of::<classes::Latency>("latency", "Queueing delay"),
    Topic::of::<macs::Macs>("macs", "The MAC table"),
    Topic { is_by_port: false, ..Topic::of::<routes::Routes>("routes", "Routes and next hops") },
    Topic::of::<classes::Watchdog>("watchdog", "The PFC watchdog"),
    Topic::of::<neighbors::Neighbors>(
        "neighbors",
        "LLDP neighbours, and where their DCBX settings differ",
    ),
    Topic::plain("config", Some("Every setting, as YAML that runs"), |node| node.config()),
    Topic::plain("counters", Some("Every counter, as JSON"), |node| Ok(json!(node.counters()?))),
    Topic::plain("status", None, status),
];

impl Topic {
    const fn of<A: Answer>(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help: Some(help),
            is_by_port: true,
            ask: |node| Ok(json!(A::ask(node)?)),
            present: Some(|answer| Ok(serde_json::from_value::<A>(answer)?.blocks())),
        }
    }

    /// A topic that is shown raw, without tables.
    const fn plain(
        name: &'static str,
        help: Option<&'static str>,
        ask: fn(&mut dyn Managed) -> Result<Value, Failure>,
    ) -> Self {
        Self { name, help, is_by_port: false, ask, present: None }
    }

    pub fn named(name: &str) -> Result<&'static Self, String> {
        let found = TOPICS.iter().find(|topic| topic.name == name);
        found.ok_or_else(|| unknown_name("topic", name, TOPICS.iter().map(|topic| topic.name)))
    }

    pub fn ask(&self, node: &mut dyn Managed) -> Result<Value, Failure> {
        (self.ask)(node)
    }

    /// What a switch answered, as tables and text, unless the topic has none.
    pub fn present(&self, answer: &Value) -> Result<Option<Vec<Block>>, Failure> {
        let blocks = self.present.map(|present| present(answer.clone())).transpose();
        blocks.map_err(|cause| {
            Failure::Run(format!("cannot read the switch's answer, so try --json: {cause}"))
        })
    }
}

fn status(node: &mut dyn Managed) -> Result<Value, Failure> {
    Ok(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "ports": node.counters()?.ports.iter().filter(|port| !port.removed).count(),
        "memory_bytes": node.memory().0,
        "changes_applied": node.changes_applied(),
        "uptime_seconds": node.uptime().as_secs(),
    }))
}
