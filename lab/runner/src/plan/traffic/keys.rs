//! Which keys go together in an entry under `traffic`, and what they may be.

use weir_config::yaml::Error;
use weir_pipeline::units::{Bytes, Duration};
use weir_sim::flow::MAX_MESSAGE;

use super::Entry;
use crate::file::{OperationName, TrafficFile};

/// The keys that each kind of entry takes, besides `from` and `start`.
const COMMAND_KEYS: &str = "run background";
const REPLAY_KEYS: &str = "pcap to pattern rate stop after";
const UDP_KEYS: &str = "op to pattern size rate frame class dscp ecn ip stop after";
const ROCE_KEYS: &str =
    "op to pattern size message every qps rate class dscp partition ecn ip stop after";
const JOB_KEYS: &str = "collective size iterations compute stragglers stride shuffle qps rate class dscp partition ecn ip after";
const POISSON_KEYS: &str =
    "op to load sizes unit message qps rate class dscp partition ecn ip stop after";
const TABLE_KEYS: &str =
    "flows columns origin unit op message qps rate class dscp partition ecn ip after";

impl Entry<'_> {
    pub(super) fn check(&self) -> Result<(), Error> {
        let keys = self.keys;
        let (what, allowed) = match keys {
            TrafficFile { run: Some(_), .. } => ("a command", COMMAND_KEYS),
            TrafficFile { flows: Some(_), .. } => ("a table of flows", TABLE_KEYS),
            TrafficFile { collective: Some(_), .. } => ("a collective", JOB_KEYS),
            TrafficFile { pcap: Some(_), .. } => ("a replay", REPLAY_KEYS),
            TrafficFile { op: Some(OperationName::Udp), .. } => ("UDP", UDP_KEYS),
            _ if keys.load.is_some() || keys.sizes.is_some() => ("Poisson arrivals", POISSON_KEYS),
            _ => ("RoCE flows", ROCE_KEYS),
        };
        let fail = |key: &str, message: &str| Err(self.node.error(&[key], message));
        weir_config::switch::check_name(&self.name)
            .map_err(|message| self.node.error(&[], message))?;
        let is_allowed = |key: &str| {
            ["from", "start"].into_iter().chain(allowed.split(' ')).any(|known| known == key)
        };
        if let Some((key, _)) = self.node.entries().find(|(key, _)| !is_allowed(key)) {
            return fail(key, &format!("this has no meaning for {what}"));
        }
        let has_sizes = keys.size.is_some() || keys.flows.is_some();
        let has_end = keys.stop.is_some() || self.duration.is_some();
        let faults = [
            (keys.run.is_some() && keys.from.is_none(), "from", "name the host to run it on"),
            (
                keys.size.is_some_and(|size| size.0 == Bytes(0)),
                "size",
                if keys.collective.is_some() {
                    "the least is 1B"
                } else {
                    "the least is 1B; without `size` a flow has no end"
                },
            ),
            (
                keys.message.is_some_and(|size| !(1..=MAX_MESSAGE).contains(&size.0.0)),
                "message",
                "a message is 1B to 256MiB",
            ),
            (matches!(keys.qps, Some(0 | 1025..)), "qps", "a flow has 1 to 1024 QPs"),
            (
                keys.collective.is_some() && keys.size.is_none(),
                "collective",
                "give it a `size`: each rank's buffer",
            ),
            (
                keys.flows.is_some() && keys.from.is_some(),
                "from",
                "each row of `flows` has its own",
            ),
            (
                keys.flows.is_some() && keys.op == Some(OperationName::Udp),
                "op",
                "a table has only RoCE flows",
            ),
            (
                keys.unit.is_some_and(|size| !(1..=1 << 20).contains(&size.0.0)),
                "unit",
                "it is 1B to 1MiB",
            ),
            (
                !keys.after.is_empty() && keys.stop.is_some() && keys.load.is_none(),
                "stop",
                "what waits for others has no time to stop at; give it a `size`",
            ),
            (keys.iterations == Some(0), "iterations", "the least is 1"),
            (
                keys.every.is_some()
                    && (keys.op != Some(OperationName::Read) || keys.message.is_none()),
                "every",
                "this needs `op: read` and a `message`",
            ),
            (
                keys.every.is_some_and(|interval| interval.0 < Duration::from_nanos(10)),
                "every",
                "the least is 10ns",
            ),
            (
                matches!(keys.partition, Some(0 | 0x8000..)),
                "partition",
                "a P_Key is 1 to 0x7fff, without its membership bit",
            ),
            (keys.dscp > Some(63), "dscp", "a DSCP is 0 to 63"),
            (keys.dscp.is_some() && keys.class.is_some(), "dscp", "write either `dscp` or `class`"),
            (
                keys.stop.is_some_and(|stop| stop.0 <= keys.start.0),
                "stop",
                "it must be after `start`",
            ),
            (keys.load.is_some() != keys.sizes.is_some(), "load", "`load` and `sizes` go together"),
            (
                !has_sizes && keys.run.is_none() && keys.pcap.is_none() && !has_end,
                "size",
                "this never ends; give it a `size` or a `stop`, or the lab a `duration`",
            ),
        ];
        faults
            .into_iter()
            .find(|fault| fault.0)
            .map_or(Ok(()), |(_, key, message)| fail(key, message))
    }
}
