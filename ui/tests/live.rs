//! A lab that is changed while it plays.

use weir_pipeline::counters::sample::Counts;
use weir_pipeline::units::Duration;
use weir_runner::{Lab, Request};
use weir_ui::course::Lesson;
use weir_ui::live::Playback;
use weir_ui::view::{Cursor, Watched};

fn request(overrides: &[&str]) -> Request {
    let fixed = ["link.speed=10G", "duration=4ms", "measure_from=0s", "switch.buffer.shared=1MB"];
    let overrides = fixed.iter().chain(overrides).map(|setting| setting.to_string()).collect();
    Request { lab: "incast-dcqcn".into(), overrides, ..Request::default() }
}

fn play_until(playback: &mut Playback, micros: u64) -> Counts {
    loop {
        let view = playback.view(Cursor::default()).unwrap();
        match micros * 1000 - view.samples.last().map_or(0, |sample| sample.at_ns) {
            0 => return view.figures.counts,
            rest => playback.advance(Duration::from_nanos(rest), 1).unwrap(),
        }
    }
}

#[test]
fn a_live_change_does_what_the_same_event_does() {
    for (key, value) in [
        ("switch.classes.roce.lossless", "false"),
        ("switch.classes.roce.limit.alpha", "1/64"),
        ("switch.classes.roce.ecn.min", "100KB"),
        ("host.congestion_control", "none"),
        ("link.cable", "2km"),
    ] {
        let mut playback = Lesson::load(&request(&[])).unwrap().play(&[]).unwrap();
        let before = play_until(&mut playback, 100);
        playback.set(&[format!("{key}={value}")]).unwrap();

        let event = format!("events=[{{at: 100us, set: {{{key}: {value}}}}}]");
        let lab = Lab::load(&request(&[&event])).unwrap();
        let totals = lab.run(None, &mut |_| std::ops::ControlFlow::Continue(())).unwrap().totals;
        let expected = Counts {
            drops: totals.drops - before.drops,
            retransmitted_frames: totals.retransmitted_frames - before.retransmitted_frames,
            headlines: totals.headlines.since(before.headlines),
        };
        assert_eq!(play_until(&mut playback, 4000), expected, "{key}");
    }
}

#[test]
fn a_key_that_an_event_holds_is_refused_until_the_event_ends() {
    let event = "events=[{at: 10us, for: 10us, set: {switch.classes.roce.ecn: off}}]";
    let mut playback = Lesson::load(&request(&[event])).unwrap().play(&[]).unwrap();
    let change = ["switch.classes.roce.ecn.min=10KB".into()];
    play_until(&mut playback, 15);
    assert!(playback.set(&change).unwrap_err().to_string().contains("event at 10us"));
    play_until(&mut playback, 25);
    playback.set(&change).unwrap();
}
