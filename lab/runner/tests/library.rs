//! A lab's file and the simulator's builder describe the same network, and so count the same.

use std::ops::ControlFlow;

use weir_config::yaml::Node;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::units::{Bytes, Duration, Rate, Time};
use weir_runner::{Lab, Request};
use weir_sim::congestion::dcqcn::Dcqcn;
use weir_sim::roce::Operation;
use weir_sim::{Builder, FlowSpec, LinkSetup, Shape};

const LAB: &str = "
topology: { leaf_spine: { leaves: 2, spines: 2, hosts_per_leaf: 4 } }
link: { speed: 40G }
links: [{ between: [leaf1, spine2], speed: 25G }]
switch: { buffer: { shared: 2MB } }
host: { congestion_control: dcqcn, dcqcn: { preset: paper } }
seed: 7
traffic:
  near: { from: h6, to: h5, size: 3MB, op: read }
  far: { from: h1..h4, to: h5, size: 2MB, qps: 2 }
";

#[test]
fn every_counter_of_every_switch_is_equal() {
    let lab = Lab::new("", Node::from_text("", LAB).unwrap(), &Request::default()).unwrap();
    let results = lab.run(None, &mut |_| ControlFlow::Continue(())).unwrap();
    assert!(results.totals.headlines.pause_frames > 0 && results.totals.headlines.cnps > 0);

    let link =
        |gigabits: u64| LinkSetup { speed: Rate(gigabits * 1_000_000_000), ..LinkSetup::default() };
    let mut simulation = Builder::new(Shape::leaf_spine(2, 2, 4).unwrap().topology().unwrap())
        .links(link(40))
        .link("leaf1", "spine2", link(25))
        .buffer(Bytes(2_000_000), Bytes(256))
        .congestion_control(Dcqcn::PAPER)
        .seed(7)
        .build()
        .unwrap();
    let far = ["h1", "h2", "h3", "h4"]
        .map(|from| FlowSpec::write(from, "h5").size(Bytes(2_000_000)).queue_pairs(2));
    let specs =
        [FlowSpec::new(Operation::Read, "h6", "h5").size(Bytes(3_000_000))].into_iter().chain(far);
    let flows: Vec<_> = specs.map(|spec| simulation.add_flow(spec).unwrap()).collect();
    assert!(simulation.run_until_idle(Duration::from_millis(1000)));

    for (&flow, result) in flows.iter().zip(&results.flows) {
        let end = simulation.flow(flow).finished_at.map(|at| at.since(Time::ZERO).as_nanos());
        assert_eq!(end, result.completion_ns);
    }
    for switch in &results.switches {
        let json = |snapshot: &Snapshot| serde_json::to_value(snapshot).unwrap();
        assert_eq!(json(&simulation.switch(&switch.name).unwrap()), json(&switch.counters));
    }
}
