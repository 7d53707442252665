//! A buffer policy from outside the crate. It divides a budget among the ports that are congested, so
//! an incast holds the same amount of buffer however many senders it has.
//!
//! `cargo run --release -p weir-sim --example equal_shares`

use weir_sim::buffer_policy::{BufferPolicy, Ledger, Queue};
use weir_sim::units::{Bytes, Duration};
use weir_sim::{Builder, Error, FlowSpec, Shape};

#[derive(Debug)]
struct EqualShares {
    /// For each priority.
    budget: Bytes,
}

impl BufferPolicy for EqualShares {
    fn limit(&self, queue: &Queue, ledger: &Ledger) -> u64 {
        let others = ledger
            .ingress_cells(queue.priority)
            .filter(|&(port, cells)| port != queue.port && cells > 0);
        self.budget.0 / ledger.cell_size().0 / (others.count() as u64 + 1)
    }
}

fn main() -> Result<(), Error> {
    let budget = Bytes(600_000);
    for senders in [2, 4, 16] {
        let topology = Shape::star(senders + 1)?.topology()?;
        let mut simulation =
            Builder::new(topology).buffer_policy(EqualShares { budget }).build()?;
        for sender in 2..=senders + 1 {
            simulation
                .add_flow(FlowSpec::write(&format!("h{sender}"), "h1").size(Bytes(2_000_000)))?;
        }
        assert!(simulation.run_until_idle(Duration::from_millis(10)));

        let peak = Bytes(simulation.switch("s1")?.buffer.shared_peak_bytes);
        println!("{senders:2} senders hold {peak} of the shared buffer");
        assert!(peak.0.abs_diff(budget.0) < budget.0 / 100 && simulation.drops().total() == 0);
    }
    Ok(())
}

#[test]
fn it_holds() {
    main().unwrap();
}
