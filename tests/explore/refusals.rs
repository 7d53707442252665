//! Bad input is refused before anything runs.

use super::{DELAY, Desk, ECN, SMALL, assert_has};

#[track_caller]
fn assert_refused(desk: &Desk, arguments: &str, cause: &str) {
    let (out, err) = desk.expect(2, arguments);
    assert!(out.is_empty() && err.starts_with("error: ") && !desk.has("out"), "{out}{err}");
    assert_has(&err, &[cause]);
}

#[test]
fn both_commands_name_the_cause() {
    let desk = Desk::with(SMALL);
    desk.write("outside.yaml", &SMALL.replace("star: { hosts: 5 }", OUTSIDE));
    for (arguments, cause) in [
        ("it.yaml --vary link.sped=1G,2G", "did you mean `speed`"),
        ("it.yaml --vary traffic.incst.size=1MB,2MB", "did you mean `incast`"),
        ("it.yaml --vary hosts.h9.window=1MB,2MB", "unknown host `h9`"),
        (&format!("it.yaml --vary {ECN}=off,{{mni:~1KB}}"), "unknown key `mni`"),
        (&format!("it.yaml --vary {ECN}.min=2MB..9MB"), "is above `max`"),
        ("it.yaml --vary link.speed=10..40", "has no unit"),
        ("it.yaml --vary link.speed", "write KEY=a,b,c"),
        ("it.yaml --vary link.speed=", "write KEY=a,b,c"),
        ("it.yaml --vary =1G", "write KEY=a,b,c"),
        ("it.yaml --vary link={speed", "not YAML"),
        ("it.yaml --vary link.speed=10G..1G", "the low end first"),
        ("it.yaml --vary link.speed=1G..1MB", "are not two sizes"),
        ("it.yaml --vary link.speed=1G..", "are not two sizes"),
        ("it.yaml --vary link.speed=1G..9G:1", "2 to 1000 steps"),
        ("it.yaml --vary link.speed=1G..9G:fast", "unexpected `:fast`"),
        ("it.yaml --vary link.cable=0..1km:log", "cannot start at 0"),
        ("it.yaml --vary link.speed=1G --vary link.speed=2G", "varied twice"),
        ("it.yaml --vary seed=1,2", "--seeds"),
        ("it.yaml --vary link.speed=1G --metric totals.drop", "did you mean `drops`"),
        ("it.yaml --vary link.speed=1G --metric flows.goodput_bps", "this is 4 values"),
        ("it.yaml --vary link.speed=1G --metric totals.drops==0", "unexpected `==0`"),
        ("it.yaml --vary link.speed=1G --set durration=1ms", "did you mean `duration`"),
        ("it.yaml --vary link.speed=1G --jobs 0", "--jobs"),
        ("it.yaml --vary link.speed=1G --seeds 0", "--seeds"),
        ("it.yaml", "--vary"),
        ("none.yaml --vary link.speed=1G", "none.yaml"),
        ("iperf --vary link.speed=1G", "runs in real time"),
        ("outside.yaml --vary link.speed=1G", "runs in real time"),
    ] {
        assert_refused(&desk, &format!("sweep {arguments} --csv out"), cause);
        assert_refused(&desk, &format!("tune {arguments} --minimize {DELAY} --output out"), cause);
    }
}

const OUTSIDE: &str = "star: { hosts: 5 }, links: [{ between: [s1], interface: weir-absent0 }]";

#[test]
fn each_command_checks_its_own_options() {
    let desk = Desk::with(SMALL);
    let (sweep, tune) =
        ("sweep it.yaml --vary link.speed=1G,2G", "tune it.yaml --vary link.speed=1G,2G");
    for (arguments, cause) in [
        (format!("{sweep} --vary link.cable=1m..1km:1000:linear --seeds 6"), "limit of 10000 runs"),
        (format!("{sweep} --csv none/it.csv"), "cannot write none/it.csv"),
        (format!("{sweep} --report ."), "cannot write ."),
        (tune.into(), "--minimize"),
        (format!("{tune} --minimize {DELAY} --maximize {DELAY}"), "cannot be used with"),
        (format!("{tune} --minimize totals.delay_p99"), "did you mean `delay_p99_ns`"),
        (format!("{tune} --minimize {DELAY} --budget 2"), "too few runs"),
        (format!("{tune} --minimize {DELAY} --time-limit 5"), "has no unit"),
        (format!("{tune} --minimize {DELAY} --vary expect=[]"), "what the search must keep"),
        (format!("{tune} --minimize {DELAY} --output none/it.yaml"), "cannot write"),
    ] {
        assert_refused(&desk, &arguments, cause);
    }
}

#[cfg(not(feature = "wire"))]
#[test]
fn a_build_without_real_frames_says_so_before_the_search() {
    let tune = format!("tune it.yaml --vary link.speed=1G,2G --minimize {DELAY} --wire");
    assert!(Desk::with(SMALL).expect(3, &tune).1.starts_with("error: this needs real frames"));
}
