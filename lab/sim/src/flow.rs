//! One flow from one host to another.

use std::sync::Arc;

use weir_pipeline::units::{Duration, PortId, Rate};

use crate::host::{Captured, Retransmit, Transfer};
use crate::job::Job;
use crate::roce::Operation;
use crate::topology::NodePort;

/// The DSCP that NVIDIA's switches and NICs give RoCE.
pub const ROCE_DSCP: u8 = 26;
/// The default P_Key, without its membership bit.
pub const DEFAULT_PARTITION: u16 = 0x7fff;
/// With the smallest path MTU, a message still fits a quarter of the PSN space.
pub const MAX_MESSAGE: u64 = 256 << 20;
/// The messages of a flow that has no size.
const ENDLESS_MESSAGE: u64 = 1 << 20;

/// Traffic from one host to another, fully resolved. [`FlowSpec`](crate::FlowSpec) is the easy way
/// to make one.
#[derive(Clone, PartialEq)]
pub struct Flow {
    /// The name of the traffic entry in a lab's file that it came from.
    pub name: Arc<str>,
    pub from: usize,
    pub to: usize,
    /// Which of their links those two use.
    pub ports: [PortId; 2],
    pub start: Duration,
    pub stop: Option<Duration>,
    /// Payload bytes. With `None` the flow has no end.
    pub size: Option<u64>,
    /// A cap on what it sends, headers included.
    pub rate: Option<Rate>,
    /// The IP byte that holds the DSCP and the ECN bits.
    pub traffic_class: u8,
    pub is_v6: bool,
    pub kind: FlowKind,
    /// The P_Key, without its membership bit.
    pub partition: u16,
    pub timing: Timing,
}

/// When a flow's messages may go.
#[derive(Clone, PartialEq)]
pub enum Timing {
    AtOnce,
    /// Each QP issues one READ in this time.
    Every(Duration),
    /// When the step before has reached the sender.
    Job(Arc<Job>),
}

impl Flow {
    /// The NIC that sends it, and the one that receives it.
    pub fn nics(&self) -> [NodePort; 2] {
        let [from, to] = self.ports;
        [NodePort { node: self.from, port: from }, NodePort { node: self.to, port: to }]
    }

    /// How a queue pair cuts up `size` bytes of this flow, or bytes without end.
    pub fn transfer(&self, size: Option<u64>, path_mtu: u32) -> Transfer {
        let (operation, message) = match self.kind {
            FlowKind::Roce { operation, message, .. } => (operation, message),
            _ => (Operation::Send, None),
        };
        Transfer {
            operation,
            size: size.unwrap_or(Transfer::ENDLESS),
            message: message.unwrap_or(size.map_or(ENDLESS_MESSAGE, |size| size.min(MAX_MESSAGE))),
            path_mtu: path_mtu.into(),
            retransmit: Retransmit::GoBackN,
            key: 0,
        }
    }

    /// The number of its QPs. A stream counts as one.
    pub fn queue_pairs(&self) -> usize {
        if let FlowKind::Roce { queue_pairs, .. } = self.kind { queue_pairs.into() } else { 1 }
    }

    /// How long it would take on links that took no time.
    pub fn least_wait(&self) -> Duration {
        match &self.timing {
            Timing::AtOnce => Duration::ZERO,
            Timing::Every(every) => {
                let message = self.transfer(self.size, 1).message;
                Duration(every.0.saturating_mul(self.size.unwrap_or(0) / message))
            }
            Timing::Job(job) => job.computing(),
        }
    }

    /// Whether a running flow can become `other` by a change of rate alone.
    pub fn differs_only_in_rate(&self, other: &Self) -> bool {
        *self == Self { rate: self.rate, ..other.clone() }
    }

    pub(crate) fn rate_for_each(&self, queue_pairs: u32) -> Option<Rate> {
        self.rate.map(|rate| Rate((rate.0 / u64::from(queue_pairs)).max(1)))
    }
}

impl FlowKind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Roce { operation: Operation::Write, .. } => "write",
            Self::Roce { operation: Operation::Send, .. } => "send",
            Self::Roce { operation: Operation::Read, .. } => "read",
            Self::Udp { .. } => "udp",
            Self::Replay(_) => "replay",
        }
    }
}

/// What a flow sends: RoCEv2 over reliable connections, plain UDP, or the frames of a capture.
#[derive(Clone, PartialEq)]
pub enum FlowKind {
    Roce { operation: Operation, message: Option<u64>, queue_pairs: u16 },
    Udp { frame_length: usize },
    Replay(Arc<[Captured]>),
}
