//! The Containerfile, from the source to the manual's commands.

use super::podman::Podman;
use super::{BOOTSTRAPPED, PODMAN};
use crate::CURL;
use crate::support::wait_until;

crate::tests![the_recipe_builds_and_serves_the_course_and_runs_a_lab[BOOTSTRAPPED, PODMAN, CURL]];

fn the_recipe_builds_and_serves_the_course_and_runs_a_lab() {
    let podman = Podman::with_image_from_source();

    // A published port arrives on the container's own address, under the name that the browser used.
    let course = podman.start("course", "weir");
    podman.sh(&format!(
        "ip link add course up type veth peer name eth0 netns {course}
         ip address add 192.0.2.1/24 dev course
         nsenter -t {course} -n sh -c 'ip link set eth0 up; ip address add 192.0.2.2/24 dev eth0'"
    ));
    let page = "curl --noproxy '*' -fsSL --connect-to ::192.0.2.2: http://127.0.0.1:8080";
    wait_until("the page is served", || podman.succeeds(&format!("{page} | grep -i '<!doctype'")));
    let status = podman.sh("podman stop course >/dev/null; podman wait course");
    assert_ne!(status.trim(), "137", "it had to be killed");

    let lab = "run --rm --privileged weir weir lab run incast --wire";
    assert!(include_str!("../../../docs/installing.md").contains(lab));
    let totals = |command: &str| {
        let results = podman.sh(&format!("{command} --json"));
        serde_json::from_str::<serde_json::Value>(&results).unwrap()["totals"].take()
    };
    let on_the_wire = totals(&format!("podman {lab}"));
    assert!(on_the_wire.is_object());
    assert_eq!(on_the_wire, totals("$WEIR lab run incast"));

    let refusal = podman.sh(&format!("podman {} 2>&1 || echo $?", lab.replace("--privileged", "")));
    assert!(refusal.contains("CAP_NET_ADMIN") && refusal.ends_with("3\n"), "{refusal}");
}
