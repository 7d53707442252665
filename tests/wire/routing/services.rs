//! Programs that we did not write, running on a switch.

use super::{address_of, routed_hosts};
use crate::support::{Process, wait_until};

/// Host 1 is a client with no address, and host 2 the DHCP server.
pub(super) fn a_host_is_served_by_a_relay_and_radvd_and_logs_in_by_ssh() {
    let (middle, hosts, switch) = routed_hosts(2, "");
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().display();
    let [client, server] = &hosts[..] else { unreachable!() };
    client.sh("ip address flush dev eth0 scope global");
    middle.sh(&format!(
        "cd {own}; touch leases
         for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
         echo 'interface w-p1 {{ AdvSendAdvert on; MinRtrAdvInterval 3; MaxRtrAdvInterval 4;
           prefix fd00:1::/64 {{}}; }};' >radvd.conf
         printf '#!/bin/sh\\n[ $reason != BOUND ] || {{
           ip address add $new_ip_address/$new_subnet_mask dev eth0
           ip route add default via $new_routers; }}\\n' >bound
         chmod +x bound"
    ));
    let _daemons: [Process; 4] = [
        server.start(
            &format!(
                "dnsmasq --no-daemon --conf-file=/dev/null --port=0 --no-ping --dhcp-leasefile={own}/leased \
                 --dhcp-range=10.0.1.77,10.0.1.77,255.255.255.0 --dhcp-option=option:router,10.0.1.254"
            ),
            "IP range",
        ),
        middle.start("dhcrelay -d -4 --no-pid -id w-p1 -iu w-p2 10.0.2.1", "fallback"),
        middle.start(&format!("radvd -n -m stderr -C {own}/radvd.conf -p {own}/radvd.pid"), "started"),
        middle.start(
            &format!(
                "unshare -m sh -c 'mount -t tmpfs tmpfs /run; mkdir /run/sshd; exec /usr/sbin/sshd -De \
                 -f /dev/null -h {own}/host -o PidFile=none -o StrictModes=no -o UsePAM=yes \
                 -o AuthorizedKeysFile={own}/user.pub'"
            ),
            "Server listening on ::",
        ),
    ];
    let _client = client.start(
        &format!("dhclient -d -4 --no-pid -cf /dev/null -lf {own}/leases -sf {own}/bound eth0"),
        "bound to",
    );
    assert_eq!(address_of(client, "-4").as_deref(), Some("10.0.1.77"));
    wait_until("SLAAC has given an address", || address_of(client, "-6").is_some());
    let by_slaac = address_of(client, "-6").unwrap();
    assert!(by_slaac.starts_with("fd00:1::"), "{by_slaac}");

    for (source, target) in [("10.0.1.77", "10.0.2.254"), (&by_slaac, "fd00:2::fe")] {
        let said = client.sh(&format!(
            "ssh -F /dev/null -i {own}/user -o BatchMode=yes -o StrictHostKeyChecking=no \
             -o UserKnownHostsFile=/dev/null {target} 'echo $SSH_CONNECTION; head -c 1000000 /dev/zero'"
        ));
        let (line, bulk) = said.split_once('\n').unwrap();
        assert_eq!((line.split(' ').next(), bulk.len()), (Some(source), 1_000_000));
    }
    assert_eq!(crate::rig::Summary(switch.stop()).drops(), []);
}

pub(super) fn traceroute_passes_the_switch_and_ends_at_it() {
    for control_plane in ["builtin", "linux"] {
        let (_middle, hosts, _switch) = routed_hosts(2, &format!("control_plane: {control_plane}"));
        for (target, expected) in [
            ("10.0.2.1", &["10.0.1.254", "10.0.2.1"][..]),
            ("10.0.2.254", &["10.0.2.254"]),
            ("fd00:2::1", &["fd00:1::fe", "fd00:2::1"]),
            ("fd00:1::fe", &["fd00:1::fe"]),
        ] {
            let printed = hosts[0].sh(&format!("traceroute -n -q 1 -N 1 -m 4 {target}"));
            let hops = printed.lines().skip(1).filter_map(|line| line.split_whitespace().nth(1));
            assert_eq!(Vec::from_iter(hops), expected, "{control_plane}: {printed}");
        }
    }
}
