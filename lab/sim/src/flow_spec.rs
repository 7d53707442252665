//! A flow as a library's user describes it.

use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ip;

use crate::error::{Error, ensure};
use crate::flow::{DEFAULT_PARTITION, Flow, FlowKind, MAX_MESSAGE, ROCE_DSCP, Timing};
use crate::host::Transfer;
use crate::roce::Operation;
use crate::setup::Setup;
use crate::topology::{Layout, Role};

/// A reliable connection between two hosts. It is ECN-capable, has one QP and DSCP 26, and has no
/// end unless it is given a [`Self::size`].
#[derive(Clone, Debug)]
pub struct FlowSpec {
    ends: [String; 2],
    operation: Operation,
    size: Option<Bytes>,
    message: Option<Bytes>,
    rate: Option<Rate>,
    queue_pairs: u16,
    dscp: u8,
}

impl FlowSpec {
    /// The data goes `from` one host `to` the other, so it is `to` that asks for a READ.
    pub fn new(operation: Operation, from: &str, to: &str) -> Self {
        let ends = [from.into(), to.into()];
        Self {
            ends,
            operation,
            size: None,
            message: None,
            rate: None,
            queue_pairs: 1,
            dscp: ROCE_DSCP,
        }
    }

    /// RDMA WRITEs.
    pub fn write(from: &str, to: &str) -> Self {
        Self::new(Operation::Write, from, to)
    }

    /// The payload of the whole flow.
    pub fn size(self, size: Bytes) -> Self {
        Self { size: Some(size), ..self }
    }

    /// The payload of each message.
    pub fn message(self, size: Bytes) -> Self {
        Self { message: Some(size), ..self }
    }

    /// The most that it sends, headers included.
    pub fn rate(self, rate: Rate) -> Self {
        Self { rate: Some(rate), ..self }
    }

    /// Divides it among several QPs, each with its own ECMP path.
    pub fn queue_pairs(self, queue_pairs: u16) -> Self {
        Self { queue_pairs, ..self }
    }

    pub fn dscp(self, dscp: u8) -> Self {
        Self { dscp, ..self }
    }

    pub(crate) fn flow(
        &self,
        (layout, setup): (&Layout, &Setup),
        number: usize,
        start: Duration,
    ) -> Result<Flow, Error> {
        let (topology, [sender, receiver]) = (&layout.topology, &self.ends);
        let host = |name: &str| {
            let node = topology.node(name)?;
            ensure(topology.nodes[node].role == Role::Host, || format!("`{name}` is not a host"))
                .map(|()| node)
        };
        let (from, to) = (host(sender)?, host(receiver)?);
        ensure(from != to, || format!("`{sender}` cannot send to itself"))?;
        let ports = layout
            .ports_between([from, to], setup, number)
            .ok_or_else(|| Error(format!("there is no path from `{sender}` to `{receiver}`")))?;
        let is_within =
            |size: Option<Bytes>, most| size.is_none_or(|size| (1..=most).contains(&size.0));
        ensure(is_within(self.size, Transfer::ENDLESS - 1), || {
            "a flow's size is from 1B to 1EB".into()
        })?;
        ensure(is_within(self.message, MAX_MESSAGE), || "a message is 1B to 256MiB".into())?;
        ensure(self.rate != Some(Rate(0)), || "a rate must be above zero".into())?;
        ensure((1..=1024).contains(&self.queue_pairs), || "a flow has 1 to 1024 QPs".into())?;
        ensure(self.dscp <= 63, || "a DSCP is 0 to 63".into())?;
        let Self { operation, queue_pairs, .. } = *self;
        Ok(Flow {
            name: "".into(),
            from,
            to,
            ports,
            start,
            stop: None,
            size: self.size.map(|size| size.0),
            rate: self.rate,
            traffic_class: ip::traffic_class(self.dscp, true),
            is_v6: false,
            kind: FlowKind::Roce {
                operation,
                message: self.message.map(|size| size.0),
                queue_pairs,
            },
            partition: DEFAULT_PARTITION,
            timing: Timing::AtOnce,
        })
    }
}
