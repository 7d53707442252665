//! A guest with a Soft-RoCE device.

use std::net::IpAddr;

use crate::guest::{Guest, Machine, Nic};
use crate::support::Place;

pub(crate) struct SoftRoce(Guest);

impl SoftRoce {
    /// Guests 1 and 2, on `tap1` and `tap2`. Each has 192.0.2.N and 2001:db8::N in a common
    /// subnet, and 10.0.N.1 and fd00:N::1 in its own.
    pub(crate) fn pair(place: &Place) -> [Self; 2] {
        let boot = |n| {
            let device = format!("virtio-net-pci,mac=02:00:00:00:00:0{n}");
            let nics = vec![Nic { tap: format!("tap{n}"), device, queues: 1, has_carrier: true }];
            let machine =
                Machine { suite: "bookworm", cpus: 1, mebibytes: 320, nics, has_weir: false };
            let guest = Guest::boot(place, &machine);
            place.sh(&format!("ip link set tap{n} mtu 4200"));
            (n, guest)
        };
        [1, 2].map(boot).map(|(n, mut guest)| {
            guest.sh(&format!(
                "modprobe -a virtio_pci virtio_net rdma_rxe rdma_ucm tcp_dctcp; \
                 ip link set lo up; ip link set eth0 mtu 4200 up; \
                 ip address add 192.0.2.{n}/24 dev eth0; ip address add 2001:db8::{n}/64 dev eth0 nodad; \
                 ip address add 10.0.{n}.1/24 dev eth0; ip address add fd00:{n}::1/64 dev eth0 nodad; \
                 ip route add default via 10.0.{n}.254; ip route add default via fd00:{n}::fe; \
                 rdma link add rxe0 type rxe netdev eth0"
            ));
            Self(guest)
        })
    }

    pub(super) fn sh(&mut self, line: &str) -> String {
        self.0.sh(line)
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
        let text = address.segments().map(|segment| format!("{segment:04x}")).join(":");
        self.sh(&format!("cd {PORT}/gids; grep -ls {text} $(seq 0 9) | grep -m 1 .")).trim().into()
    }

    /// How often it has sent again, or seen a gap or a repeat, by its own counters.
    pub(crate) fn retransmissions(&mut self) -> u64 {
        let names = "completer_retry_err rcvd_seq_err out_of_seq_request duplicate_request";
        let counts = self.sh(&format!("cd {PORT}/hw_counters; sleep 0.1; cat {names}"));
        counts.lines().map(|count| count.parse::<u64>().unwrap()).sum()
    }
}

const PORT: &str = "/sys/class/infiniband/rxe0/ports/1";
