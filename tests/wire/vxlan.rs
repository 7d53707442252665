//! Two switches, as if on two machines, joined by VXLAN.

use crate::load::{Load, SENDER};
use crate::rig::Summary;
use crate::support::{Place, wait_until};

crate::tests![a_link_across_vxlan_is_lossless];

fn a_link_across_vxlan_is_lossless() {
    let machines = [1, 2].map(|_| Place::new().silenced());
    machines[0].sh(&format!(
        "ip link add eth0 mtu 1600 type veth peer name eth0 mtu 1600 netns {}",
        machines[1].path()
    ));
    let switches = [(1, SENDER), (2, "speed: 5M")].map(|(n, port)| {
        let machine = &machines[n - 1];
        machine.sh(&format!(
            "ip address add 198.51.100.{n}/24 dev eth0; ip link set eth0 up
             ip link add tunnel mtu 1500 type vxlan id 26 remote 198.51.100.{} dstport 4789 nolearning
             ip link add host up type veth peer name p1",
            3 - n
        ));
        machine.switch(&format!(
            "ports: {{p1: {{{port}}}, tunnel: {{{SENDER}}}}}\nclasses: {{roce: {{limit: {{static: 30KB}}}}}}"
        ))
    });
    let load = Load::over(|host| machines[host - 1].socket("host"), &[1], 2);
    wait_until("pauses have reached the sender", || {
        Summary(machines[0].show("counters")).class(1, 3, "xon_sent") >= 10
    });
    assert_eq!(load.finish(), 0);

    let [near, far] = switches.map(|switch| Summary(switch.stop()));
    assert_eq!((near.drops(), far.drops()), (vec![], vec![]));
    assert!(near.class(2, 3, "xoff_received") >= 10 && near.class(2, 3, "paused_ns") > 0);
    assert_eq!(near.class(2, 3, "xoff_received"), far.class(2, 3, "xoff_sent"));
}
