//! Files as people save them, and as they get them wrong.

use super::Desk;

const CLEAN: &str = "ports:
  a: { speed: 100M, mtu: 4200, cable: 2km, reaction: 5ms }
  b: { speed: 100M, mtu: 4200, cable: 2km, reaction: 5ms }
buffer:
  shared: 4MB
classes:
  roce:
    limit: { alpha: 1/4 }
    weight: 70
    ecn: { min: 20KB, max: 80KB, probability: 5% }
";

fn respelt(pairs: &[(&str, &str)]) -> String {
    pairs.iter().fold(CLEAN.into(), |text: String, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    })
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_settings() {
    let clean = Desk::with(CLEAN).check(&[]);
    let port = "{ speed: 100M, mtu: 4200, cable: 2km, reaction: 5ms }";
    for text in [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        format!("\u{feff}---\r\n{}...\r\n", CLEAN.replace('\n', " # note\r\n")),
        format!("x-port: &port {port}\n{}", respelt(&[(port, "*port")])),
        format!("x-port: &port {port}\n{}", respelt(&[(port, "{ <<: *port }")])),
        respelt(&[("4200", "'4200'"), ("70", "\"70\""), ("1/4", "\"0.25\"")]),
        respelt(&[("100M", "100 Mb/s"), ("2km", "2000 m"), ("5ms", "5000us"), ("4MB", "4000 kB")]),
        respelt(&[
            ("100M", "0.1Gbps"),
            ("2km", "10\u{b5}s"),
            ("1/4", "25%"),
            ("y: 5%", "y: 0.05"),
            ("20KB", "20_000"),
        ]),
    ] {
        assert_eq!(Desk::with(&text).check(&[]), clean, "{text}");
    }
    for change in [
        ("100M", "200M"),
        ("2km", "3km"),
        ("5ms", "6ms"),
        ("4MB", "4MiB"),
        ("1/4", "1/2"),
        ("70", "71"),
        ("5%", "6%"),
    ] {
        assert_ne!(Desk::with(&respelt(&[change])).check(&[]), clean, "{change:?}");
    }
}

#[test]
fn a_mistake_gets_its_file_line_and_cause() {
    for (change, line, cause) in [
        (("weight", "wieght"), 9, "unknown key `wieght`; did you mean `weight`?"),
        (("  b:", "  a:"), 3, "duplicate key `a`, first on line 2"),
        (("4MB", "900TB"), 5, "buffer.shared: the most is 100GB"),
        (("4MB", "1e30GB"), 5, "absurdly large"),
        (("4MB", "4M"), 5, "could be 4MB or 4MiB"),
        (("80KB", "-80KB"), 10, "is negative"),
    ] {
        for ending in ["\n", "\r\n"] {
            let desk = Desk::with(&respelt(&[change]).replace('\n', ending));
            let (output, message) = desk.expect(2, &["check", "it.yaml", "--json"]);
            assert!(message.starts_with(&format!("error: it.yaml:{line}:")), "{message}");
            assert!(message.contains(cause) && output.is_empty(), "{message}");
        }
    }
}

#[test]
fn a_lab_with_its_topology_misspelt_is_still_read_as_a_lab() {
    let (_, message) =
        Desk::with("traffic: {}\ntopolgy: {star: {hosts: 2}}").expect(2, &["check", "it.yaml"]);
    assert!(
        message.contains("it.yaml:2:1: unknown key `topolgy`; did you mean `topology`?"),
        "{message}"
    );
}

#[test]
fn an_empty_file_is_not_taken_for_a_profile() {
    let (_, message) = Desk::with("# nothing\n").expect(2, &["check", "it.yaml"]);
    assert!(message.starts_with("error: it.yaml: ports:"), "{message}");
}
