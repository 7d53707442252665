//! The pools and their limits, which hold for all ports.

use weir_pipeline::settings::{ClassSettings, Limit};

use super::Commands;
use crate::export::{Port, Switch};
use crate::notes::{NoteKind, Notes};
use crate::tally::most_common;

const ADVANCED: &str = "qos advance-buffer-config default-global";

pub(super) fn commands(switch: &Switch, notes: &mut Notes) -> Commands {
    let classes = switch.ports.iter().flat_map(Port::classes);
    let mut commands = Commands::new();
    if classes.clone().any(|(_, class)| class.lossless) {
        notes.add(
            NoteKind::Assumed,
            "half of the buffer is for lossless classes, and half for lossy",
        );
        for pool in ["default-lossy", "default-lossless"] {
            commands.push(format!("qos traffic-pool {pool} memory-percent 50"));
        }
    }
    for (is_lossless, region) in
        [(true, "ingress-lossless-buffer"), (false, "ingress-lossy-buffer priority-group bulk")]
    {
        let users = classes.clone().filter(|(_, class)| class.lossless == is_lossless);
        let alpha = alpha("limit", users.map(|(_, class)| (class, class.limit)), notes);
        commands.extend(alpha.map(|alpha| format!("{ADVANCED} {region} shared-alpha {alpha}")));
    }
    for queue in 0..8 {
        let users =
            classes.clone().filter(|(priority, class)| *priority == queue && !class.lossless);
        let limits = users.filter_map(|(_, class)| Some((class, class.egress_limit?)));
        if let Some(alpha) = alpha("egress_limit", limits, notes) {
            let region = format!("egress-lossy-buffer traffic-class {queue}");
            commands.push(format!("{ADVANCED} {region} shared-alpha {alpha}"));
        }
    }
    commands
}

/// The one alpha for a region that all these classes use.
fn alpha<'a>(
    key: &str,
    limits: impl Iterator<Item = (&'a ClassSettings, Limit)>,
    notes: &mut Notes,
) -> Option<String> {
    let mut alphas = Vec::new();
    for (class, limit) in limits {
        match limit {
            Limit::Dynamic(alpha) => alphas.push((&class.name, alpha.get())),
            Limit::Static(_) => {
                let message = format!("a static `{key}`: the pools are dynamic");
                notes.about(&class.name, NoteKind::LeftOut, message);
            }
        }
    }
    let nearest = |&(_, alpha): &(_, f64)| (alpha.log2().round() as i32).clamp(-7, 6);
    let chosen = most_common(alphas.iter().map(nearest))?;
    for entry @ (class, alpha) in &alphas {
        if nearest(entry) == chosen {
            notes.fit_alpha(class, key, *alpha, -7..=6);
            continue;
        }
        let message = format!("`{key}` to alpha {}, which its pool has", 2_f64.powi(chosen));
        notes.about(class, NoteKind::Changed, message);
    }
    Some(format!("alpha_{}{}", if chosen < 0 { "1_" } else { "" }, 1 << chosen.abs()))
}
