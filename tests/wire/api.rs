//! The API's doors, and `weir show`.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::net::UnixStream;

use crate::rig::{API, Rig};
use crate::support::frames::{LOSSLESS, pfc, udp};
use crate::{CURL, SETPRIV};

crate::tests![
    on_tcp_changes_need_the_token_and_other_sites_are_refused[CURL],
    only_the_owner_and_group_can_open_the_socket[CURL, SETPRIV],
    stuck_clients_stall_neither_frames_nor_other_clients,
    every_topic_shows_what_happened_and_clear_starts_afresh,
];

fn on_tcp_changes_need_the_token_and_other_sites_are_refused() {
    let rig = Rig::new(&["", ""], "");
    let token =
        rig.switch.printed.split("the token ").nth(1).unwrap().split_whitespace().next().unwrap();
    let status = |options: &str, route: &str| {
        rig.place.sh(&format!(
            "curl --noproxy '*' -s -o /dev/null -w '%{{http_code}}' {options} 'http://{API}{route}'"
        ))
    };
    let (set, right) =
        (r#"-X PATCH -d '{"set": ["seed=5"]}'"#, format!("-H 'Authorization: Bearer {token}'"));
    for (options, route, expected) in [
        (String::new(), "/v1/ports", "200"),
        (format!("-H 'Origin: http://{API}' -H 'Sec-Fetch-Site: same-origin'"), "/metrics", "200"),
        ("-H 'Host: localhost:9600'".into(), "/v1/status", "200"),
        (String::new(), "/v2/ports", "404"),
        (set.into(), "/v1/config", "401"),
        (format!("{set} -H 'Authorization: Bearer {}'", &token[1..]), "/v1/config", "401"),
        ("-X POST".into(), "/v1/clear", "401"),
        (String::new(), "/v1/capture", "401"),
        ("-H 'Origin: http://other.example'".into(), "/v1/config", "403"),
        ("-H 'Sec-Fetch-Site: cross-site'".into(), "/metrics", "403"),
        ("-H 'Host: rebound.example:9600'".into(), "/v1/config", "403"),
        (format!("{set} {right} -H 'Origin: null'"), "/v1/config", "403"),
        (format!("{set} {right}"), "/v1/config?dryrun=true", "400"),
        (format!("{set} {right}"), "/v1/config?dry_run=true", "200"),
        (format!("-X PUT -d 'ports: [' {right}"), "/v1/config", "400"),
    ] {
        assert_eq!(status(&options, route), expected, "{options} {route}");
        assert!(rig.place.show("config")["seed"].is_null());
    }
    assert_eq!(status(&format!("{set} {right}"), "/v1/config"), "200");
    assert_eq!(rig.place.show("config")["seed"], 5);
    let put = format!("curl -s -X PUT --data-binary @- {right} http://{API}/v1/config");
    let answer = rig.place.sh(&format!("head -c 16000001 /dev/zero | {put}"));
    assert!(answer.contains("a request is at most 16MB"), "{answer}");
}

fn only_the_owner_and_group_can_open_the_socket() {
    let (place, folder) = (crate::support::Place::new(), tempfile::tempdir().unwrap());
    let socket = folder.path().join("weir.sock").display().to_string();
    place.sh(&format!("ip link add p1 type veth; chmod 755 {}", folder.path().display()));
    let _switch =
        place.start(&format!("sh -c 'umask 0; exec $WEIR run p1 --socket {socket}'"), "ready");
    let opens = |group: u32| {
        let curl = format!("curl -sf --unix-socket {socket} http://localhost/v1/status");
        place
            .output(&format!("setpriv --reuid 65534 --regid {group} --clear-groups {curl}"))
            .status
            .success()
    };
    assert_eq!((opens(0), opens(65534)), (true, false));
}

fn stuck_clients_stall_neither_frames_nor_other_clients() {
    let rig = Rig::new(&["", ""], "");
    let requests = [
        "GET /metrics HTTP/1.1\r\n".into(),
        format!("GET /metrics HTTP/1.1\r\nHost: {API}\r\n\r\n").repeat(500),
    ];
    // A killed switch leaves its socket, and the kernel gives its namespace's number to another.
    let paths = rig.place.sh("ls /run/weir/$(stat -Lc %i /proc/self/ns/net)*");
    let path = paths.lines().find(|path| UnixStream::connect(path).is_ok()).unwrap();
    let _idle = Vec::from_iter((0..300).map(|_| UnixStream::connect(path).unwrap()));
    let _stuck: Vec<_> = (0..20)
        .map(|number| {
            let mut client = rig.place.inside(|| TcpStream::connect(API).unwrap());
            client.write_all(requests[number % 2].as_bytes()).unwrap();
            client
        })
        .collect();
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 500);
    rig.place.sh("$WEIR set seed=1");
    assert_eq!(rig.place.show("ports p1")["ports"][0]["rx_frames"], 500);
    assert_eq!(rig.stop().drops(), []);
}

fn every_topic_shows_what_happened_and_clear_starts_afresh() {
    let settings = "classes: {roce: {reserved: 0, limit: {static: 10KiB}, headroom: 5KiB, ecn: {min: 0, max: 0}}}
gateways: {1: 10.0.0.254/24}\nroutes: {default: 10.0.0.9}\nwatchdog: {detect: 100s}";
    let rig = Rig::new(&["speed: 1G", "speed: 1M"], settings);
    rig.host(2).send(&pfc(&[3], u16::MAX));
    rig.settle();
    rig.send(1, &udp(7, 2, LOSSLESS, 1024), 18);
    let has = |topic: &str, words: &str| {
        let text = rig.place.sh(&format!("$WEIR show {topic}"));
        assert!(
            text.split_whitespace().collect::<Vec<_>>().join(" ").contains(words),
            "{words}\n{text}"
        );
    };
    has("ports", "p2 p2 up 1M 1500 native XDP, copy 1 60B");
    has("pfc", "p1 roce 3 10.2KB / 10.2KB");
    has("queues", "p2 roce 50 0 0B 15.4KB / 15.4KB 0B / 0B 0");
    has("buffers", "p1 roce 18 0B / 0B / 0B 10.2KB / 10.2KB / 10.2KB 5.12KB / 5.12KB / 5.12KB");
    has("drops", "p1 roce 3 headroom_full");
    has("macs", "02:00:00:00:00:07 1 p1 no");
    has("routes", "0.0.0.0/0 10.0.0.9 VLAN 1");
    has("watchdog p2", "p2 roce operational drop 100s / 100s 0 / 0 0");
    has("neighbors", "No neighbour");
    has("findings", "the peer needed 8.19KB of headroom");

    rig.host(2).send(&pfc(&[3], 0));
    // The router announces its address on this port too.
    for _ in 0..15 {
        while rig.host(2).receive().len() != 1024 {}
    }
    let latency = &rig.place.show("latency p2")["latency"][1];
    assert!(
        latency["tx_frames"] == 15
            && latency["delay_max_ns"].as_u64() > Some(14 * 8_384_000 - 30_000_000)
    );

    rig.place.sh("$WEIR clear");
    has("drops", "No frame has been dropped");
    has("buffers", "p1 roce 0 0B / 0B / 0B 0B / 0B / 10.2KB 0B / 0B / 5.12KB");
    has("findings", "nothing wrong");
    has("latency", "p2 roce 0 0s 0s 0s");
    assert_eq!(rig.stop().drops(), [("headroom_full", 3)]);
}
