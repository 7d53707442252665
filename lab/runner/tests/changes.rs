//! Settings that change while hosts check every byte and its order.

use std::ops::ControlFlow;

use weir_config::yaml::Node;
use weir_runner::{Lab, Request};

#[test]
fn a_thousand_random_changes_during_an_incast_lose_and_reorder_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut event = |number: u32| {
        let limit = match random.bool() {
            true => format!("static: {}KB", random.u32(..300)),
            false => format!("alpha: 1/{}", 1 << random.u8(..10)),
        };
        let roce = format!(
            "limit: {{{limit}}}, weight: {}, ecn: {{min: {}KB, max: 300KB}}",
            random.u8(1..),
            random.u8(..)
        );
        let switch = format!(
            "buffer: {{shared: {}KB}}, classes: {{roce: {{{roce}}}}}",
            random.u32(10..4000)
        );
        let link = format!("between: [s1, h5], speed: {}G", random.u8(5..=100));
        format!(
            "  - {{at: {}us, for: 10us, set: {{switch: {{{switch}}}, links: [{{{link}}}]}}}}\n",
            10 * number
        )
    };
    let text = format!(
        "topology: {{star: {{hosts: 5}}}}\nhost: {{timeout: 1s}}\ntraffic: {{incast: {{from: h1..h4, to: h5, size: 20MB}}}}
expect:
  - totals.drops == 0
  - totals.naks == 0
  - totals.delivered_bytes == 80MB
  - totals.pause_frames > 1000
  - duration_ns > 10ms
events:\n{}",
        (0..1000).map(&mut event).collect::<String>()
    );
    let lab = Lab::new("lab", Node::from_text("lab", &text).unwrap(), &Request::default()).unwrap();
    let results = lab.run(None, &mut |_| ControlFlow::Continue(())).unwrap();
    assert!(results.passed, "{:#?}", results.expectations);
}
