//! A NIC for ordinary programs, as the settings of a switch with two ports.
//!
//! One port faces the wire, is paced and obeys PFC. The other faces the kernel, which knows nothing
//! of PFC, so its classes are plain queues. A gate in the kernel keeps the lossless ones from
//! filling.

use weir_pipeline::counters::{DropReason, Drops, Snapshot};
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Bytes, PortId, Priorities};
use weir_pipeline::wire::ethernet::Mac;

use super::SwitchConfig;
use crate::findings::{self, Finding};
use crate::yaml::{Error, Node, Origin};

pub const WIRE: PortId = PortId(0);
pub const HOST: PortId = PortId(1);
pub const DEFAULT_QUEUE: Bytes = Bytes(1_000_000);

/// How a queue or a ring that faces the kernel counts a frame for which it has no room.
const NO_ROOM: [DropReason; 4] =
    [DropReason::IngressLimit, DropReason::NoChunk, DropReason::RxRingFull, DropReason::RxNoChunk];

/// The priorities in which a program is made to wait, rather than lose frames.
pub fn lossless(settings: &Settings) -> Priorities {
    settings.ports[WIRE.index()].classes.select(|class| class.lossless)
}

/// Counts what overflowed in a lossless class as `nic_overflow`.
pub fn name_overflow(snapshot: &mut Snapshot) {
    let wire = snapshot.ports[WIRE.index()].classes.iter();
    let lossless: Priorities =
        wire.filter(|class| class.lossless).map(|class| class.priority).collect();
    for class in &mut snapshot.ports[HOST.index()].classes {
        if lossless.contains(class.priority) {
            let drops = &mut class.drops_by_reason;
            let frames = NO_ROOM.into_iter().map(|reason| drops.take(reason)).sum();
            drops.add(DropReason::NicOverflow, frames);
        }
    }
}

/// How many frames found the NIC's own queues full, and all its drops except lossy overflow.
pub fn losses(snapshot: &Snapshot) -> (u64, Drops) {
    let mut drops = snapshot.ports[HOST.index()].drops();
    let lossy: u64 = NO_ROOM.into_iter().map(|reason| drops.take(reason)).sum();
    let overflow = lossy + drops.get(DropReason::NicOverflow);
    drops.merge(&snapshot.ports[WIRE.index()].drops());
    (overflow, drops)
}

/// A switch's findings, but for what is meant on the side that faces the kernel.
pub fn findings(settings: &Settings, snapshot: &Snapshot) -> Vec<Finding> {
    let mut found = findings::find(settings, snapshot);
    found.retain_mut(|finding| {
        let faces_kernel = finding.port == settings.ports[HOST.index()].name;
        if faces_kernel && finding.message.contains(DropReason::IngressLimit.name()) {
            finding.fix = "the host sent more in a lossy class than the link took, which counts \
                as `nic_overflow`; slow it, raise the NIC's `queue`, or make the class lossless"
                .into();
        }
        !(faces_kernel && matches!(finding.kind, "roce_in_lossy_class" | "peer_too_fast"))
    });
    found
}

/// The NIC of a host with address `mac`. Of `layers`, only the profile and the classes count.
/// `wire` has the wire port's own settings, and `queue` is the room for each class.
pub fn config(layers: &[Node], wire: Node, mac: Mac, queue: Bytes) -> Result<SwitchConfig, Error> {
    SwitchConfig::from_layers(self::layers(layers, wire, mac, queue)?)
}

pub fn layers(layers: &[Node], wire: Node, mac: Mac, queue: Bytes) -> Result<Vec<Node>, Error> {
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
    let switch = format!(
        "{{ports: {{host: {{speed: unlimited, lldp: off}}}}, static_macs: {{'{mac}': host}}, \
         mac_table: {{size: 0}}, buffer: {{shared: {}, headroom_pool: off}}, queueing: voq}}",
        queue * (classes.len() as u64 + 2)
    );
    let plain_queue =
        "{ecn: off, egress_limit: off, watchdog: off, discard: drop, unknown_unicast: flood}";
    let facing_kernel = format!("{{lossless: false, limit: {{static: {queue}}}}}");
    layers.extend([
        Node::from_text("the NIC's settings", &switch)?,
        for_each_class(plain_queue)?.under("classes"),
        for_each_class(&facing_kernel)?.under("ports.host.classes"),
    ]);
    Ok(layers)
}
