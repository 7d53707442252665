//! The simulator's hosts: their packets, their window and their congestion control.

use weir_pipeline::units::{Bytes, Duration};
use weir_pipeline::wire::telemetry;
use weir_sim::host::PATH_MTUS;

use super::config::Config;
use super::topology::{Network, exact_rate};
use crate::rows::exactly;

/// The bytes of a packet's headers, which are all that it takes on the line beside its payload.
const HEADERS: usize = 48;
/// What TIMELY adds to them, and HPCC for five hops.
const TIMESTAMP: usize = 8;
const TELEMETRY: usize = 42;
const HOPS: usize = 5;

pub(super) struct Hosts {
    pub(super) yaml: String,
    pub(super) payload: u64,
    /// The link's `overhead`.
    pub(super) overhead: usize,
    /// For the entry of the flows, each with a comma before it.
    pub(super) traffic_keys: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    None,
    Dcqcn,
    Hpcc,
    Timely,
    Dctcp,
}

pub(super) fn read(
    config: &Config,
    network: &Network,
    notes: &mut Vec<String>,
) -> Result<Hosts, String> {
    let payload = config.count("PACKET_PAYLOAD_SIZE", 1000)?;
    if !payload.try_into().is_ok_and(|payload| PATH_MTUS.contains(&payload)) {
        let (least, most) = (PATH_MTUS.start(), PATH_MTUS.end());
        return Err(
            config.error("PACKET_PAYLOAD_SIZE", format_args!("Weir's is {least} to {most}"))
        );
    }
    let mode = mode(config, notes)?;
    let mut yaml = format!("host:\n  path_mtu: {payload}\n  ack_every: 1\n");
    let (round_trip, window) = network.longest_round_trip(payload);
    let is_global = config.flag("GLOBAL_T", true)?;
    yaml += &algorithm(config, mode, is_global.then_some(round_trip))?;

    let (has_window, is_variable) = (config.flag("HAS_WIN", true)?, config.flag("VAR_WIN", false)?);
    let has_own = matches!(mode, Mode::Hpcc | Mode::Dctcp);
    if has_own && !(has_window && is_variable) {
        notes.push(
            "changed: HAS_WIN and VAR_WIN to 1, since this algorithm's window follows its rate"
                .into(),
        );
    } else if has_window
        && (!has_own || is_global && window < network.nic_speed().bytes_in(round_trip))
    {
        yaml += &format!(
            "  window: {}B\n  window_follows_rate: {is_variable}\n",
            window.max(Bytes(1)).0
        );
    }
    if has_window && !has_own && !is_global {
        notes.push(
            "changed: GLOBAL_T to 1, so every flow has the window of the longest path".into(),
        );
    }
    let mut traffic_keys = String::from(", op: send");
    if config.flag("L2_BACK_TO_ZERO", false)? {
        let chunk = config.count("L2_CHUNK_SIZE", 0)?;
        if chunk == 0 {
            return Err(config.error("L2_BACK_TO_ZERO", "it needs an L2_CHUNK_SIZE"));
        }
        yaml += "  retransmit: go_back_0\n";
        traffic_keys += &format!(", message: {chunk}B");
    }
    note_differences(config, mode, notes)?;
    let overhead = match mode {
        Mode::Timely => HEADERS + TIMESTAMP,
        Mode::Hpcc => HEADERS + TELEMETRY - telemetry::length(HOPS),
        _ => HEADERS,
    };
    Ok(Hosts { yaml, payload, overhead, traffic_keys })
}

fn mode(config: &Config, notes: &mut Vec<String>) -> Result<Mode, String> {
    Ok(match config.count("CC_MODE", 1)? {
        0 => Mode::None,
        1 => Mode::Dcqcn,
        3 => Mode::Hpcc,
        7 => Mode::Timely,
        8 => Mode::Dctcp,
        10 => {
            notes.push(
                "changed: CC_MODE 10 to 3, since Weir's HPCC has whole telemetry and no PINT"
                    .into(),
            );
            Mode::Hpcc
        }
        other => {
            let known = "1 (DCQCN), 3 (HPCC), 7 (TIMELY), 8 (DCTCP) and 0 (none)";
            return Err(config.error("CC_MODE", format_args!("Weir has {known}, and not {other}")));
        }
    })
}

/// Its name and its parameters. Those that are constants in the simulator are Weir's defaults.
fn algorithm(config: &Config, mode: Mode, round_trip: Option<Duration>) -> Result<String, String> {
    let rate = |key, default: Option<&str>| {
        Ok::<_, String>(config.rate(key)?.map(exact_rate).or(default.map(String::from)))
    };
    let micros = |key, default| {
        Ok::<_, String>(Some(exactly(
            config.time(key, "us")?.unwrap_or(Duration::from_micros(default)),
        )))
    };
    let text = |value: &dyn ToString| Some(value.to_string());
    let (gain, base) = (config.number("EWMA_GAIN", 1.0 / 16.0)?, round_trip.map(exactly));
    let (name, mut keys) = match mode {
        Mode::None => return Ok("  congestion_control: none\n".into()),
        Mode::Dcqcn => (
            "dcqcn",
            vec![
                ("preset", text(&"firmware")),
                ("notify_by_ack", text(&true)),
                ("initial_alpha", text(&1)),
                ("g", text(&gain)),
                ("alpha_period", micros("ALPHA_RESUME_INTERVAL", 55)?),
                ("decrease_period", micros("RATE_DECREASE_INTERVAL", 4)?),
                ("increase_period", micros("RP_TIMER", 1500)?),
                ("fast_recovery_steps", text(&config.count("FAST_RECOVERY_TIMES", 5)?)),
                ("clamp_target", text(&config.flag("CLAMP_TARGET_RATE", false)?)),
                ("additive_increase", rate("RATE_AI", None)?),
                ("hyper_increase", rate("RATE_HAI", None)?),
            ],
        ),
        Mode::Hpcc => (
            "hpcc",
            vec![
                ("utilisation", text(&config.number("U_TARGET", 0.95)?)),
                ("max_stage", text(&config.count("MI_THRESH", 5)?)),
                ("fast_react", text(&config.flag("FAST_REACT", true)?)),
                ("hops", text(&HOPS)),
                ("unit", text(&format!("{}B", config.count("INT_MULTI", 1)?.saturating_mul(128)))),
                ("base_round_trip", base),
                ("additive_increase", rate("RATE_AI", None)?),
            ],
        ),
        Mode::Timely => (
            "timely",
            vec![
                ("hyper_when_low", text(&true)),
                ("additive_increase", rate("RATE_AI", None)?),
                ("hyper_increase", rate("RATE_HAI", None)?),
            ],
        ),
        Mode::Dctcp => (
            "dctcp",
            vec![
                ("g", text(&gain)),
                ("base_round_trip", base),
                ("additive_increase", rate("DCTCP_RATE_AI", Some("1G"))?),
            ],
        ),
    };
    keys.push(("min_rate", rate("MIN_RATE", Some("100M"))?));
    let lines =
        keys.into_iter().filter_map(|(key, value)| Some(format!("    {key}: {}\n", value?)));
    Ok(format!("  congestion_control: {name}\n  {name}:\n{}", lines.collect::<String>()))
}

fn note_differences(config: &Config, mode: Mode, notes: &mut Vec<String>) -> Result<(), String> {
    let is_hpcc = mode == Mode::Hpcc;
    let changes = [
        (
            config.flag("ACK_HIGH_PRIO", false)?,
            "ACK_HIGH_PRIO to 0, so a paused host holds its ACKs too",
        ),
        (
            config.count("L2_ACK_INTERVAL", 0)? != 1,
            "L2_ACK_INTERVAL to 1, so every packet is acknowledged",
        ),
        (!config.flag("RATE_BOUND", true)?, "RATE_BOUND to 1, so senders keep to their rate"),
        (
            is_hpcc && config.flag("MULTI_RATE", true)?,
            "MULTI_RATE to 0, so HPCC has one rate for all hops",
        ),
        (
            is_hpcc && config.flag("SAMPLE_FEEDBACK", false)?,
            "SAMPLE_FEEDBACK to 0, so HPCC reads every hop",
        ),
    ];
    notes.extend(
        changes.into_iter().filter(|change| change.0).map(|(_, what)| format!("changed: {what}")),
    );
    Ok(())
}
