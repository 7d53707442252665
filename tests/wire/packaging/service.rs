//! The unit, in a guest that boots Debian's kernel and systemd.

use super::{BOOTSTRAPPED, DEBIAN, manual_block, pack};
use crate::guest::{Guest, Machine, Nic, QEMU};
use crate::support::frames::{LOSSLESS, udp};
use crate::support::{Place, RawSocket, wait_until};

crate::tests![the_unit_runs_from_boot_to_purge[BOOTSTRAPPED, QEMU]];

const MANUAL: &str = include_str!("../../../docs/service.md");
const FILE: &str = "/etc/weir/switch.yaml";
const BRIDGE: &str = "{lldp: off, port_defaults: {speed: 10M}, ports: {enp1s0: {}, enp2s0: {}}}";

struct Server {
    guest: Guest,
    hosts: [RawSocket; 2],
    /// It has the other ends of the guest's NICs, `port1` and `port2`.
    outside: Place,
}

/// One guest serves every step, since it is slow to boot.
fn the_unit_runs_from_boot_to_purge() {
    let mut server = Server::boot();
    for step in [
        Server::starts_at_boot_in_its_sandbox,
        Server::reloads_a_good_file_and_refuses_a_bad_one,
        Server::comes_back_after_a_crash,
        Server::lets_its_group_change_and_save,
        Server::takes_the_manuals_options,
        Server::has_linux_as_its_control_plane,
        Server::does_not_retry_a_bad_file,
        Server::outlasts_an_upgrade_and_stops_at_removal,
        Server::installs_without_the_package,
    ] {
        step(&mut server);
    }
}

impl Server {
    fn boot() -> Self {
        let (outside, folder) = (Place::new().silenced(), tempfile::tempdir().unwrap());
        let home = folder.path().join("debian/root");
        pack(&home);
        let before_boot = format!(
            "dpkg --install /root/weir_*.deb; echo '{BRIDGE}' >{FILE}; systemctl enable weir"
        );
        for (name, text) in [
            ("before-boot", &*before_boot),
            ("switch.yaml", BRIDGE),
            ("by-hand", manual_block(MANUAL, "Without the package")),
            ("options", manual_block(MANUAL, "Options")),
        ] {
            std::fs::write(home.join(name), text).unwrap();
        }
        outside.sh(&format!(
            "cp -r packaging {0}/debian/root; chmod 755 {0}
             (cat {DEBIAN}/root.cpio; cd {0}; find debian | cpio -o -H newc --quiet) >{DEBIAN}/initrd",
            folder.path().display()
        ));

        let nic = |tap: &str| Nic {
            tap: tap.into(),
            device: "virtio-net-pci".into(),
            queues: 1,
            has_carrier: true,
        };
        let nics = vec![nic("port1"), nic("port2")];
        let machine = Machine { suite: "debian", cpus: 1, mebibytes: 2048, nics, has_weir: false };
        let guest = Guest::boot(&outside, &machine);
        Self { guest, hosts: ["port1", "port2"].map(|tap| outside.socket(tap)), outside }
    }

    #[track_caller]
    fn sh(&mut self, line: &str) -> String {
        let with_journal =
            format!("({line}) || {{ journalctl -n 40 -u weir --no-pager; exit 1; }}");
        self.guest.sh(&with_journal).trim().into()
    }

    fn property(&mut self, name: &str) -> String {
        self.sh(&format!("systemctl show weir --value --property {name}"))
    }

    fn write(&mut self, settings: &str) {
        self.sh(&format!("echo '{settings}' >{FILE}"));
    }

    fn assert_forwards(&self) {
        let frame = udp(1, 2, LOSSLESS, 1000);
        self.hosts[0].send(&frame);
        // The guest's own kernel may have spoken while the switch was not running.
        while self.hosts[1].receive() != frame {}
    }

    fn starts_at_boot_in_its_sandbox(&mut self) {
        self.sh("systemctl is-system-running --wait && systemctl is-active weir");
        self.assert_forwards();
        let process = self.property("MainPID");
        let status = self.sh(&format!("cat /proc/{process}/status"));
        for line in ["CapEff:\t0000008000007000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
            assert!(status.contains(line), "{line} in {status}");
        }
        assert_eq!(self.sh(&format!("stat -c %U /proc/{process}")), "weir");
        self.sh(&format!("! nsenter -t {process} -m touch /etc/other 2>/dev/null"));
    }

    fn reloads_a_good_file_and_refuses_a_bad_one(&mut self) {
        self.write(&BRIDGE.replace("10M", "20M"));
        self.sh("systemctl reload weir && weir show config | grep 20M");
        self.write("ports: 7");
        self.sh("! systemctl reload weir && weir show config | grep 20M");
        self.assert_forwards();
        self.write(BRIDGE);
    }

    fn comes_back_after_a_crash(&mut self) {
        let restarts = self.property("NRestarts");
        self.sh("systemctl kill --signal KILL weir && sleep 2 && weir wait --timeout 300s");
        assert_ne!(self.property("NRestarts"), restarts);
        self.assert_forwards();
    }

    fn lets_its_group_change_and_save(&mut self) {
        let set = "runuser -u someone -- weir set ports.enp1s0.cable=77m";
        self.sh(&format!("useradd someone && ! {set} && usermod -aG weir someone && {set}"));
        let inode = format!("stat -c %i {FILE}");
        let before = self.sh(&inode);
        self.sh("runuser -u someone -- weir save");
        assert_ne!(self.sh(&inode), before);
        assert_eq!(self.sh("ls -1A /etc/weir"), "switch.yaml\nswitch.yaml.bak");
        self.sh("systemctl restart weir && weir show config | grep 77m");
    }

    fn takes_the_manuals_options(&mut self) {
        self.write(&BRIDGE.replace("lldp: off", "lldp: off, dataplane: {realtime_priority: 10}"));
        self.sh("sh -e /root/options");
        self.sh(r#"bash -c 'exec 3<>/dev/tcp/127.0.0.1/9100; printf "GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n" >&3; grep -c ^weir_port_up <&3'"#);
        let process = self.property("MainPID");
        self.sh(&format!("chrt --all-tasks --pid {process} | grep SCHED_FIFO"));
        self.write(BRIDGE);
        self.sh("systemctl revert weir");
    }

    fn has_linux_as_its_control_plane(&mut self) {
        self.write(
            "{control_plane: linux, port_defaults: {speed: 10M}, \
             ports: {enp1s0: {addresses: [192.0.2.1/24]}, enp2s0: {addresses: [198.51.100.1/24]}}}",
        );
        self.sh("systemctl restart weir && ip route add 203.0.113.0/24 via 198.51.100.2");
        let far = Place::new();
        self.outside.sh(&format!(
            "ip link add far link port2 netns {} type macvlan
             ip address add 192.0.2.2/24 dev port1; ip route add 203.0.113.0/24 via 192.0.2.1",
            far.path()
        ));
        far.sh("ip address add 198.51.100.2/24 dev far; ip address add 203.0.113.1/32 dev far
                ip link set far up; ip route add default via 198.51.100.1");
        for address in ["192.0.2.1", "203.0.113.1"] {
            let ping = format!("ping -c 1 -W 2 {address}");
            wait_until(&ping, || self.outside.output(&ping).status.success());
        }
        self.sh("systemctl stop weir && ! ip link | grep w-enp");
    }

    fn does_not_retry_a_bad_file(&mut self) {
        self.write("ports: 7");
        self.sh("! systemctl restart weir && sleep 3");
        assert_eq!(
            [self.property("ActiveState"), self.property("ExecMainStatus")],
            ["failed", "2"]
        );
        self.write(BRIDGE);
    }

    fn outlasts_an_upgrade_and_stops_at_removal(&mut self) {
        // The switch that was killed could not turn it off.
        self.sh("ip link set enp1s0 promisc off && systemctl start weir");
        self.assert_forwards();
        let process = self.property("MainPID");
        self.sh("dpkg --install /root/weir_*.deb | grep 'systemctl restart weir'");
        assert_eq!(self.property("MainPID"), process);

        let is_taken = "ip -details link show enp1s0 | grep -e xdp -e 'promiscuity [1-9]'";
        self.sh(&format!("{is_taken} && dpkg --remove weir && ! {is_taken}"));
        self.sh(&format!("test ! -e /proc/{process}"));
        self.sh(&format!("journalctl --sync && journalctl _PID={process} | grep 'Frames out'"));
        assert_eq!(self.property("LoadState"), "not-found");

        self.sh("dpkg --purge weir && ! dpkg-statoverride --list /etc/weir");
        assert_eq!(self.sh("find /etc /usr /var/lib -name '*weir*'"), "/etc/weir");
    }

    fn installs_without_the_package(&mut self) {
        self.sh("userdel someone && userdel weir && rm -r /etc/weir /run/weir");
        self.sh("cd /root && dpkg-deb --extract weir_*.deb unpacked && mkdir target \
                 && mv unpacked/usr/bin target/release && sh -e by-hand");
        self.assert_forwards();
        self.sh("weir save");
    }
}
