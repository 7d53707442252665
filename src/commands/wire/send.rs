//! `weir send`

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::json;
use weir_config::Failure;
use weir_linux::host::{Injector, Link, Listener, Netlink};
use weir_pipeline::units::{Bytes, Priority};
use weir_pipeline::wire::ethernet::{HEADER_LENGTH, Mac, wire_length};
use weir_pipeline::wire::ip;
use weir_pipeline::wire::pause::Pfc;
use weir_sim::roce::{Endpoint, Envelope, Packet};
use weir_sim::tester::{Pauses, Stamp};

use super::receive::describe_pauses;
use super::{Outcome, signals};
use crate::arguments::{RoceFrame, Send};
use crate::print;

/// The first of the 16,384 source ports that RoCE NICs use.
const SOURCE_PORT: u16 = 0xc000;
/// The longest sleep, so that Ctrl-C is seen.
const NAP: Duration = Duration::from_millis(50);

/// Makes the frame of each number, given the pauses so far.
type Maker<'a> = Box<dyn FnMut(u64, &Pauses) -> Vec<u8> + 'a>;

pub(super) fn run(arguments: &Send) -> Outcome {
    let link = Netlink::open()?.link(&arguments.interface)?;
    let source = arguments.from_mac.unwrap_or(link.mac);
    let pfc =
        Pfc::new(arguments.pfc.iter().copied().map(Priority::new).collect(), arguments.quanta);
    let mut make: Maker = if arguments.pfc.is_empty() {
        roce(&arguments.roce, arguments.count, source, &link)?
    } else {
        Box::new(|_, _| pfc.emit(source).into())
    };
    let (injector, is_stopped) = (Injector::open(&link)?, signals::flag()?);
    let (mut listener, mut pauses) = (Listener::for_pauses(&link)?, Pauses::new(link.mac));

    let (start, mut sent, mut bytes, mut line_bytes) = (Instant::now(), 0, 0, Bytes(0));
    while sent < arguments.count && !is_stopped.load(Ordering::Relaxed) {
        let by_interval = arguments.interval.map(|each| Duration::from(each).mul_f64(sent as f64));
        let due = arguments
            .rate
            .map(|rate| rate.time_for(line_bytes).into())
            .or(by_interval)
            .unwrap_or_default();
        if let Some(early) = due.checked_sub(start.elapsed()) {
            std::thread::sleep(early.min(NAP));
            continue;
        }
        hear(&mut listener, &mut pauses)?;
        let frame = make(sent, &pauses);
        injector
            .send(&frame)
            .map_err(|error| Failure::Run(format!("after {sent} frames, {error}")))?;
        sent += 1;
        bytes += frame.len();
        line_bytes += Bytes(wire_length(frame.len()).into());
    }
    hear(&mut listener, &mut pauses)?;
    if arguments.json {
        print::json(&json!({"sent_frames": sent, "sent_bytes": bytes, "pauses": pauses.heard()}));
    } else {
        print::line(format_args!(
            "sent {sent} {} {}, {bytes} bytes",
            if arguments.pfc.is_empty() { "RoCE" } else { "PFC" },
            if sent == 1 { "frame" } else { "frames" }
        ));
        pauses.heard().iter().map(describe_pauses).for_each(print::line);
    }
    Ok(if sent == arguments.count { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Takes the pause frames that wait, but not so many that a storm stops the sending.
fn hear(listener: &mut Listener, pauses: &mut Pauses) -> Result<(), Failure> {
    for _ in 0..4096 {
        let Some(frame) = listener.receive()? else { break };
        pauses.add(frame);
    }
    Ok(())
}

/// `count` SENDs of one packet each, with PSNs that count from 0.
fn roce<'a>(
    frame: &'a RoceFrame,
    count: u64,
    source: Mac,
    link: &Link,
) -> Result<Maker<'a>, Failure> {
    let example = |host: u8| match frame.from.or(frame.to) {
        Some(IpAddr::V6(_)) => Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, host.into()).into(),
        _ => IpAddr::from(Ipv4Addr::new(192, 0, 2, host)),
    };
    let (from, to) = (frame.from.unwrap_or(example(1)), frame.to.unwrap_or(example(2)));
    if from.is_ipv6() != to.is_ipv6() {
        return Err(Failure::Input("--from and --to must both be IPv4 or both IPv6".into()));
    }
    let mut envelope = Envelope::roce(
        Endpoint { mac: source, address: from },
        Endpoint { mac: frame.to_mac, address: to },
        SOURCE_PORT | frame.qp.wrapping_sub(RoceFrame::QUEUE_PAIR) as u16,
    );
    let packet = |psn| Packet::send_only(frame.qp, psn, frame.size.0 as usize);
    let length = envelope.frame_length(&packet(0));
    if length - HEADER_LENGTH > link.mtu as usize {
        return Err(Failure::Input(format!(
            "a payload of {} needs an MTU of {}, and {} has {}",
            frame.size,
            length - HEADER_LENGTH,
            link.name,
            link.mtu
        )));
    }
    let flow = RandomState::new().hash_one(std::process::id()) as u32;
    let priority = frame.priority.or(frame.pcp.map(|pcp| pcp as u8)).unwrap_or(frame.dscp / 8);
    Ok(Box::new(move |number, pauses| {
        let pauses =
            pauses.of(Priority::new(priority)).xoff_received.try_into().unwrap_or(u32::MAX);
        let (mut bytes, traffic_class) =
            (vec![0; length], ip::traffic_class(frame.dscp, !frame.no_ecn));
        envelope.write_roce(&mut bytes, traffic_class, &packet(number as u32), |payload| {
            payload.fill(number as u8);
            Stamp { flow, number, count, pauses }.write(payload);
        });
        if frame.vlan.or(frame.pcp).is_some() {
            let tag = frame.pcp.unwrap_or(0) << 13 | frame.vlan.unwrap_or(0);
            bytes.splice(12..12, [0x8100, tag].into_iter().flat_map(u16::to_be_bytes));
        }
        bytes
    }))
}
