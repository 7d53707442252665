//! The `fct.txt` of the HPCC family of ns-3 simulators, for the scripts that read theirs.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use super::Results;
use crate::plan::{Lab, USUAL_PORT};

/// The flows between two hosts count up from this, in the order of their start.
const FIRST_SOURCE_PORT: u16 = 10_000;

impl Results {
    /// A line for each flow that finished, in the order of their ends.
    pub fn write_fct(&self, lab: &Lab, mut out: impl Write) -> io::Result<()> {
        let (flows, addresses) = (&lab.traffic.flows, addresses(lab));
        let mut order = Vec::from_iter(0..flows.len());
        order.sort_by_key(|&index| self.flows[index].books.start);
        let (mut next_ports, mut ports) = (HashMap::new(), vec![0; flows.len()]);
        for &index in &order {
            let next =
                next_ports.entry((flows[index].from, flows[index].to)).or_insert(FIRST_SOURCE_PORT);
            ports[index] = std::mem::replace(next, next.wrapping_add(1));
        }
        order.sort_by_key(|&index| self.flows[index].books.finished_at);
        for index in order {
            let (flow, result) = (&flows[index], &self.flows[index]);
            let Some(time) = result.completion_ns else { continue };
            writeln!(
                out,
                "{:08x} {:08x} {} {} {} {} {time} {}",
                addresses[&flow.from],
                addresses[&flow.to],
                ports[index],
                lab.traffic.ports.get(&index).unwrap_or(&USUAL_PORT),
                result.delivered_bytes,
                (lab.traffic.origin + result.books.start).as_nanos(),
                result.books.standalone_ns.max(1),
            )?;
        }
        out.flush()
    }
}

/// The simulator's address for each host: by the number that ends its name, or by its place unless
/// those tell all hosts apart.
fn addresses(lab: &Lab) -> HashMap<usize, u32> {
    let hosts = lab.topology().hosts();
    let number = |host| {
        let name: &str = lab.topology().name(host);
        name[name.trim_end_matches(|c: char| c.is_ascii_digit()).len()..].parse::<u16>().ok()
    };
    let numbers: HashSet<_> = hosts.clone().filter_map(number).collect();
    let are_apart = numbers.len() == hosts.clone().count();
    let address = |(place, host)| {
        let number = number(host).filter(|_| are_apart).map_or(place, u32::from);
        (host, 0x0b00_0001 | number << 8)
    };
    (0..).zip(hosts).map(address).collect()
}
