//! Flows that wait for others, tables of flows, and hosts with several links.

mod support;

use support::{load, run};
use weir_runner::results::Results;

const STAR: &str = "topology: {star: {hosts: 4}}\nlink: {speed: 10G, cable: 1us}\n";

fn table(rows: &str) -> String {
    format!("{STAR}traffic: {{t: {{flows: {:?}}}}}", rows.replace(" | ", "\n"))
}

/// Each flow's start and end.
fn times(results: &Results) -> Vec<[u64; 2]> {
    let each = results.flows.iter().map(|flow| (flow.start_ns, flow.completion_ns.unwrap()));
    each.map(|(start, time)| [start, start + time]).collect()
}

#[test]
fn an_entry_starts_its_delay_after_the_last_flow_of_another() {
    let results = run(&format!(
        "{STAR}traffic: {{a: {{from: h1..h2, to: h3, size: 100KB}}, \
         b: {{from: h3, to: h4, size: 1KB, after: a, start: 50us}}}}"
    ));
    let [a, other, b] = times(&results)[..] else { panic!() };
    assert!(b[0].abs_diff(a[1].max(other[1]) + 50_000) <= 1, "{a:?} {other:?} {b:?}");
}

#[test]
fn a_row_can_wait_for_an_arrival_an_ack_or_a_cpu() {
    let results = run(&table(
        "id,from,to,size,start,cpu,after | a,h1,h2,1000,,, | b,h2,h3,1000,,,a.arrived | \
         c,h1,h4,1000,,,a | x,h4,,,20us,0, | y,h4,,,20us,0, | d,h4,h1,1000,,,x+y",
    ));
    let [a, b, c, d] = times(&results)[..] else { panic!() };
    // Two hops of 1,098 B at 0.8 ns, and two cables.
    assert!(b[0].abs_diff(2 * (878 + 1000)) <= 1, "{b:?}");
    assert!(c[0].abs_diff(a[1]) <= 1 && d[0] == 40_000, "{a:?} {c:?} {d:?}");
}

#[test]
fn a_table_reads_the_same_as_a_spreadsheet_saves_it() {
    let plain = times(&run(&table("from to size start_us | 1 2 5000 0 | 3 2 7000 1.5")));
    let saved =
        "\"From\";\"To\";\"Size\";\"Start\";\r | h1;h2;5KB;0s;\r | \r | h3;h2;7KB;1500ns;\r";
    assert_eq!(times(&run(&table(saved))), plain);
    assert_eq!(plain[1][0], 1500);
}

#[test]
fn a_bad_row_is_named() {
    for (rows, expected) in [
        ("id,from,to,size,after | a,h1,h2,1,b | b,h2,h1,1,a", "can never start"),
        ("id,from,to,size,after | a,h1,h2,1,c", "row 2: no row has the id `c`"),
        ("from,to,size | h1,h2,1 | h1,h9,1", "row 3: unknown host `h9`"),
        ("from,to,bytes | h1,h2,1", "unknown column `bytes`"),
    ] {
        let message = load(&table(rows)).err().unwrap();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_straggler_delays_each_iteration_by_its_own_lateness() {
    let time = |keys| {
        let job = format!("{{collective: all_reduce, size: 400KB, iterations: 3, {keys}}}");
        run(&format!("{STAR}traffic: {{j: {job}}}")).jobs[0].time_ns.unwrap()
    };
    let delay = time("compute: 1ms, stragglers: {h2: 2ms}") - time("compute: 1ms");
    assert!((5_800_000..=6_000_000).contains(&delay), "{delay}");
}

#[test]
fn a_host_sends_on_each_of_its_links_at_once() {
    run("topology: {rail: {servers: 2, rails: 2, scale_up: {speed: 400G}}}\nduration: 200us
traffic: {inside: {from: h1, to: h2}, across: {from: h1, to: h3}}
expect: ['links[from=h1, to=server1].utilisation > 99%', 'links[from=h1, to=rail1].utilisation > 99%',
  flows.inside.goodput_bps > 360G, flows.across.goodput_bps > 90G, totals.drops == 0]");
}

#[test]
fn a_links_overhead_sets_the_payloads_share_of_it() {
    run("topology: {star: {hosts: 2}}\nlink: {speed: 10G, overhead: 48B}\nhost: {path_mtu: 1000}
traffic: {t: {from: h1, to: h2, op: send}}\nduration: 11ms\nmeasure_from: 1ms
expect: [flows.t.goodput_bps within 0.05% of 9.542G]");
}

#[test]
fn a_lone_flow_has_no_slowdown_whatever_each_links_overhead() {
    for (links, keys) in [
        ("links: [{between: [h1, s1], overhead: 1000B}]", "size: 1MB"),
        ("link: {overhead: 0B}", "size: 40KB, message: 4B"),
    ] {
        run(&format!(
            "topology: {{star: {{hosts: 2}}}}\n{links}\ntraffic: {{t: {{from: h1, to: h2, {keys}}}}}
expect: [flows.t.slowdown within 1% of 1, flows.t.utilisation within 1% of 1]"
        ));
    }
}

#[test]
fn an_index_column_is_skipped_and_surplus_rows_are_noted() {
    assert_eq!(run(&table(",from,to,size | 0,h1,h2,1000")).totals.delivered_bytes, 1000);
    let counted =
        table("1 | 1 2 1000 | 2 3 1000").replace("flows:", "columns: [from, to, size], flows:");
    assert!(load(&counted).unwrap().notes()[0].contains("leaves out 1 rows"));
}
