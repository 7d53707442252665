//! What must hold on any valid lab that has no injected loss. `PROPTEST_CASES` says how many to try,
//! and `WEIR_SEED` names one.

#[expect(dead_code, reason = "these labs have no expectations")]
mod support;

use std::ops::ControlFlow;

use fastrand::Rng;
use weir_config::yaml::Node;
use weir_runner::results::Results;
use weir_runner::{Lab, Request, Threads};

const GIGABITS: [u64; 9] = [1, 10, 25, 40, 50, 100, 200, 400, 800];
/// A rough bound for each traffic entry, which keeps a run short.
const MOST_PACKETS: u64 = 3000;

struct Generator {
    random: Rng,
    hosts: u64,
    /// Some pairs of neighbours.
    links: Vec<(String, String)>,
    /// The largest path MTU of any host.
    path_mtu: u64,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    /// A number from 1 to `most`, with every order of magnitude equally likely.
    fn up_to(&mut self, most: u64) -> u64 {
        (most as f64).powf(self.random.f64()).round() as u64
    }

    fn host(&mut self) -> u64 {
        self.random.u64(1..=self.hosts)
    }

    fn tiers(&mut self, leaf: &str, leaves: u64, spines: u64, leaf_of: impl Fn(u64) -> u64) {
        for host in 0..self.hosts {
            self.links.push((format!("h{}", host + 1), format!("{leaf}{}", leaf_of(host) + 1)));
        }
        for (from, to) in (1..=leaves).flat_map(|from| (1..=spines).map(move |to| (from, to))) {
            self.links.push((format!("{leaf}{from}"), format!("spine{to}")));
        }
    }

    fn topology(&mut self) -> String {
        let is_huge = self.one_in(100);
        let (leaves, spines) = (self.random.u64(2..=4), self.random.u64(1..=4));
        let (leaves, each) = if is_huge { (32, 32) } else { (leaves, self.up_to(12)) };
        let uplink = match self.one_in(3) {
            true => format!(", uplink: {{speed: {}G}}", self.pick(&GIGABITS)),
            false => String::new(),
        };
        self.hosts = leaves * each;
        match if is_huge { 1 } else { self.random.u8(..5) } {
            0 => {
                self.tiers("s", 1, 0, |_| 0);
                format!("{{star: {{hosts: {}}}}}", self.hosts)
            }
            1 => {
                self.tiers("leaf", leaves, spines, |host| host / each);
                format!(
                    "{{leaf_spine: {{leaves: {leaves}, spines: {spines}, hosts_per_leaf: {each}{uplink}}}}}"
                )
            }
            2 => {
                self.tiers("rail", leaves, spines, |host| host % leaves);
                format!("{{rail: {{rails: {leaves}, servers: {each}, spines: {spines}{uplink}}}}}")
            }
            3 => {
                let k = self.pick(&[2, 4, 4, 6]);
                self.hosts = k * k * k / 4;
                self.tiers("edge", 0, 0, |host| host / (k / 2));
                for pair in [("edge1", "agg1"), ("agg1", "core1")] {
                    self.links.extend(vec![(pair.0.into(), pair.1.into()); k as usize]);
                }
                format!("{{fat_tree: {{k: {k}}}}}")
            }
            // A tree, since shortest paths round a ring can deadlock any lossless network.
            _ => {
                let switches = self.random.u64(2..=8);
                for switch in 2..=switches {
                    let parent =
                        if self.one_in(3) { self.random.u64(1..switch) } else { switch - 1 };
                    let copies = if self.one_in(4) { 2 } else { 1 };
                    self.links.extend(vec![(format!("s{parent}"), format!("s{switch}")); copies]);
                }
                self.tiers("s", 0, 0, |host| host % switches);
                let names = |prefix, count| {
                    Vec::from_iter((1..=count).map(|number| format!("{prefix}{number}")))
                };
                let links = Vec::from_iter(self.links.iter().map(|(a, b)| [a, b]));
                format!(
                    "{{switches: {:?}, hosts: {:?}, links: {links:?}}}",
                    names("s", switches),
                    names("h", self.hosts)
                )
            }
        }
    }

    fn entry(&mut self, gigabits: u64) -> String {
        let (hosts, target) = (self.hosts, self.host());
        let (ends, flows) = match self.random.u8(..5) {
            0 | 1 => (format!("to: h{target}"), hosts - 1),
            2 if hosts <= 16 => ("pattern: all_to_all".into(), hosts * (hosts - 1)),
            3 => (format!("from: h{target}"), hosts - 1),
            _ => ("pattern: permutation".into(), hosts),
        };
        let packets = (MOST_PACKETS / flows).max(4);
        let packets = if self.one_in(2) { packets } else { self.up_to(packets) };
        let size = self.random.u64(1..=packets * self.path_mtu);
        let op = self.pick(&["write", "write", "send", "read"]);
        let mut keys = match self.random.u8(..10) {
            0 => format!(
                "{ends}, op: udp, class: roce, size: {size}, frame: {}",
                self.path_mtu.clamp(100, 1500)
            ),
            1 if hosts <= 32 => {
                let collective =
                    self.pick(&["all_reduce", "all_gather", "reduce_scatter", "all_to_all"]);
                format!("collective: {collective}, size: {}, compute: 5us", size / 2 + 1)
            }
            2 => {
                let stop = 1 + MOST_PACKETS * self.path_mtu * 8 / hosts / gigabits;
                let largest = 40 * self.path_mtu;
                return format!(
                    "load: 60%, sizes: [[1, 0], [{largest}, 100]], op: {op}, stop: {stop}ns"
                );
            }
            3 => format!(
                "{ends}, op: {op}, size: {size}, message: {}",
                self.random.u64(size / packets + 1..=size + 1)
            ),
            4 => format!("{ends}, op: {op}, size: {size}, qps: {}", self.random.u8(2..=8)),
            _ => format!("{ends}, op: {op}, size: {size}"),
        };
        if self.one_in(6) {
            keys += ", ip: v6";
        }
        if self.one_in(6) {
            keys += &format!(", rate: {}M", self.random.u64(20..1000) * gigabits);
        }
        keys + &format!(", start: {}us", self.pick(&[0, 0, 0, 7, 200]))
    }

    /// A random lab's YAML, and whether the lab is lossless.
    fn lab(seed: u64) -> (String, bool) {
        let mut generator =
            Self { random: Rng::with_seed(seed), hosts: 0, links: Vec::new(), path_mtu: 0 };
        generator.path_mtu = generator.pick(&[256, 1024, 1024, 4096, 4096]);
        let (topology, fabric) = (
            generator.topology(),
            generator.pick(&["roce", "roce", "credit", "spray", "scheduled"]),
        );
        let (gigabits, metres) =
            (generator.pick(&GIGABITS), generator.pick(&[1, 5, 5, 100, 300, 2000]));

        let (mut links, mut fastest) = (Vec::new(), gigabits);
        for _ in 0..generator.pick(&[0, 0, 1, 2, 6]) {
            let (a, b) = generator.links[generator.random.usize(..generator.links.len())].clone();
            let (speed, metres) = (generator.pick(&GIGABITS), generator.up_to(1000));
            links.push(format!("{{between: [{a}, {b}], speed: {speed}G, cable: {metres}m}}"));
            fastest = fastest.max(speed);
        }
        let mut host = format!("path_mtu: {}", generator.path_mtu);
        if fabric == "roce" {
            host += generator.pick(&[
                "",
                "",
                ", congestion_control: dcqcn",
                ", retransmit: selective",
                ", retransmit: go_back_0",
            ]);
        }
        let slow = match generator.one_in(3) {
            true => {
                format!(
                    "h{}: {{receive_rate: {}M}}",
                    generator.host(),
                    gigabits * 1000 / generator.up_to(100)
                )
            }
            false => String::new(),
        };
        // A small buffer pauses, and spreads the pauses, with little traffic.
        let buffer =
            if fabric != "spray" && generator.one_in(2) { "buffer: {shared: 300KB}" } else { "" };
        let traffic = Vec::from_iter(
            (0..generator.pick(&[1, 1, 2, 3]))
                .map(|name| format!("t{name}: {{{}}}", generator.entry(fastest))),
        );
        let text = format!(
            "seed: {seed}\nfabric: {fabric}\ntopology: {topology}\nlink: {{speed: {gigabits}G, cable: {metres}m}}
links: [{}]\nswitch: {{{buffer}}}\nhost: {{{host}}}\nhosts: {{{slow}}}\ntraffic: {{{}}}",
            links.join(", "),
            traffic.join(", ")
        );
        (text, fabric != "spray")
    }
}

fn faults(results: &Results, is_lossless: bool) -> Vec<String> {
    let (totals, mut faults) = (&results.totals, results.errors.clone());
    let repairs = [totals.drops, totals.naks, totals.timeouts, totals.retransmitted_frames];
    if is_lossless && repairs != [0; 4] || totals.drops == 0 && totals.timeouts > 0 {
        faults.push(format!(
            "drops, NAKs, timeouts and retransmissions: {repairs:?} {:?}",
            results.drops.first()
        ));
    }
    if totals.missing_frames != Some(totals.drops) {
        faults
            .push(format!("{:?} frames missing for {} drops", totals.missing_frames, totals.drops));
    }
    if totals.utilisation > 1.0 {
        faults.push(format!("a link's utilisation is {}", totals.utilisation));
    }
    let wrong = results.flows.iter().find(|flow| {
        // A stream that lost every frame has no time at which it finished.
        let has_ended = flow.finished || !is_lossless && flow.undelivered_frames > 0;
        flow.utilisation > 1.0 || flow.slowdown.is_some_and(|slowdown| slowdown < 1.0) || !has_ended
    });
    faults.extend(wrong.map(|flow| format!("{flow:?}")));
    faults
}

fn failure(seed: u64) -> Option<String> {
    let (text, is_lossless) = Generator::lab(seed);
    let run = |lab: Lab| lab.run(None, &mut |_| ControlFlow::Continue(())).unwrap();
    let faults = match support::load(&text).map(run) {
        Ok(results) => {
            let mut faults = faults(&results, is_lossless);
            if seed % 8 < 2 {
                let (threads, tree) = (Threads::Exactly(3), Node::from_text("lab", &text).unwrap());
                let request = Request { threads, verifies: true, ..Request::default() };
                let json = |results: &Results| serde_json::to_string(results).unwrap();
                if json(&run(Lab::new("lab", tree, &request).unwrap())) != json(&results) {
                    faults.push("threads and whole frames give other results".into());
                }
            }
            faults
        }
        Err(error) => vec![error],
    };
    (!faults.is_empty()).then(|| format!("{text}\n# {}\n", faults.join("\n# ")))
}

fn try_half(half: u64) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("WEIR_SEED")
        .map_or(0..number("PROPTEST_CASES").unwrap_or(256), |seed| seed..seed + 1);
    let failures = seeds.filter(|seed| seed % 2 == half).filter_map(failure);
    let failures: Vec<_> = failures.take(10).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn labs_of_even_seeds_keep_the_invariants() {
    try_half(0);
}

#[test]
fn labs_of_odd_seeds_keep_the_invariants() {
    try_half(1);
}
