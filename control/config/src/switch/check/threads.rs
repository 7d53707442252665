//! What is unwise in how the dataplane is scheduled.

use super::subject::Subject;
use super::{Concern, Warning};
use crate::switch::Clock;

pub(super) fn warnings(switch: &Subject) -> Vec<Warning> {
    let dataplane = switch.config.dataplane();
    if switch.clock == Clock::Lab || !dataplane.busy_poll || dataplane.realtime_priority().is_none()
    {
        return Vec::new();
    }
    let problem = "a real-time thread that never sleeps is stopped by the kernel for about 50ms of \
                   each second if other work waits, and lossless frames can be lost meanwhile";
    let fix = "use either busy polling or real-time priority, unless the cores run nothing else \
               and `kernel.sched_rt_runtime_us` is -1";
    let warning = Warning::new(Concern::RealtimeSpins, problem, fix);
    vec![warning.setting("dataplane.realtime_priority=off".into())]
}
