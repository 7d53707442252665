//! Plans for kernels and NICs that tests cannot have, from made-up facts.

use weir_config::yaml::Node;
use weir_linux::examine::{Channels, Dcb, FlowControl, Interface, Offload, XdpSupport};
use weir_pipeline::units::{Bytes, Rate};

use super::*;

pub(crate) const FULL_XDP: XdpSupport =
    XdpSupport { native: true, redirect: true, multi_buffer: true, zero_copy: true };

/// The kernel of a machine with 8GB of memory.
pub(crate) fn kernel(release: &str) -> Kernel {
    let mut kernel = Kernel {
        release: release.into(),
        has_multi_buffer: false,
        possible_cpus: 4,
        total_memory: Bytes(7_800_000_000),
        available_memory: Some(Bytes(6_000_000_000)),
        memlock: None,
    };
    kernel.has_multi_buffer = kernel.is_at_least((6, 6));
    kernel
}

pub(crate) fn nic_with(change: impl FnOnce(&mut Interface)) -> Interface {
    let mut link = Link::default();
    (link.name, link.driver, link.is_ethernet) = ("eth0".into(), "mlx5_core".into(), true);
    (link.speed, link.mtu, link.queues) = (Some(Rate(25_000_000_000)), 1500, 1);
    let stripping = Offload { is_on: true, is_changeable: true };
    let mut nic = Interface {
        link,
        channels: Channels { combined: 1, ..Channels::default() },
        attached: None,
        xdp: Ok(FULL_XDP),
        uses: Ok(Vec::new()),
        offloads: Ok([("rx-vlan-hw-parse".into(), stripping)].into()),
        private_flags: Ok([].into()),
        qdiscs: Ok(Vec::new()),
        flow_control: Ok(Some(FlowControl::default())),
        dcb: Ok(Dcb::default()),
        firmware_roce: Ok(None),
        peer: None,
    };
    change(&mut nic);
    nic
}

fn plan(release: &str, nics: &[Interface], settings: &str) -> Result<Preflight, Failure> {
    let ports: String = (0..nics.len()).map(|n| format!("  eth{n}: {{}}\n")).collect();
    let config =
        SwitchConfig::new(Node::from_text("test", &format!("ports:\n{ports}{settings}"))?)?;
    Preflight::new(&config, &kernel(release), nics)
}

#[test]
fn zero_copy_is_taken_only_where_it_was_shown_whole_or_is_asked_for() {
    for (release, driver, mtu, choice, reason) in [
        ("7.3.8", "igb", 1500, "auto", None),
        ("7.3.8", "igb", 3000, "auto", None),
        ("7.3.8", "igb", 3001, "auto", Some("an MTU of at most 3000")),
        ("7.3.8", "igb", 1500, "off", Some("`zero_copy` is off")),
        ("6.14.0", "igb", 1500, "auto", Some("not been tried before Linux 7.3")),
        ("7.3.8", "igc", 1500, "auto", Some("not been tried on igc")),
        ("6.1.0", "ice", 1500, "on", None),
    ] {
        let nic = nic_with(|nic| (nic.link.driver, nic.link.mtu) = (driver.into(), mtu));
        let plan = plan(release, &[nic], &format!("zero_copy: {choice}")).unwrap();
        let said = plan.copy_reason.unwrap_or_default();
        assert!(said.contains(reason.unwrap_or("")), "{said}");
        assert_eq!(plan.platform.zero_copy, reason.is_none(), "{driver} at {mtu}");
        // `igb_setup_srrctl` rounds a chunk's room down to whole KiB.
        let room = plan.resolved.memory.chunking.payload() / 1024 * 1024;
        assert!(!plan.platform.zero_copy || room >= mtu + 22);
    }
    let jumbo = nic_with(|nic| nic.link.mtu = 9000);
    let refusal = plan("7.3.8", &[jumbo], "zero_copy: on").err().unwrap().to_string();
    assert!(refusal.contains("an MTU of at most 3000"), "{refusal}");
}

#[test]
fn thirty_two_ports_of_any_speed_and_queues_fit_half_of_8_gb() {
    for gigabits in [1, 25, 100, 400] {
        for queues in [1, 16, 128] {
            let nic = nic_with(|nic| {
                nic.link.speed = Some(Rate(gigabits * 1_000_000_000));
                (nic.link.queues, nic.channels.combined) = (queues, queues);
            });
            let plan = plan("6.12.9", &vec![nic; 32], "").unwrap();
            assert!(plan.resolved.memory.bytes() <= Bytes(3_900_000_000));
        }
    }
}

/// A chunk holds one frame, and a frame takes 24 B more of the line.
#[test]
fn the_promised_stall_is_no_longer_than_the_headrooms_chunks_last() {
    let resolved = plan("6.12.9", &[nic_with(|_| {})], "").unwrap().resolved;
    let (promise, chunks) = (resolved.promises[0].unwrap(), resolved.memory.ports[0][0].headroom);
    let lasting = |length: u64| chunks * (length + 24) * 8 * 1000 / 25;
    assert_eq!(promise.link_speed_bps, 25_000_000_000);
    assert!(promise.shortest_stall_ps <= lasting(60), "{promise}");
    assert!(promise.roce_stall_ps <= lasting(promise.roce_frame_bytes), "{promise}");
}
