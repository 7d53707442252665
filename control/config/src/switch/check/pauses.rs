//! Pauses that end too soon, or last too long.

use weir_pipeline::settings::StormAction;
use weir_pipeline::units::{Duration, Rate};

use super::subject::{CheckedClass, CheckedPort, Drain, Subject};
use super::warning::round_down;
use super::{Concern, Warning, round_up};
use crate::switch::Clock;
use crate::switch::promise::pause_slack;
use crate::switch::thresholds::USUAL_DETECT;

pub(super) fn warnings(switch: &Subject) -> Vec<Warning> {
    switch
        .ports()
        .filter_map(pause_expires)
        .chain(switch.classes().filter_map(watchdog_trips))
        .collect()
}

fn pause_expires(port: CheckedPort) -> Option<Warning> {
    let (link, reaction) = (port.settings.link, port.delays.reaction);
    let left = pause_slack(link.line_speed, link.pause_quanta);
    // Nothing stalls on a lab's clock.
    if port.switch.clock == Clock::Lab || !port.has_pfc() || left >= reaction {
        return None;
    }
    let problem = format!(
        "a pause of {} quanta lasts {} at {}, and has {left} left when its refresh is due; in a \
         stall of `reaction` ({reaction}) the peer starts again, and repeated stalls overrun \
         headroom",
        link.pause_quanta,
        link.line_speed.quanta(link.pause_quanta),
        link.line_speed,
    );
    let longest = pause_slack(link.line_speed, u16::MAX);
    if longest >= reaction {
        let warning = port.warn(Concern::PauseExpires, problem, "send the longest pause");
        return Some(warning.setting(port.assign("pause_quanta", u16::MAX)));
    }
    let fastest = u128::from(link.line_speed.0) * u128::from(left.0) / u128::from(reaction.0);
    let fix = format!(
        "slow the {} to {}, or run Weir on a core that never stalls for {left} and lower \
         `reaction` to match",
        if port.has_link_speed() { "link itself" } else { "port" },
        Rate(round_down(fastest as u64).max(1)),
    );
    let warning = port.warn(Concern::PauseExpires, problem, fix);
    let shorter = Duration(round_down(left.0));
    let is_like_this = |other: CheckedPort| {
        let its = other.settings.link;
        other.file.reaction.is_none()
            && (its.line_speed, its.pause_quanta) == (link.line_speed, link.pause_quanta)
    };
    Some(warning.setting(if port.switch.ports().all(is_like_this) {
        format!("port_defaults.reaction={shorter}")
    } else {
        port.assign("reaction", shorter)
    }))
}

/// The neighbour's settings are unknown, so this switch's own watchdog stands for them.
fn watchdog_trips(class: CheckedClass) -> Option<Warning> {
    let own = class.settings.watchdog.filter(|watchdog| watchdog.action != StormAction::Alert);
    let drain = class.drain()?;
    // With no sign that the neighbour has a watchdog, only the plainest case is worth a warning.
    let drain = if own.is_some() { drain } else { Drain { senders: 1, ..drain } };
    let (time, detect) = (drain.time(), own.map_or(USUAL_DETECT, |watchdog| watchdog.detect));
    if time < detect {
        return None;
    }
    let sharing = match drain.senders {
        1 => String::new(),
        senders => format!(" that {senders} senders share"),
    };
    let problem = format!(
        "full headroom keeps the peer paused for {time}, while {} drain through a {} \
         port{sharing}; a neighbour's watchdog set {} {detect} would take that for a storm",
        drain.bytes,
        drain.speed,
        if own.is_some() { "like this switch's to" } else { "to the usual" },
    );
    let longer = Duration(round_up(time.0.saturating_mul(2)));
    let fix =
        format!("have the neighbour's watchdog wait {longer}, or lower `reaction` or `headroom`");
    let warning = class.warn(Concern::WatchdogTrips, problem, fix);
    Some(match (own, class.file.watchdog) {
        (None, _) => warning,
        (_, None) => warning.setting(format!("watchdog.detect={longer}")),
        _ => warning.setting(class.assign("watchdog.detect", longer)),
    })
}
