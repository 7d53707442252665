//! The library as its users call it.

use std::sync::{Arc, Mutex};

use weir_sim::buffer_policy::{BufferPolicy, Ledger, Queue, Thresholds};
use weir_sim::congestion::dcqcn::Dcqcn;
use weir_sim::congestion::window::Window;
use weir_sim::congestion::{Ack, Algorithm, Controller, Feedback, LossCause, Path};
use weir_sim::engine::FlowReading;
use weir_sim::host::Retransmit;
use weir_sim::roce::Operation;
use weir_sim::settings::{Ecn, MarkAt, Service};
use weir_sim::setup::{Loss, LossRule, LostFrames};
use weir_sim::units::{Bytes, Duration, Rate, Time};
use weir_sim::{Builder, Class, FlowId, FlowSpec, LinkSetup, Shape, Simulation, Topology};

const LONG: Duration = Duration::from_millis(1000);

fn star(hosts: u16) -> Builder {
    Builder::new(Shape::star(hosts).unwrap().topology().unwrap())
}

fn send_to_h1(
    simulation: &mut Simulation,
    senders: std::ops::RangeInclusive<u16>,
    size: u64,
) -> Vec<FlowId> {
    let spec = |sender| FlowSpec::write(&format!("h{sender}"), "h1").size(Bytes(size));
    senders.map(|sender| simulation.add_flow(spec(sender)).unwrap()).collect()
}

fn incast(builder: Builder) -> Simulation {
    let mut simulation = builder.build().unwrap();
    send_to_h1(&mut simulation, 2..=5, 2_000_000);
    assert!(simulation.run_until_idle(LONG));
    simulation
}

#[test]
fn steps_of_any_length_come_to_the_same() {
    let [mut whole, mut stepped] =
        [(); 2].map(|()| star(5).congestion_control(Dcqcn::PAPER).build().unwrap());
    send_to_h1(&mut whole, 2..=5, 2_000_000);
    send_to_h1(&mut stepped, 2..=5, 2_000_000);
    whole.run_for(Duration::from_micros(700));
    for _ in 0..1000 {
        stepped.run_for(Duration::from_nanos(700));
    }
    assert_eq!(whole.switch("s1"), stepped.switch("s1"));
}

#[test]
fn an_incast_that_joins_later_times_no_flow_out() {
    let mut simulation = star(200).buffer(Bytes(1_000_000), Bytes(256)).build().unwrap();
    let mut flows = send_to_h1(&mut simulation, 2..=2, 1_000_000);
    simulation.run_for(Duration::from_micros(10));
    flows.extend(send_to_h1(&mut simulation, 3..=200, 100_000));
    assert!(simulation.run_until_idle(LONG));
    assert!(flows.iter().all(|&flow| simulation.flow(flow).timeouts == 0));
}

#[test]
fn a_stopped_flow_sends_no_more() {
    let mut simulation = star(2).build().unwrap();
    let flow = simulation.add_flow(FlowSpec::write("h1", "h2").rate(Rate(10_000_000_000))).unwrap();
    assert!(!simulation.run_until_idle(Duration::from_millis(1)));
    simulation.stop_flow(flow);
    assert!(simulation.run_until_idle(LONG));
    // 10G for 1 ms, of which 1,024 in each 1,106 bytes are payload.
    assert!(simulation.flow(flow).delivered.abs_diff(1_250_000 * 1024 / 1106) < 2048);
}

#[test]
fn a_flow_that_is_stopped_at_once_sends_nothing() {
    let mut simulation = star(2).build().unwrap();
    let flow = simulation.add_flow(FlowSpec::write("h1", "h2")).unwrap();
    simulation.stop_flow(flow);
    assert!(simulation.run_until_idle(LONG) && simulation.flow(flow).delivered == 0);
}

/// Sends at one rate until its first ACK, and then at another. Its timer is always due.
#[derive(Clone, Debug)]
struct TwoRates([u64; 2], Arc<Mutex<Seen>>);

#[derive(Debug, Default)]
struct Seen {
    base_round_trip: Duration,
    first_round_trip: Option<Duration>,
    lost: u64,
}

impl PartialEq for TwoRates {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Algorithm for TwoRates {
    fn feedback(&self) -> Feedback {
        Feedback { acks: true, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        self.1.lock().unwrap().base_round_trip = path.base_round_trip;
        Box::new(Self::clone(&self))
    }
}

impl Controller for TwoRates {
    fn rate(&self) -> Option<Rate> {
        Some(Rate(self.0[0]))
    }

    fn on_ack(&mut self, ack: &Ack, _: Time) {
        self.0[0] = self.0[1];
        let first = &mut self.1.lock().unwrap().first_round_trip;
        *first = first.or(ack.round_trip);
    }

    fn on_loss(&mut self, packets: u64, _: LossCause, _: Time) {
        self.1.lock().unwrap().lost += packets;
    }

    fn on_timer(&mut self, now: Time) -> Time {
        now
    }
}

fn with_two_rates(
    builder: Builder,
    rates: [u64; 2],
    operation: Operation,
) -> (Duration, FlowReading, Seen) {
    let seen = Arc::<Mutex<Seen>>::default();
    let mut simulation =
        builder.congestion_control(TwoRates(rates, Arc::clone(&seen))).build().unwrap();
    let flow =
        simulation.add_flow(FlowSpec::new(operation, "h1", "h2").size(Bytes(1_024_000))).unwrap();
    assert!(simulation.run_until_idle(LONG));
    (simulation.elapsed(), simulation.flow(flow), std::mem::take(&mut seen.lock().unwrap()))
}

#[test]
fn a_rate_holds_from_the_ack_that_raises_it() {
    let (elapsed, ..) = with_two_rates(star(2), [1_000_000, 10_000_000_000], Operation::Write);
    // 1,000 frames take 1,106 B of the line each.
    assert!(elapsed.as_nanos().abs_diff(884_800) < 2000, "{elapsed}");
}

#[test]
fn a_lone_packet_takes_the_base_round_trip() {
    let (.., seen) = with_two_rates(star(2), [1_000_000_000; 2], Operation::Send);
    assert_eq!(seen.first_round_trip, Some(seen.base_round_trip));
}

#[test]
fn a_controller_is_told_of_each_packet_that_is_sent_again() {
    let loss = Some(Loss { rule: LossRule::Every(300), frames: LostFrames::Data });
    for operation in [Operation::Write, Operation::Read] {
        let builder = star(2).link("s1", "h2", LinkSetup { loss, ..LinkSetup::default() });
        let (_, flow, seen) = with_two_rates(builder, [50_000_000_000; 2], operation);
        assert!(
            flow.retransmitted > 0 && seen.lost == flow.retransmitted,
            "{operation:?}: {seen:?}"
        );
    }
}

#[test]
fn a_window_works_however_losses_are_repaired() {
    let ecn = Ecn { min: Bytes(20_000), max: Bytes(20_000), probability: 1.0, at: MarkAt::Dequeue };
    for retransmit in [Retransmit::GoBackN, Retransmit::Selective] {
        let builder =
            star(5).class(Class { ecn: Some(ecn), ..Class::roce() }).congestion_control(Window);
        let simulation = incast(builder.hosts(move |_, host| host.retransmit = retransmit));
        // The queue stays about at its threshold, which takes 1.6 us to drain, and the link stays full.
        let delay = simulation.queue("s1", "h1", "roce").unwrap().delay.delay_p50_ns;
        assert!((800..3200).contains(&delay), "{retransmit:?}: {delay}");
        assert!(
            simulation.elapsed() < Duration::from_micros(720),
            "{retransmit:?}: {}",
            simulation.elapsed()
        );
    }
}

#[test]
fn the_default_policy_is_the_same_through_the_seam() {
    let small = || star(5).buffer(Bytes(1_000_000), Bytes(256));
    let (inline, through_trait) = (incast(small()), incast(small().buffer_policy(Thresholds)));
    assert!(inline.queue("s1", "h2", "roce").unwrap().pause.xon_sent > 10);
    assert_eq!(inline.switch("s1"), through_trait.switch("s1"));
}

#[test]
fn no_limit_that_a_policy_gives_loses_or_strands_a_lossless_frame() {
    #[derive(Debug)]
    struct Always(u64);

    impl BufferPolicy for Always {
        fn limit(&self, _: &Queue, _: &Ledger) -> u64 {
            self.0
        }
    }

    for limit in [0, u64::MAX] {
        let simulation =
            incast(star(5).buffer(Bytes(100_000), Bytes(256)).buffer_policy(Always(limit)));
        assert_eq!(simulation.drops().total(), 0);
        assert!(simulation.switch("s1").unwrap().buffer.shared_peak_bytes <= 100_000);
    }
}

#[test]
fn bad_settings_are_refused_by_name() {
    let link = LinkSetup::default();
    let cases = [
        (Builder::new(Topology::default()), "no switch"),
        (Builder::new(Topology::new(["s"], ["h"]).unwrap()), "`s` has no link"),
        (star(2).links(LinkSetup { speed: Rate(0), ..link }), "speed"),
        (star(2).link("h1", "h2", link), "no link between `h1` and `h2`"),
        (star(2).buffer(Bytes(1), Bytes(0)), "a cell"),
        (star(2).class(Class::lossy("bulk", 3)), "`roce` and `bulk`"),
        (star(2).class(Class { service: Service::Weight(0), ..Class::roce() }), "a weight"),
        (star(2).hosts(|_, host| host.path_mtu = 4096), "MTU of 4200"),
        (
            star(2).congestion_control(Dcqcn { alpha_period: Duration::ZERO, ..Dcqcn::PAPER }),
            "`alpha_period`",
        ),
    ];
    for (builder, words) in cases {
        let error = builder.build().err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
    let mut simulation = star(2).build().unwrap();
    let flows = [
        (FlowSpec::write("h1", "h3"), "no node `h3`"),
        (FlowSpec::write("h1", "s1"), "`s1` is not a host"),
        (FlowSpec::write("h1", "h1"), "itself"),
        (FlowSpec::write("h1", "h2").size(Bytes(0)), "size"),
    ];
    for (spec, words) in flows {
        let error = simulation.add_flow(spec).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(simulation.run_until_idle(LONG) && simulation.elapsed() == Duration::ZERO);
}
