//! Ways in which a lossless class can lose frames.

use weir_pipeline::units::{Bytes, Duration};

use super::subject::{CheckedClass, CheckedPort, Subject};
use super::{Concern, Warning, round_up};
use crate::switch::port::ObeyPfc;

pub(super) fn warnings(switch: &Subject) -> Vec<Warning> {
    let by_class =
        switch.classes().flat_map(|class| [headroom_short(class), partly_lossless(class)]);
    let ports = switch.ports().filter(|port| port.has_pfc());
    let by_port = ports.flat_map(|port| {
        [unpaced(port), pfc_ignored(port), mtu_mismatch(port), frame_memory_short(port)]
    });
    by_class.chain(by_port).chain([headroom_pool_short(switch)]).flatten().collect()
}

fn headroom_short(class: CheckedClass) -> Option<Warning> {
    let CheckedPort { switch, delays, .. } = class.port;
    let (headroom, needed) = (class.settings.headroom, class.needed_headroom());
    if !class.settings.uses_pfc() || switch.in_whole_cells(headroom) >= needed {
        return None;
    }
    let cell = switch.settings.buffer.cell;
    let for_full_frames = delays.packing(delays.max_frame, cell).buffer();
    let outcome = if switch.in_whole_cells(headroom) >= for_full_frames {
        "so full frames fit, and only a run of small ones would not"
    } else {
        "and the excess is dropped"
    };
    let problem = format!(
        "headroom is {headroom}, but {} can arrive after XOFF at {} with {} of cable and {} of \
         reaction; that takes {for_full_frames} in full frames and {needed} in {} frames, \
         {outcome}",
        delays.line_bytes(),
        delays.speed,
        delays.cable,
        delays.reaction,
        delays.worst_packing(cell).length,
    );
    let warning = class.warn(Concern::HeadroomShort, problem, "let Weir size the headroom");
    Some(warning.setting(class.assign("headroom", "auto")))
}

fn frame_memory_short(port: CheckedPort) -> Option<Warning> {
    let (delays, covered) = (port.delays, Duration(port.promise()?.roce_stall_ps));
    // Too few bytes of headroom have a warning of their own.
    if covered >= delays.reaction || port.classes().any(|class| headroom_short(class).is_some()) {
        return None;
    }
    let rate = round_up(delays.roce_frame_rate().into());
    let problem = format!(
        "at {} the peer can send {rate} RoCE frames a second, and the port's chunks hold {covered} \
         of that, not its `reaction` of {}; a longer stall loses frames",
        delays.speed, delays.reaction
    );
    let warn = |fix| port.warn(Concern::FrameMemoryShort, problem, fix);
    Some(match port.queues() {
        1 => warn(
            "give it chunks for that rate, which may take more `buffer.memory`, or lower \
             `reaction`",
        )
        .setting(port.assign("max_frame_rate", rate.min(u32::MAX.into()))),
        _ => warn("its RX queues share them; raise `buffer.memory`, or give it fewer queues"),
    })
}

fn headroom_pool_short(switch: &Subject) -> Option<Warning> {
    let pool = switch.settings.buffer.headroom_pool?;
    let lossless = switch.classes().filter(|class| class.settings.uses_pfc());
    let needs = lossless
        .map(|class| switch.in_whole_cells(class.settings.headroom).min(class.needed_headroom()).0);
    let (count, total) = (needs.clone().count(), Bytes(needs.fold(0, u64::saturating_add)));
    (switch.in_whole_cells(pool) < total).then(|| {
        let problem = format!(
            "the headroom pool is {pool}, and the ports' {count} lossless classes can need {total} \
             together; frames are dropped if too many pause at once"
        );
        Warning::new(Concern::HeadroomPoolShort, problem, "enlarge the pool, or turn it `off`")
            .setting(format!("buffer.headroom_pool={}", Bytes(round_up(total.0))))
    })
}

fn partly_lossless(class: CheckedClass) -> Option<Warning> {
    (!class.settings.lossless && class.elsewhere().any(|other| other.lossless)).then(|| {
        let problem = format!(
            "the class is lossless on other ports and lossy here, so what arrives here is dropped \
             at {}, with no pause",
            class.port.switch.fill([class.settings]).full(class.settings)
        );
        class
            .warn(Concern::PartlyLossless, problem, "make it lossless on every port")
            .setting(class.assign("lossless", true))
    })
}

fn unpaced(port: CheckedPort) -> Option<Warning> {
    let is_sized_for_it =
        port.classes().any(|class| class.settings.lossless && class.file.headroom.0.is_none());
    let speed = port.settings.link.speed;
    (!port.settings.link.paced && !port.has_link_speed() && is_sized_for_it).then(|| {
        let problem = format!(
            "the speed is `unlimited`, so headroom is sized for {speed}, and a faster peer can \
             overrun it"
        );
        port.warn(
            Concern::UnpacedLossless,
            problem,
            "give the port the speed that its peer keeps to",
        )
        .setting(port.assign("speed", speed))
    })
}

fn pfc_ignored(port: CheckedPort) -> Option<Warning> {
    matches!(port.file.obey_pfc, ObeyPfc::None).then(|| {
        let problem =
            "`obey_pfc` is `none`, so a peer that pauses a lossless class is overrun and drops it";
        port.warn(Concern::PfcIgnored, problem, "obey pauses for the lossless classes")
            .setting(port.assign("obey_pfc", "lossless"))
    })
}

fn mtu_mismatch(port: CheckedPort) -> Option<Warning> {
    // An MTU that is not written may be only an assumption.
    let mtu = port.file.mtu?;
    let largest = port.others().map(|other| other.mtu).max().filter(|&largest| largest > mtu)?;
    let problem = format!(
        "the MTU is {mtu} and another port's is {largest}; longer frames for this port are \
         dropped, lossless or not"
    );
    let warning =
        port.warn(Concern::MtuMismatch, problem, "use one MTU, or keep the hosts to the smaller");
    Some(warning.setting(port.assign("mtu", largest)))
}
