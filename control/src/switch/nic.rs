//! A NIC for ordinary programs, as the settings of a switch with two ports.
//!
//! One port faces the wire, is paced and obeys PFC. The other faces the kernel, which knows nothing
//! of PFC, so its classes are plain queues that drop when full.

use weir_pipeline::counters::{DropReason, Drops, Snapshot};
use weir_pipeline::units::{Bytes, PortId};
use weir_pipeline::wire::ethernet::Mac;

use super::SwitchConfig;
use crate::yaml::{Error, Node, Origin};

pub const WIRE: PortId = PortId(0);
pub const HOST: PortId = PortId(1);
pub const DEFAULT_QUEUE: Bytes = Bytes(1_000_000);

/// How many frames found the NIC's own queues full, and all its other drops.
pub fn losses(snapshot: &Snapshot) -> (u64, Drops) {
    use DropReason::{IngressLimit, NoChunk, RxNoChunk, RxRingFull};
    let (mut overflow, mut others) = (0, snapshot.ports[WIRE.index()].drops());
    for (reason, frames) in snapshot.ports[HOST.index()].drops().iter() {
        match reason {
            IngressLimit | NoChunk | RxRingFull | RxNoChunk => overflow += frames,
            _ => others.add(reason, frames),
        }
    }
    (overflow, others)
}

/// The NIC of a host with address `mac`. Of `layers`, only the profile and the classes count.
/// `wire` has the wire port's own settings, and `queue` is the room for each class.
pub fn config(layers: &[Node], wire: Node, mac: Mac, queue: Bytes) -> Result<SwitchConfig, Error> {
    SwitchConfig::from_layers(self::layers(layers, wire, mac, queue)?)
}

pub(crate) fn layers(
    layers: &[Node],
    wire: Node,
    mac: Mac,
    queue: Bytes,
) -> Result<Vec<Node>, Error> {
    let origin = Origin::nowhere("the NIC's settings");
    let only_classes = |layer: &Node| {
        let kept = layer.entries().filter(|(key, _)| matches!(key.as_str(), "profile" | "classes"));
        Node::map(kept.map(|(key, node)| (key.clone(), node.clone())), &layer.origin)
    };
    let mut layers: Vec<_> = layers.iter().map(only_classes).collect();
    layers.push(wire.under("ports.wire"));

    let classes = SwitchConfig::from_layers(layers.clone())?.file.classes;
    let for_each_class = |text: &str| {
        let settings = Node::from_text("the NIC's settings", text)?;
        Ok(Node::map(classes.keys().map(|name| (name.clone(), settings.clone())), &origin))
    };
    let Bytes(queue) = queue;
    layers.extend([
        Node::from_text(
            "the NIC's settings",
            &format!(
                "{{ports: {{host: {{speed: unlimited, lldp: off}}}}, static_macs: {{'{mac}': host}}, mac_table: {{size: 0}}, \
                 buffer: {{shared: {}, headroom_pool: off}}, queueing: voq}}",
                queue * (classes.len() as u64 + 2)
            ),
        )?,
        for_each_class("{ecn: off, egress_limit: off, watchdog: off, discard: drop, unknown_unicast: flood}")?.under("classes"),
        for_each_class(&format!("{{lossless: false, limit: {{static: {queue}}}}}"))?.under("ports.host.classes"),
    ]);
    Ok(layers)
}
