//! How long a scheduled fabric's switches wait for a cell, which only the whole lab can tell.

use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_sim::setup::{NodeSettings, Setup};

use super::setup::shared;

const LONGEST: Duration = Duration::from_millis(1_000_000);

/// A switch sees only its own links. In a lab, a cell is waited for while all that every port may
/// have granted crosses the slowest link. `setup` has only its switches so far.
pub(super) fn lengthen_cell_timeouts(
    setup: &mut Setup,
    is_derived: &[bool],
    before: Option<&Setup>,
) {
    let (mut granted, mut slowest) = (Bytes(0), Rate(u64::MAX));
    for switch in setup.switches() {
        let Some(scheduled) = switch.scheduled else { continue };
        for port in &switch.ports {
            if port.is_fabric_link {
                slowest = slowest.min(port.link.speed);
            } else {
                granted += scheduled.window(&port.link);
            }
        }
    }
    // Doubled, since headers can be half of a small cell.
    let needed = slowest.time_for(granted + granted).min(LONGEST);
    for (index, node) in setup.nodes.iter_mut().enumerate() {
        if let NodeSettings::Switch(switch) = &**node
            && let Some(mut scheduled) = switch.scheduled
            && is_derived[index]
            && scheduled.timeout < needed
        {
            scheduled.timeout = needed;
            let mut longer = switch.clone();
            longer.scheduled = Some(scheduled);
            *node = shared(NodeSettings::Switch(longer), before.map(|old| &old.nodes[index]));
        }
    }
}
