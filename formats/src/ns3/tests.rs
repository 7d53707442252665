use proptest::prelude::*;

use super::*;

const TOPOLOGY: &str =
    "4 1 3\n0\n0 1 100Gbps 0.001ms 0\n0 2 100Gbps 1000ns 0\n0 3 25Gbps 1.2345us 0.001\n";

fn import(topology: &str, flows: &str) -> Result<Import, String> {
    convert(Rows::new("topology", topology), Some(Rows::new("flows", flows)), (None, None))
        .map_err(|failure| failure.to_string())
}

#[test]
fn the_three_flow_formats_give_one_lab() {
    let expected = "topology:
  switches: [s0]
  hosts: [h1, h2, h3]
  links:
    - { between: [s0, h1], speed: 100G, cable: 1us }
    - { between: [s0, h2], speed: 100G, cable: 1us }
    - { between: [s0, h3], speed: 25G, cable: 1234.5ns, loss: { rate: 0.001, frames: all } }
switch: { queueing: output_fifo }
host: { congestion_control: none }   # or dcqcn
traffic:
  f1: { from: h2, to: h1, size: 5000B, start: 0s }
  f2: { from: h3, to: h1, size: 7000B, start: 1.5us }
";
    assert_eq!(
        import(TOPOLOGY, "2\n2 1 3 100 5000 2\n3 1 3 200 7000 2.0000015").unwrap().yaml,
        expected
    );
    assert_eq!(import(TOPOLOGY, "2\n2 1 3 5000 2.0\n3 1 3 7000 2.0000015").unwrap().yaml, expected);
    let with_stops = import(TOPOLOGY, "2\n2 1 3 5 2.0 3.0\n3 1 3 7 2.0000015 3.0").unwrap().yaml;
    assert_eq!(with_stops.replace(", stop: 1s", ""), expected);
}

#[test]
fn surplus_rows_prose_and_crlf_change_nothing_but_the_notes() {
    let untidy =
        format!("{TOPOLOGY}0 4 25Gbps 0.001ms 0\n\nFirst line: totals\n...").replace('\n', " \r\n");
    let (clean, untidy) = (
        import(TOPOLOGY, "1\n2 1 3 100 5000 2").unwrap(),
        import(&untidy, "1\n\n2\t1 3 100 5000 2\n9 1 3 100 1 2\nprose").unwrap(),
    );
    assert_eq!(untidy.yaml, clean.yaml);
    assert_eq!(
        untidy.notes.iter().filter(|note| note.contains("the 1 rows after them")).count(),
        2
    );
}

#[test]
fn a_bad_row_is_named_by_file_and_line() {
    for (topology, flows, expected) in [
        ("4 1 3\n0\n0 1 100Gbps 1us 0", "0", "topology: it ends before link 2 of the 3"),
        ("2 1 1\n0\n0 7 100Gbps 1us 0", "0", "topology:3: there is no node 7"),
        ("2 1 1\n0\n\n0 1 100 1us 0", "0", "topology:4: `100bps` is below the lowest"),
        ("2 1 1\n0\n1 1 1Gbps 1us 0", "0", "topology:3: a link joins two different"),
        (TOPOLOGY, "1\n0 1 3 100 5000 2", "flows:2: node 0 is not a host"),
        (TOPOLOGY, "1\n2 1 3 100 2 3", "flows:2: the last columns could be"),
        (
            TOPOLOGY,
            "2\n2 1 3 100 5000 2\n2 1 3 5000 2",
            "flows:3: expected `src dst priority dport bytes start`",
        ),
    ] {
        let message = import(topology, flows).unwrap_err();
        assert!(message.starts_with(expected), "{message}");
    }
}

proptest! {
    #[test]
    fn damaged_files_are_imported_or_refused_with_a_place(at in 0..70_usize, word in "[0-9 \n.a-]{0,20}", flows in "1\n[0-3 .]{0,16}") {
        let topology = [&TOPOLOGY[..at], &word, &TOPOLOGY[at + 1..]].concat();
        if let Err(message) = import(&topology, &flows) {
            prop_assert!(["topology:", "flows:", "the imported lab:"].iter().any(|place| message.starts_with(place)), "{message}");
        }
    }
}
