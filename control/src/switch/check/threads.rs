//! What is unwise in how the dataplane is scheduled.

use super::{Concern, Warning};
use crate::switch::DataplaneFile;

pub(super) fn warning(dataplane: &DataplaneFile) -> Option<Warning> {
    let problem = "a real-time thread that never sleeps is stopped by the kernel for about 50ms of \
                   each second if other work waits, and lossless frames can be lost meanwhile";
    let fix = "use either busy polling or real-time priority, unless the cores run nothing else \
               and `kernel.sched_rt_runtime_us` is -1";
    (dataplane.busy_poll && dataplane.realtime_priority().is_some()).then(|| {
        Warning::new(Concern::RealtimeSpins, problem, fix)
            .setting("dataplane.realtime_priority=off".into())
    })
}
