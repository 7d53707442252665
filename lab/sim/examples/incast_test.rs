//! A regression test written in Rust: an 8:1 incast loses nothing with PFC, and does without.
//!
//! `cargo run --release -p weir-sim --example incast_test`

use weir_sim::units::{Bytes, Duration};
use weir_sim::{Builder, Class, Error, FlowSpec, Shape, Simulation};

fn incast(lossless: bool) -> Result<Simulation, Error> {
    let mut simulation = Builder::new(Shape::star(9)?.topology()?)
        .buffer(Bytes(1_000_000), Bytes(256))
        .class(Class { lossless, ..Class::roce() })
        .build()?;
    for sender in 1..=8 {
        simulation.add_flow(FlowSpec::write(&format!("h{sender}"), "h9").size(Bytes(1_000_000)))?;
    }
    assert!(simulation.run_until_idle(Duration::from_millis(1000)));
    Ok(simulation)
}

fn main() -> Result<(), Error> {
    let (with_pfc, without) = (incast(true)?, incast(false)?);
    let pauses = with_pfc.queue("s1", "h1", "roce")?.pause.xoff_sent;
    println!(
        "with PFC: {} drops in {}, and {pauses} pauses to h1",
        with_pfc.drops().total(),
        with_pfc.elapsed()
    );
    println!("without:  {} drops in {}", without.drops().total(), without.elapsed());
    assert!(with_pfc.drops().total() == 0 && pauses > 0);
    assert!(without.drops().total() > 0 && without.elapsed() > with_pfc.elapsed());
    Ok(())
}

#[test]
fn it_holds() {
    main().unwrap();
}
