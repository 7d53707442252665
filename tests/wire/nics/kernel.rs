//! What must hold on each kernel, whatever its NICs: some of the other tests, run inside a guest.

use crate::guest::{Guest, Machine};
use crate::rig::LEAST_CAPABILITIES;
use crate::support::Place;

fn boot(suite: &str, mebibytes: u32) -> Guest {
    let machine = Machine { suite, cpus: 2, mebibytes, nics: Vec::new(), has_weir: true };
    Guest::boot(&Place::new(), &machine)
}

pub(super) fn run(suite: &str, is_whole: bool) {
    let mut guest = boot(suite, 2048);
    let variant = std::env::var("WEIR_CUT_THROUGH").unwrap_or("auto".into());
    let mut pass = |filter: &str, count: usize| {
        let variables = format!("CI=true WEIR_IN_GUEST=1 WEIR_CUT_THROUGH={variant}");
        let printed = guest.sh(&format!("{variables} $TESTS --color never {filter}"));
        assert!(printed.contains(&format!("ok. {count} passed; 0 failed; 0 ignored")), "{printed}");
    };
    pass("classifier::", 2);
    pass("conformance::buffers::xon_waits", 1);
    pass("pushback::a_paused_class", 1);
    // Linux 6.1 has no tcx, and so cuts through only between two ports of one switch.
    if suite != "bookworm" && variant != "off" {
        pass("cut_through::a_capture", 1);
    }
    if is_whole || suite == "trixie" {
        pass("offloads::", crate::offloads::tests().len() + crate::offloads::guest_tests().len());
    }

    // A lab makes namespaces, which takes a fifth capability.
    let lab = "$WEIR lab run incast --set traffic.incast.size=300KB --set switch.buffer.shared=1MB --json";
    let totals = |guest: &mut Guest, command: &str| {
        let results: serde_json::Value =
            serde_json::from_str(&guest.sh(&format!("{command} 2>/tmp/log"))).unwrap();
        ["drops", "pause_frames", "unfinished_flows"]
            .map(|key| results["totals"][key].as_u64().unwrap())
    };
    let expected = totals(&mut guest, lab);
    assert!(matches!(expected, [0, (1..), 0]), "{expected:?}");
    for privileges in [String::new(), format!("{LEAST_CAPABILITIES},+sys_admin")] {
        assert_eq!(totals(&mut guest, &format!("{privileges} {lab} --wire")), expected);
    }
}

pub(super) fn thirty_two_ports_start_in_8_gb() {
    let printed =
        boot("trixie", 7630).sh("CI=true $TESTS --color never --nocapture queues::thirty_two");
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}
