//! The simulator's switch, of which config.txt sets only the buffer's size and the marking.

use std::collections::{BTreeMap, BTreeSet};

use weir_pipeline::units::{Bytes, Rate};

use super::config::Config;
use super::topology::{Network, exact_rate, loss_key};
use crate::tally::most_common;

/// For each port.
const RESERVED: u64 = 4096;
/// Its headroom is this many times what one direction of its cable holds.
const HEADROOM_CABLES: u64 = 3;

/// The key for links that have no error rate of their own.
pub(super) fn loss(config: &Config) -> Result<String, String> {
    loss_key(config.number("ERROR_RATE_PER_LINK", 0.0)?)
        .map_err(|message| config.error("ERROR_RATE_PER_LINK", message))
}

pub(super) fn yaml(config: &Config, network: &Network) -> Result<String, String> {
    let total = config.count("BUFFER_SIZE", 16)?.saturating_mul(1 << 20);
    let (mut shared, mut speeds) = (BTreeMap::new(), BTreeSet::new());
    for link in &network.links {
        for switch in link.ends.into_iter().filter(|node| network.switches.contains(node)) {
            let own = RESERVED + HEADROOM_CABLES * link.speed.bytes_in(link.delay).0;
            let left = shared.entry(switch).or_insert(total);
            *left = left.checked_sub(own).ok_or_else(|| {
                config.error(
                    "BUFFER_SIZE",
                    format_args!(
                        "the headroom of switch {switch} takes more than {}",
                        Bytes(total)
                    ),
                )
            })?;
            speeds.insert(link.speed);
        }
    }
    let usual = *most_common(shared.values()).unwrap_or(&total);
    let mut yaml = format!(
        "switch:
  profile: none
  queueing: output_fifo
  buffer: {{ shared: {usual}B, cell: 16B }}   # BUFFER_SIZE, less each port's reserve and headroom
  classes:
    roce: {{ priority: 3, match: {{ dscp: [26] }}, lossless: true, reserved: 4KiB, resume_offset: 3KiB }}
  by_speed:\n"
    );
    for speed in speeds {
        let (alpha, ecn) = (alpha(speed, network.nic_speed()), ecn(config, speed)?);
        let keys = format!("limit: {{ alpha: {alpha} }}{ecn}");
        yaml += &format!("    {}: {{ classes: {{ roce: {{ {keys} }} }} }}\n", exact_rate(speed));
    }
    shared.retain(|_, size| *size != usual);
    if !shared.is_empty() {
        yaml += "switches:\n";
    }
    for (switch, size) in shared {
        yaml += &format!("  s{switch}: {{ buffer: {{ shared: {size}B }} }}\n");
    }
    Ok(yaml)
}

/// An eighth, doubled for each doubling of the hosts' speed that it takes to reach this one.
fn alpha(speed: Rate, of_hosts: Rate) -> f64 {
    let doublings = (0..3).take_while(|halvings| speed.0 >> halvings > of_hosts.0).count();
    f64::from(1 << doublings) / 8.0
}

fn ecn(config: &Config, speed: Rate) -> Result<String, String> {
    if !config.flag("ENABLE_QCN", true)? {
        return Ok(String::new());
    }
    let (min, max) = (config.for_speed("KMIN_MAP", speed)?, config.for_speed("KMAX_MAP", speed)?);
    let probability = config.for_speed("PMAX_MAP", speed)?;
    if min > max {
        return Err(config.error("KMIN_MAP", format_args!("at {speed} it is above KMAX_MAP")));
    }
    if probability > 1.0 {
        return Err(config.error("PMAX_MAP", "a probability is from 0 to 1"));
    }
    Ok(format!(", ecn: {{ min: {min}KB, max: {max}KB, probability: {probability:?} }}"))
}
