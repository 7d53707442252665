//! A congestion control from outside the crate. It keeps a window, and holds the round trip to a target.
//!
//! `cargo run --release -p weir-sim --example delay_based`

use std::sync::Arc;

use weir_sim::congestion::{Ack, Algorithm, Controller, Feedback, Path};
use weir_sim::units::{Bytes, Duration, Time};
use weir_sim::{Builder, Error, FlowSpec, Shape};

/// The parameters, which all of a host's QPs share.
#[derive(Debug, PartialEq)]
struct DelayBased {
    /// The queueing delay that it aims at.
    target: Duration,
}

impl Algorithm for DelayBased {
    fn feedback(&self) -> Feedback {
        Feedback { acks: true, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        let target = path.base_round_trip + self.target;
        let packets = path.slower_end.bytes_in(target).0 as f64 / path.mtu.0 as f64;
        Box::new(QueuePair { target, mtu: path.mtu, packets, may_cut_at: Time::ZERO })
    }
}

struct QueuePair {
    target: Duration,
    mtu: Bytes,
    /// The window.
    packets: f64,
    /// A cut takes a round trip to show, so there is at most one in each.
    may_cut_at: Time,
}

impl Controller for QueuePair {
    fn window(&self) -> Option<Bytes> {
        Some(Bytes(self.packets as u64 * self.mtu.0))
    }

    fn on_ack(&mut self, ack: &Ack, now: Time) {
        let Some(round_trip) = ack.round_trip else { return };
        if round_trip <= self.target {
            self.packets += ack.packets as f64 / self.packets;
        } else if now >= self.may_cut_at {
            let share = self.target.0 as f64 / round_trip.0 as f64;
            self.packets = (self.packets * share.max(0.5)).max(1.0);
            self.may_cut_at = now + round_trip;
        }
    }
}

fn main() -> Result<(), Error> {
    let target = Duration::from_micros(10);
    let mut simulation = Builder::new(Shape::star(9)?.topology()?)
        .congestion_control(DelayBased { target })
        .build()?;
    let mut flows = Vec::new();
    for sender in 1..=8 {
        flows.push(simulation.add_flow(FlowSpec::write(&format!("h{sender}"), "h9"))?);
    }
    simulation.run_for(Duration::from_millis(5));

    let delay = Duration::from_nanos(simulation.queue("s1", "h9", "roce")?.delay.delay_p50_ns);
    let delivered: u64 = flows.iter().map(|&flow| simulation.flow(flow).delivered).sum();
    let gigabits = delivered as f64 * 8e-9 / simulation.elapsed().as_secs_f64();
    println!(
        "8:1 incast: a median queueing delay of {delay} for a target of {target}, at {gigabits:.1}G"
    );
    // A frame with 1,024 B of payload takes 1,106 B of the line, which leaves 92.6G.
    assert!(delay.0.abs_diff(target.0) < target.0 / 5 && gigabits > 92.0);
    Ok(())
}

#[test]
fn it_holds() {
    main().unwrap();
}
