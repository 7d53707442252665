//! `weir nic`

use std::process::ExitCode;

use serde_json::json;
use weir_config::Failure;
use weir_config::switch::nic::losses;
use weir_config::yaml::{Node, Origin};
use weir_daemon::nic::{self, NicRequest};

use super::Outcome;
use super::run::serve;
use crate::arguments::Nic;
use crate::print;

const LEAST_QUEUE: u64 = 16_384;

pub(super) fn run(arguments: &Nic) -> Outcome {
    if arguments.queue.0 < LEAST_QUEUE {
        return Err(Failure::Input("the least --queue is 16KiB".into()));
    }
    let origin = Origin::nowhere("the command line");
    let mut layers: Vec<_> =
        arguments.profile.iter().map(|name| Node::scalar(name, &origin).under("profile")).collect();
    let mut port = Node::map(
        arguments
            .speed
            .map(|speed| ("speed".into(), Node::scalar(format!("{}bps", speed.0), &origin))),
        &origin,
    );
    for assignment in &arguments.serving.set {
        // Whatever is not about the classes is a setting of the wire's port.
        match Node::from_assignment(assignment)? {
            layer if layer.get("classes").or(layer.get("profile")).is_some() => layers.push(layer),
            layer => port.merge(layer),
        }
    }
    let Nic { wire, name, address, queue, serving, .. } = arguments;
    let request = NicRequest {
        wire,
        name,
        addresses: address,
        layers,
        port,
        queue: *queue,
        force: serving.force,
    };
    let snapshot = serve(|| nic::start(request), &[wire, name], serving, None)?;

    let (nic_overflow, wire_drops) = losses(&snapshot);
    if serving.json {
        print::json(&json!({
            "nic_overflow": nic_overflow,
            "wire_drops": wire_drops.total(),
            "buffer": snapshot.buffer,
            "ports": snapshot.ports,
        }));
    } else {
        let summary = super::tables::summary(&snapshot);
        print::line(format_args!(
            "\n{summary}\n{nic_overflow} of the drops overflowed the NIC's own queues, and never \
             reached the fabric"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
