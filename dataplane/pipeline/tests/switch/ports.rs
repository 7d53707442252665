//! Ports that are held, disabled or mirrored.

use weir_pipeline::settings::MIRROR_QUEUE;

use crate::bench::{Bench, LOSSLESS, LOSSY, pfc, settings, udp};

fn document(p2: &str, rest: &str) -> String {
    format!(
        "ports: {{p1: {{}}, p2: {{{p2}}}, p3: {{speed: 10M}}}}\n\
         static_macs: {{'02:00:00:00:00:02': p2}}\n\
         classes: {{roce: {{limit: {{static: 5KB}}, headroom: 100KB}}}}\n{rest}"
    )
}

fn ports(bench: &mut Bench, micros: u64) -> Vec<u8> {
    bench.run(micros).iter().map(|sent| sent.port).collect()
}

#[test]
fn a_held_port_fills_pauses_its_senders_and_then_sends_all_at_its_speed() {
    let mut bench = Bench::new(settings(&document("hold: true, burst: 1MB", "")));
    for _ in 0..20 {
        bench.give(1, &udp(1, 2, LOSSLESS, 1226));
    }
    assert_eq!(ports(&mut bench, 1000), [1], "only the XOFF leaves");
    bench.change(&document("burst: 1MB", ""), &[1, 2, 3]);
    let sent: Vec<_> = bench.run(1000).into_iter().filter(|sent| sent.port == 2).collect();
    // 1,250 bytes on the line take 10us at 1G.
    assert_eq!((sent.len(), sent[19].at.since(sent[0].at).as_nanos()), (20, 190_000));
    assert_eq!(bench.drops(), []);
}

#[test]
fn a_disabled_port_is_down_whatever_its_carrier() {
    let mut bench = Bench::new(settings(&document("hold: true", "")));
    bench.give(1, &udp(1, 2, LOSSY, 64));
    bench.change(&document("enabled: false", ""), &[1, 2, 3]);
    bench.run(10);
    bench.set_link(2, true);
    bench.give(1, &udp(1, 2, LOSSY, 64));
    bench.give(2, &udp(2, 1, LOSSY, 64));
    assert_eq!((ports(&mut bench, 100), bench.drops()), (vec![], vec![("port_disabled", 3)]));
    bench.change(&document("", ""), &[1, 2, 3]);
    bench.run(10);
    bench.give(1, &udp(1, 2, LOSSY, 64));
    assert_eq!(ports(&mut bench, 100), [2]);
}

#[test]
fn a_mirror_copies_frames_as_they_came_or_left_and_no_pause() {
    let frame = udp(1, 2, LOSSLESS, 100);
    let tagged = [&frame[..12], &[0x81, 0, 0x60, 1], &frame[12..]].concat();
    for (mirror, copies) in [
        ("from: p1, direction: in", vec![&frame]),
        ("from: p1, direction: out", vec![]),
        ("from: p2, direction: out", vec![&tagged]),
        ("from: [p1, p2]", vec![&frame, &tagged]),
    ] {
        let mirrors = format!("mirrors: {{m: {{{mirror}, to: p3}}}}");
        let mut bench = Bench::new(settings(&document("vlan: {trunk: 1}", &mirrors)));
        bench.give(1, &pfc(1 << 3, 0));
        bench.give(1, &frame);
        bench.give(3, &udp(3, 2, LOSSY, 64));
        let sent = bench.run(1000);
        let to =
            |port| Vec::from_iter(sent.iter().filter(|it| it.port == port).map(|it| &it.frame));
        assert_eq!((to(2), to(3)), (vec![&tagged], copies), "{mirror}");
        assert_eq!(bench.drops(), [("mirror_port", 1)]);
    }
}

#[test]
fn a_slow_mirror_loses_copies_and_never_holds_up_the_traffic() {
    let mut bench = Bench::new(settings(&document("", "mirrors: {m: {from: p1, to: p3}}")));
    let mut sent = Vec::new();
    for _ in 0..2000 {
        bench.give(1, &udp(1, 2, LOSSLESS, 1226));
        sent.extend(ports(&mut bench, 10));
    }
    let count = |port| sent.iter().filter(|&&it| it == port).count();
    assert_eq!((count(1), count(2)), (0, 2000));
    let lost = 2000 - count(3) - bench.switch.queued_frames() as usize;
    assert!(bench.switch.queued_frames() as usize >= MIRROR_QUEUE - 1);
    assert_eq!(bench.drops(), [("mirror_full", lost as u64)]);
}
