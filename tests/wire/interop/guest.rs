//! A QEMU guest with Debian's kernel and a Soft-RoCE device, on a tap.

use std::io::{BufRead, BufReader, Write};
use std::net::IpAddr;
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::support::Place;

pub(super) struct Guest {
    number: usize,
    qemu: Child,
    output: BufReader<ChildStdout>,
}

impl Guest {
    /// Guests 1 and 2, on `tap1` and `tap2`. Each has 192.0.2.N and 2001:db8::N in a common
    /// subnet, and 10.0.N.1 and fd00:N::1 in its own.
    pub(super) fn pair(place: &Place) -> [Self; 2] {
        [1, 2].map(|number| Self::boot(place, number)).map(|mut guest| {
            let n = guest.number;
            guest.finish();
            // Busybox's shell would take its own `ip`.
            guest.sh(&format!(
                "ip() {{ /programs/ip \"$@\"; }}; ip link set lo up; ip link set eth0 mtu 4200 up; \
                 ip address add 192.0.2.{n}/24 dev eth0; ip address add 2001:db8::{n}/64 dev eth0 nodad; \
                 ip address add 10.0.{n}.1/24 dev eth0; ip address add fd00:{n}::1/64 dev eth0 nodad; \
                 ip route add default via 10.0.{n}.254; ip route add default via fd00:{n}::fe; \
                 rdma link add rxe0 type rxe netdev eth0"
            ));
            guest
        })
    }

    fn boot(place: &Place, number: usize) -> Self {
        let tap = format!("tap{number}");
        place.sh(&format!("ip tuntap add {tap} mode tap; ip link set {tap} mtu 4200 up"));
        // Emulated, since nested KVM may hang. Without a header, the guest offloads nothing.
        let options = format!(
            "-accel tcg -m 256 -nodefaults -display none -no-reboot -serial null -serial stdio \
             -kernel target/guest/kernel -initrd target/guest/initrd \
             -netdev tap,id=wire,ifname={tap},script=no,downscript=no,vnet_hdr=off \
             -device virtio-net-pci,netdev=wire,mac=02:00:00:00:00:0{number},romfile="
        );
        let mut command = Command::new("qemu-system-x86_64");
        command.args(options.split_whitespace());
        command
            .args(["-append", "quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut qemu = place.inside(|| command.spawn().unwrap());
        Self { number, output: BufReader::new(qemu.stdout.take().unwrap()), qemu }
    }

    /// Runs one line of shell, which must succeed, and returns what it prints.
    pub(super) fn sh(&mut self, line: &str) -> String {
        assert!(!line.contains('\n'), "{line}");
        writeln!(self.qemu.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.finish()
    }

    fn finish(&mut self) -> String {
        let mut printed = String::new();
        for line in (&mut self.output).lines().map(Result::unwrap) {
            if let Some(status) = line.strip_prefix("status ") {
                assert_eq!(status, "0", "guest {}: {printed}", self.number);
                return printed;
            }
            printed += &(line + "\n");
        }
        panic!("guest {} ended: {printed}", self.number);
    }

    /// Starts `server`, runs `client` once `is_listening` succeeds, and requires both to succeed.
    pub(super) fn serve(
        &mut self,
        server: &str,
        is_listening: &str,
        client: impl FnOnce() -> String,
    ) -> String {
        self.sh(&format!(
            ": >/tmp/status; (set +e; {server}; echo $? >/tmp/status) >/tmp/log 2>&1 & \
             until {is_listening} || [ -s /tmp/status ]; do sleep 0.05; done"
        ));
        let printed = client();
        self.sh(
            "until [ -s /tmp/status ]; do sleep 0.05; done; cat /tmp/log; exit $(cat /tmp/status)",
        );
        printed
    }

    /// The index of the GID that stands for one of its addresses.
    pub(super) fn gid(&mut self, address: IpAddr) -> String {
        let address = match address {
            IpAddr::V4(address) => address.to_ipv6_mapped(),
            IpAddr::V6(address) => address,
        };
        let text = address.segments().map(|it| format!("{it:04x}")).join(":");
        self.sh(&format!("cd {PORT}/gids; grep -ls {text} $(seq 0 9) | grep -m 1 .")).trim().into()
    }

    /// How often it has sent again, or seen a gap or a repeat, by its own counters.
    pub(super) fn retransmissions(&mut self) -> u64 {
        let names = "completer_retry_err rcvd_seq_err out_of_seq_request duplicate_request";
        let counts = self.sh(&format!("cd {PORT}/hw_counters; sleep 0.1; cat {names}"));
        counts.lines().map(|count| count.parse::<u64>().unwrap()).sum()
    }
}

const PORT: &str = "/sys/class/infiniband/rxe0/ports/1";

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.qemu.kill();
        let _ = self.qemu.wait();
    }
}
