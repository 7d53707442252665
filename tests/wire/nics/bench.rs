//! A guest that is a switch, with a raw socket at the far end of each NIC's cable.

use std::time::Duration;

use serde_json::Value;

use crate::guest::{Guest, Machine, Nic};
use crate::rig::{LEAST_CAPABILITIES, Summary, for_cut_through};
use crate::support::{Place, RawSocket};

pub(super) const PORTS: &str = "eth0 eth1 eth2";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Device {
    E1000e,
    Virtio,
    VirtioMultiQueue,
    Igb,
}

impl Device {
    pub(super) const ALL: [Self; 4] =
        [Self::E1000e, Self::Virtio, Self::VirtioMultiQueue, Self::Igb];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::E1000e => "e1000e",
            Self::Virtio => "virtio",
            Self::VirtioMultiQueue => "virtio_4_queues",
            Self::Igb => "igb",
        }
    }

    fn nic(self, number: usize) -> Nic {
        // Zero-copy needs the DMA API.
        let virtio = "virtio-net-pci,disable-legacy=on,iommu_platform=on";
        let (device, queues) = match self {
            Self::E1000e | Self::Igb => (self.name().into(), 1),
            Self::Virtio => (virtio.into(), 1),
            Self::VirtioMultiQueue => (format!("{virtio},mq=on,vectors=10"), 4),
        };
        let device = format!("{device},mac=02:00:00:00:01:0{number}");
        Nic { tap: format!("port{number}"), device, queues, has_carrier: true }
    }
}

pub(super) struct Bench {
    pub(super) guest: Guest,
    pub(super) place: Place,
    /// What its switches get beyond their four capabilities.
    pub(super) capabilities: &'static str,
    sockets: Vec<RawSocket>,
}

impl Bench {
    pub(super) fn new(suite: &str, device: Device) -> Self {
        Self::in_place(Place::new().silenced(), suite, device, |_| {})
    }

    /// Three NICs, on the taps `port1` to `port3`. With two CPUs their drivers start several queues.
    pub(super) fn in_place(
        place: Place,
        suite: &str,
        device: Device,
        adjust: impl FnOnce(&mut [Nic]),
    ) -> Self {
        let mut nics: Vec<_> = (1..=3).map(|number| device.nic(number)).collect();
        adjust(&mut nics);
        let machine = Machine { suite, cpus: 2, mebibytes: 2048, nics, has_weir: true };
        let mut guest = Guest::boot(&place, &machine);
        guest.sh("echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; \
                  modprobe -a virtio_pci virtio_net igb e1000e");
        let sockets = (1..=3).map(|number| place.socket(&format!("port{number}"))).collect();
        Self { guest, place, capabilities: for_cut_through(), sockets }
    }

    /// Host N is behind `ethN-1`.
    pub(super) fn host(&self, number: usize) -> &RawSocket {
        &self.sockets[number - 1]
    }

    /// Runs a switch. Returns what it printed up to `ready`, or else its exit status too.
    pub(super) fn try_start(&mut self, arguments: &str) -> Result<String, (i32, String)> {
        for socket in &self.sockets {
            socket.drain();
        }
        let (variant, more) = (crate::support::variant(), self.capabilities);
        let printed = self.guest.sh(&format!(
            "cd /tmp; : >log; : >status; \
             (set +e; {LEAST_CAPABILITIES}{more} $WEIR run {arguments} {variant} --json >summary 2>log & \
              echo $! >pid; wait $!; echo $? >status) >/dev/null 2>&1 & \
             until grep -q ^ready log || [ -s status ]; do sleep 0.02; done; cat log"
        ));
        if printed.contains("\nready:") {
            return Ok(printed);
        }
        Err((self.guest.sh("cat /tmp/status").trim().parse().unwrap(), printed))
    }

    #[track_caller]
    pub(super) fn start(&mut self, arguments: &str) -> String {
        self.try_start(arguments).unwrap()
    }

    pub(super) fn show(&mut self, topic: &str) -> Value {
        serde_json::from_str(&self.guest.sh(&format!("$WEIR show --json {topic}"))).unwrap()
    }

    pub(super) fn counters(&mut self) -> Summary {
        Summary(self.show("counters"))
    }

    /// Returns the switch's exit status and its log.
    pub(super) fn signal(&mut self, name: &str) -> (i32, String) {
        self.guest.output(&format!(
            "cd /tmp; kill -{name} $(cat pid); until [ -s status ]; do sleep 0.05; done; cat log; \
             exit $(cat status)"
        ))
    }

    pub(super) fn stop(&mut self) -> Summary {
        let (status, log) = self.signal("TERM");
        assert!(status == 0 && !log.contains("warning"), "{log}");
        Summary(serde_json::from_str(&self.guest.sh("cat /tmp/summary")).unwrap())
    }

    /// The next frame for a host, LLDP aside, unless none comes for this long.
    pub(super) fn next_for(&self, host: usize, wait: Duration) -> Option<(Vec<u8>, Duration)> {
        std::iter::from_fn(|| self.host(host).receive_within(wait))
            .find(|(frame, _)| frame[12..14] != [0x88, 0xcc])
    }

    /// Fails if the guest's kernel has complained of anything since it booted.
    pub(super) fn assert_the_kernel_is_content(&mut self) {
        let log = self.guest.sh("dmesg | sed -n '/Run .init as init/,$p'");
        assert!(!["WARNING:", "BUG:", "Call Trace"].iter().any(|sign| log.contains(sign)), "{log}");
    }
}
