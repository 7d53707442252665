//! The least that AF_XDP can do: libxdp's own program, one UMEM, and no look at a frame. These run
//! as children of the benchmark, and spin until they are killed.
#![expect(unsafe_code, reason = "xsk-rs's rings are unsafe to use")]

use std::io::Write;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use xsk_rs::config::{BindFlags, LibxdpFlags, SocketConfig, UmemConfig, XdpFlags};
use xsk_rs::{FrameDesc, Socket, Umem};

use crate::support::frames::{LOSSLESS, quanta, udp};
use crate::support::{Place, Process};

const CHUNKS: u32 = 2048;
/// What the kernel sends for one kick.
const BATCH: usize = 32;
/// What Weir sends for one kick, with the socket option `XDP_MAX_TX_SKB_BUDGET`.
const FORWARDED_BATCH: usize = 64;
const MAX_TX_BUDGET: i32 = 9;
/// The bytes of a longer frame go in several chunks.
const SEGMENT: usize = 3000;
const CONTINUES: u32 = 1;

/// Starts `forward FROM TO LENGTH`, `generate INTERFACE LENGTH` or `obey INTERFACE FRAME_RATE`.
pub(crate) fn start(place: &Place, task: &str) -> Process {
    let this = std::env::current_exe().unwrap();
    place.start(
        &format!("env LIBXDP_SKIP_DISPATCHER=1 '{}' --child {task}", this.display()),
        "ready",
    )
}

pub(crate) fn run(task: &[&str]) -> ! {
    match *task {
        ["forward", from, to, length] => forward(from, to, length.parse().unwrap()),
        ["generate", interface, length] => generate(interface, length.parse().unwrap()),
        ["obey", interface, rate] => obey(interface, rate.parse().unwrap()),
        _ => panic!("no task {task:?}"),
    }
}

fn umem() -> (Umem, Vec<FrameDesc>) {
    Umem::new(UmemConfig::default(), CHUNKS.try_into().unwrap(), false).unwrap()
}

fn bind_flags(length: usize) -> BindFlags {
    let mut flags = BindFlags::XDP_USE_NEED_WAKEUP;
    flags.set(BindFlags::XDP_USE_SG, length > SEGMENT);
    flags
}

/// Passes RX descriptors straight to TX.
fn forward(from: &str, to: &str, length: usize) -> ! {
    let (umem, chunks) = umem();
    // A veth with a large MTU refuses libxdp's program in native mode.
    let mode = if length > SEGMENT { XdpFlags::XDP_FLAGS_SKB_MODE } else { XdpFlags::empty() };
    let config = SocketConfig::builder().bind_flags(bind_flags(length)).xdp_flags(mode).build();
    let mut batch = [FrameDesc::default(); FORWARDED_BATCH];
    // SAFETY: the sockets are never dropped, each chunk is in one ring at a time, and the option's
    // size is given.
    unsafe {
        let (_, mut rx, ingress) = Socket::new(config, &umem, &from.parse().unwrap(), 0).unwrap();
        let (mut tx, _, egress) = Socket::new(config, &umem, &to.parse().unwrap(), 0).unwrap();
        let ((mut fill, _), (_, mut completions)) = (ingress.unwrap(), egress.unwrap());
        let budget = std::ptr::from_ref(&(FORWARDED_BATCH as u32)).cast();
        let has_budget =
            libc::setsockopt(tx.fd().as_raw_fd(), libc::SOL_XDP, MAX_TX_BUDGET, budget, 4) == 0;
        let most = if has_budget { FORWARDED_BATCH } else { BATCH };
        fill.produce(&chunks[..1024]);
        println!("ready");
        loop {
            let received = rx.consume(&mut batch[..most]);
            if received > 0 {
                tx.produce_and_wakeup(&batch[..received]).unwrap();
            }
            let completed = completions.consume(&mut batch);
            fill.produce(&batch[..completed]);
        }
    }
}

/// Sends lossless frames from host 1 to host 2 as fast as it can, and ignores PFC.
fn generate(interface: &str, length: usize) -> ! {
    let (umem, mut chunks) = umem();
    let config = SocketConfig::builder()
        .bind_flags(bind_flags(length))
        .libxdp_flags(LibxdpFlags::XSK_LIBXDP_FLAGS_INHIBIT_PROG_LOAD)
        .build();
    let frame = udp(1, 2, LOSSLESS, length);
    let segments = (1..).zip(frame.chunks(SEGMENT)).collect::<Vec<_>>().into_iter().cycle();
    let mut completed = [FrameDesc::default(); BATCH];
    // SAFETY: the chunks are written before the kernel has them, and from then on only read.
    unsafe {
        for (chunk, (count, segment)) in chunks.iter_mut().zip(segments) {
            umem.data_mut(chunk).cursor().write_all(segment).unwrap();
            chunk.set_options(if count * SEGMENT < length { CONTINUES } else { 0 });
        }
        let (mut tx, _rx, rings) =
            Socket::new(config, &umem, &interface.parse().unwrap(), 0).unwrap();
        let (_fill, mut completions) = rings.unwrap();
        println!("ready");
        loop {
            tx.produce_and_wakeup(&chunks[..BATCH]).unwrap();
            while completions.consume(&mut completed) > 0 {}
        }
    }
}

/// Sends 64 B lossless frames from host 1 to host 2, at `rate` at most, and stops from XOFF to XON.
fn obey(interface: &str, rate: u32) -> ! {
    let (umem, mut chunks) = umem();
    let config = SocketConfig::builder().bind_flags(bind_flags(64)).build();
    let (frames, stock) = chunks.split_at_mut(BATCH);
    let (mut batch, mut is_paused, mut due) =
        ([FrameDesc::default(); BATCH], false, Instant::now());
    // SAFETY: `frames` are written before the kernel has them, and the rest are in one ring at a time.
    unsafe {
        for chunk in &mut *frames {
            umem.data_mut(chunk).cursor().write_all(&udp(1, 2, LOSSLESS, 64)).unwrap();
        }
        let (mut tx, mut rx, rings) =
            Socket::new(config, &umem, &interface.parse().unwrap(), 0).unwrap();
        let (mut fill, mut completions) = rings.unwrap();
        fill.produce(stock);
        println!("ready");
        loop {
            let received = rx.consume(&mut batch);
            let orders = batch[..received]
                .iter()
                .filter_map(|descriptor| quanta(umem.data(descriptor).contents(), 3));
            is_paused = { orders }.next_back().map_or(is_paused, |quanta| quanta > 0);
            fill.produce(&batch[..received]);
            if !is_paused && Instant::now() >= due {
                due = Instant::now() + Duration::from_secs(BATCH as u64) / rate;
                tx.produce_and_wakeup(frames).unwrap();
            }
            completions.consume(&mut batch);
        }
    }
}
