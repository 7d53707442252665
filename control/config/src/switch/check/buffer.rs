//! Thresholds that come in the wrong order, or never.

use weir_pipeline::settings::{ClassSettings, Limit};
use weir_pipeline::units::{Bytes, Priorities, Priority};

use super::fill::Fill;
use super::subject::{CheckedClass, Subject};
use super::warning::round_down;
use super::{Concern, Warning, round_up};

const DYNAMIC_LIMIT: &str = "{alpha: 1/8}";

pub(super) fn warnings(switch: &Subject) -> Vec<Warning> {
    let claims = Priorities::ALL.map(|priority| static_claim(switch, priority).0);
    let claimed = Bytes(claims.sum());
    let by_class = switch.classes().flat_map(|class| {
        [
            pfc_before_ecn(class),
            ecn_unreachable(class),
            static_limit(class, claimed),
            egress_limit_unreachable(class),
        ]
    });
    by_class.chain([memory_short(switch)]).flatten().collect()
}

/// ECN counts the frames' own bytes, and limits count whole cells.
fn in_full_frames(class: CheckedClass, cells: Bytes) -> Bytes {
    let frame = class.port.settings.max_frame();
    Bytes(cells.0 / class.port.switch.in_whole_cells(frame).0 * frame.0)
}

/// Moves the marking curve well under `depth`.
fn mark_below(class: CheckedClass, depth: Bytes, warning: Warning) -> Warning {
    let [min, max] = [10, 2].map(|part| Bytes(round_down(depth.0 / part)));
    warning.setting(class.assign("ecn.min", min)).setting(class.assign("ecn.max", max))
}

fn pfc_before_ecn(class: CheckedClass) -> Option<Warning> {
    let min = class.settings.ecn?.min;
    let senders = class.elsewhere().filter(|sender| sender.uses_pfc());
    let xoff = senders.map(|sender| class.port.switch.fill([sender]).full(sender)).min()?;
    let depth = in_full_frames(class, xoff);
    (min > depth).then(|| {
        let problem = format!(
            "marking starts at a queue of {min}, but a lone sender is paused at {xoff} of cells, \
             which is {depth} of full frames; PFC fires before ECN can slow it"
        );
        let fix = "mark earlier, or raise the class's `limit`";
        mark_below(class, depth, class.warn(Concern::PfcBeforeEcn, problem, fix))
    })
}

/// The most that all the other ports can queue for this one before their own limits stop them.
fn most_offered(class: CheckedClass) -> Bytes {
    let fill = class.port.switch.fill(class.elsewhere());
    Bytes(class.elsewhere().map(|sender| fill.full(sender).0).sum())
}

fn has_only_lossy_senders(class: CheckedClass) -> bool {
    class.elsewhere().next().is_some() && class.elsewhere().all(|sender| !sender.lossless)
}

fn ecn_unreachable(class: CheckedClass) -> Option<Warning> {
    let min = class.settings.ecn.filter(|_| has_only_lossy_senders(class))?.min;
    let buffer = class.port.switch.settings.buffer;
    let capped = class.settings.egress_limit.map(|limit| Fill::new(buffer, [limit]).shared(limit));
    let depth = most_offered(class).min(capped.unwrap_or(Bytes(u64::MAX)));
    (min > depth).then(|| {
        let problem = format!(
            "marking starts at a queue of {min}, but the class's limits drop frames at {depth}, so \
             nothing is ever marked"
        );
        let fix = "mark earlier, or raise the limits";
        mark_below(class, depth, class.warn(Concern::EcnUnreachable, problem, fix))
    })
}

/// How much of the shared buffer the class can take whatever is free: its static limits' sum.
fn static_claim(switch: &Subject, priority: Priority) -> Bytes {
    let classes = switch.settings.ports.iter().map(|port| &port.classes[priority]);
    let size = |limit| match limit {
        Limit::Static(size) => size.0.min(switch.settings.buffer.shared.0),
        Limit::Dynamic(_) => 0,
    };
    let by_egress =
        |class: &ClassSettings| class.egress_limit.filter(|_| !class.lossless).map(size);
    let ingress: u64 = classes.clone().map(|class| size(class.limit)).sum();
    Bytes(ingress.min(classes.map(by_egress).sum::<Option<u64>>().unwrap_or(u64::MAX)))
}

fn static_limit(class: CheckedClass, claimed: Bytes) -> Option<Warning> {
    let Limit::Static(limit) = class.settings.limit else { return None };
    let switch = class.port.switch;
    let shared = switch.settings.buffer.shared;
    if claimed <= shared && limit <= shared || static_claim(switch, class.priority) == Bytes(0) {
        return None;
    }
    let outcome = "every class is then down to its reserved space, and pauses or drops";
    let (concern, problem) = if limit <= shared {
        let problem = format!(
            "with this limit of {limit}, the ports' static limits add up to {claimed}, so the \
             shared buffer of {shared} can fill first; {outcome}"
        );
        (Concern::PoolFillsFirst, problem)
    } else if claimed >= shared {
        let problem = format!(
            "the limit of {limit} cannot be reached, since the shared buffer of {shared} fills \
             first; {outcome}"
        );
        (Concern::LimitUnreachable, problem)
    } else {
        // Egress limits hold the class, as they are meant to.
        return None;
    };
    let fix = "use a limit that shrinks as the buffer fills, or enlarge `buffer.shared`";
    Some(class.warn(concern, problem, fix).setting(class.assign("limit", DYNAMIC_LIMIT)))
}

fn egress_limit_unreachable(class: CheckedClass) -> Option<Warning> {
    let limit = class.settings.egress_limit?;
    if class.everywhere().all(|settings| settings.lossless) {
        let problem = "`egress_limit` does nothing in a lossless class, which only `limit` holds";
        let warning = class.warn(Concern::LimitUnreachable, problem, "remove it");
        return Some(warning.setting(class.assign("egress_limit", "off")));
    }
    let Limit::Static(limit) = limit else { return None };
    let offered = most_offered(class);
    (has_only_lossy_senders(class) && limit > offered).then(|| {
        let problem = format!(
            "the egress limit of {limit} cannot be reached: the other ports' own limits drop \
             frames at {offered} in all"
        );
        let lower = format!("{{static: {}}}", Bytes(round_down(offered.0 / 2)));
        class
            .warn(Concern::LimitUnreachable, problem, "lower it, or raise the class's `limit`")
            .setting(class.assign("egress_limit", lower))
    })
}

fn memory_short(switch: &Subject) -> Option<Warning> {
    let buffer = &switch.settings.buffer;
    let cells = buffer.cells(buffer.shared);
    let missing = cells.checked_sub(buffer.shared_chunks).filter(|&missing| missing > 0)?;
    let problem = format!(
        "`buffer.memory` leaves {} chunks for the shared buffer's {cells} cells, and lossy classes \
         may hold {}; short frames run out of chunks, and pause or drop, before the buffer is full",
        buffer.shared_chunks, buffer.lossy_chunks
    );
    let enough = switch.memory.bytes().0.saturating_add(missing * switch.memory.cost_per_chunk());
    let warning =
        Warning::new(Concern::MemoryShort, problem, "allow more memory, or lower `buffer.shared`");
    Some(warning.setting(format!("buffer.memory={}", Bytes(round_up(enough)))))
}
