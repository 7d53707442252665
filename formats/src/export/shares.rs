//! DWRR weights as the whole percentages of IEEE 802.1Qaz.

use std::collections::BTreeMap;

use weir_pipeline::settings::Service;

use super::Port;
use crate::notes::{NoteKind, Notes, list};

/// The share of each weighted class, by priority. They add up to 100, and none is 0.
pub(crate) fn percentages(port: &Port, notes: &mut Notes) -> BTreeMap<u16, u32> {
    let weighted = port.classes().filter_map(|(priority, class)| match class.service {
        Service::Weight(weight) => Some((priority, weight)),
        Service::Strict => None,
    });
    let (priorities, weights): (Vec<_>, Vec<_>) = weighted.unzip();
    let (shares, total) = (apportion(&weights), weights.iter().sum::<u32>());
    if shares.iter().zip(&weights).any(|(share, weight)| share * total != weight * 100) {
        let message =
            format!("the weights {} to the percentages {}", list(&weights), list(&shares));
        notes.add(NoteKind::Changed, message);
    }
    priorities.into_iter().zip(shares).collect()
}

/// Gives each 1, and then each further point to the one that is furthest short of its due.
fn apportion(weights: &[u32]) -> Vec<u32> {
    let total = i64::from(weights.iter().sum::<u32>());
    let mut shares = vec![1; weights.len()];
    for _ in weights.len()..100 {
        let shortfall = |&at: &usize| i64::from(weights[at]) * 100 - i64::from(shares[at]) * total;
        let Some(at) = (0..weights.len()).max_by_key(shortfall) else { break };
        shares[at] += 1;
    }
    shares
}

#[test]
fn shares_add_up_and_starve_nobody() {
    assert_eq!(apportion(&[30, 10]), [75, 25]);
    assert_eq!(apportion(&[1, 1, 1]), [33, 33, 34]);
    assert_eq!(apportion(&[10_000, 1, 1]), [98, 1, 1]);
    assert!(apportion(&[]).is_empty());
}
