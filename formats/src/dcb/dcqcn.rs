//! DCQCN's parameters, for which Linux has no common interface. These are the files that NVIDIA's
//! mlx5 driver has in debugfs (`drivers/infiniband/hw/mlx5/cong.c`).

use weir_pipeline::units::{Duration, Rate};
use weir_sim::congestion::dcqcn::{Dcqcn, Variant};

use crate::export::{Host, Port, note_uncarried};
use crate::notes::{NoteKind, Notes};

/// Gains are fractions of this.
const ONE: f64 = 1024.0;
const MOST_MICROS: u64 = 131_071;
/// The class whose DSCP a lab's hosts give their CNPs.
const CNP_CLASS: &str = "cnp";

type Parameters = Vec<(&'static str, u64)>;

pub(super) fn commands(
    port: &Port,
    host: Option<&Host>,
    device: &str,
    notes: &mut Notes,
) -> Vec<String> {
    let dcqcn = host.and_then(Host::dcqcn);
    let mut parameters = Parameters::new();
    let settings = host.and_then(|host| host.settings.as_ref());
    if let Some(dscp) = settings.map(|host| host.cnp_dscp).or(port.settings.dscp_of(CNP_CLASS)) {
        let priority = port.by_dscp()[usize::from(dscp & 63)];
        parameters.extend([("np_cnp_dscp", dscp.into()), ("np_cnp_prio", priority.into())]);
    }
    match host.zip(dcqcn.as_deref()) {
        Some((host, dcqcn)) => parameters.extend(reaction(&host.name, dcqcn, notes)),
        None if host.is_some() => {
            notes.add(NoteKind::Assumed, "the host has no DCQCN, and the NIC's stays as it is");
        }
        None => notes.add(
            NoteKind::LeftOut,
            "DCQCN's rates and timers, which a switch does not have; export a lab to set them",
        ),
    }
    if let Some(host) = host {
        let carried = ["cnp_dscp", "dcqcn", "congestion_control"];
        note_uncarried(&host.written, &carried[..if dcqcn.is_some() { 3 } else { 1 }], notes);
    }
    if parameters.is_empty() {
        return Vec::new();
    }

    let mut lines = vec![
        "# DCQCN, on NVIDIA's ConnectX and BlueField NICs.".into(),
        format!("pci=$(readlink -f /sys/class/net/{device}/device)"),
        r#"cc="/sys/kernel/debug/mlx5/${pci##*/}/cc_params""#.into(),
        r#"[ -d "$cc" ] || { echo "The classes are set, and DCQCN is not: there is no $cc" >&2; exit 1; }"#
            .into(),
    ];
    lines.extend(parameters.iter().map(|(name, value)| format!(r#"echo {value} > "$cc/{name}""#)));
    lines
}

fn reaction(host: &str, dcqcn: &Dcqcn, notes: &mut Notes) -> Parameters {
    if dcqcn.variant == Variant::Paper {
        let message = "the paper's DCQCN to the firmware's, which acts otherwise on the same \
                       numbers; tune with `dcqcn.preset: firmware`";
        notes.add(NoteKind::Changed, message);
    }
    if dcqcn.byte_counter.is_some() {
        notes.add(NoteKind::LeftOut, "`dcqcn.byte_counter`");
    }
    let micros = |time: Duration| (time.as_secs_f64() * 1e6, "us");
    let megabits = |rate: Rate| (rate.0 as f64 / 1e6, "M");
    let mut fit = |key: &str, value, range| notes.fit(host, &format!("dcqcn.{key}"), value, range);
    let any = u32::MAX.into();
    vec![
        ("np_min_time_between_cnps", fit("cnp_interval", micros(dcqcn.cnp_interval), 0..=4095)),
        // The NIC counts the part of alpha that stays.
        ("rp_dce_tcp_g", ONE as u64 - fit("g", (dcqcn.g * ONE, "/1024"), 1..=1024)),
        ("rp_dce_tcp_rtt", fit("alpha_period", micros(dcqcn.alpha_period), 1..=MOST_MICROS)),
        (
            "rp_initial_alpha_value",
            fit("initial_alpha", (dcqcn.initial_alpha * ONE, "/1024"), 1..=1023),
        ),
        (
            "rp_rate_reduce_monitor_period",
            fit("decrease_period", micros(dcqcn.decrease_period), 1..=any),
        ),
        ("rp_time_reset", fit("increase_period", micros(dcqcn.increase_period), 1..=MOST_MICROS)),
        (
            "rp_threshold",
            fit("fast_recovery_steps", (dcqcn.fast_recovery_steps.into(), ""), 1..=31),
        ),
        ("rp_ai_rate", fit("additive_increase", megabits(dcqcn.additive_increase), 1..=any)),
        ("rp_hai_rate", fit("hyper_increase", megabits(dcqcn.hyper_increase), 1..=any)),
        ("rp_min_rate", fit("min_rate", megabits(dcqcn.min_rate), 1..=any)),
        ("rp_clamp_tgt_rate", dcqcn.clamp_target.into()),
    ]
}
