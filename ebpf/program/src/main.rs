//! The XDP program: classifies each frame and steers it to its priority's AF_XDP ring.
//! Beside it is the tc program that sorts a host's frames into the qdiscs before its NIC.
//!
//! `cargo xtask ebpf` builds it. It also compiles for the host, so that clippy can read it.
#![cfg_attr(target_arch = "bpf", no_std, no_main)]
#![expect(unsafe_code, reason = "BPF helpers and map values are raw pointers")]

use core::mem::MaybeUninit;

use aya_ebpf::{
    EbpfContext,
    bindings::{__sk_buff, BPF_F_NO_PREALLOC, TC_ACT_UNSPEC, xdp_action},
    helpers::generated::{bpf_skb_load_bytes, bpf_xdp_get_buff_len, bpf_xdp_load_bytes},
    macros::{classifier, map, xdp},
    maps::{Array, HashMap, PerCpuArray, XskMap},
    programs::{TcContext, XdpContext},
};
use weir_classifier::{FrameBytes, GateEntry, PortEntry, RINGS, Tally, classify};

// The loader sets each map's size. Without preallocation an update swaps a whole entry, so no
// frame sees half of a table.
#[map]
static PORTS: HashMap<u32, PortEntry> = HashMap::with_max_entries(1, BPF_F_NO_PREALLOC);
#[map]
static SOCKETS: XskMap = XskMap::with_max_entries(1, 0);
#[map]
static TALLIES: PerCpuArray<Tally> = PerCpuArray::with_max_entries(1, 0);
#[map]
static GATE: Array<GateEntry> = Array::with_max_entries(1, 0);

/// Reads through the helper: it crosses fragments, and needs none of the pointer arithmetic that
/// the verifier forbids without `CAP_PERFMON`.
enum Packet<'a> {
    Xdp(&'a XdpContext),
    Tc(&'a TcContext),
}

/// Room for the longest read, an IPv6 header.
type Scratch = [u64; 5];

impl FrameBytes for Packet<'_> {
    #[inline(always)]
    fn read<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        const { assert!(N <= size_of::<Scratch>()) };
        let mut scratch = MaybeUninit::<Scratch>::uninit();
        let words = scratch.as_mut_ptr().cast::<u64>();
        // SAFETY: all of it stays within `N` bytes rounded up, and the helper checks the frame's end.
        unsafe {
            // Without `CAP_PERFMON` the verifier wants it zeroed, and `memset` goes byte by byte.
            (0..N.div_ceil(8)).for_each(|word| words.add(word).write_volatile(0));
            let (offset, into, length) = (offset as u32, words.cast(), N as u32);
            let status = match self {
                Self::Xdp(context) => bpf_xdp_load_bytes(context.ctx, offset, into, length),
                Self::Tc(context) => bpf_skb_load_bytes(context.as_ptr(), offset, into, length),
            };
            (status == 0).then(|| words.cast::<[u8; N]>().read())
        }
    }
}

#[xdp(frags)]
fn weir(context: XdpContext) -> u32 {
    steer(&context).unwrap_or(xdp_action::XDP_PASS)
}

#[inline(always)]
fn steer(context: &XdpContext) -> Option<u32> {
    let interface = context.ingress_ifindex() as u32;
    // SAFETY: RCU keeps a replaced entry alive until this program returns.
    let port = unsafe { PORTS.get(interface) }?;
    // SAFETY: the value is this CPU's own, and XDP does not nest.
    let tally = unsafe { &mut *TALLIES.get_ptr_mut(port.tally)? };

    let verdict = classify(&Packet::Xdp(context), &port.table);
    // SAFETY: the context is the one that the kernel passed in.
    let length = unsafe { bpf_xdp_get_buff_len(context.ctx) };
    if !tally.admit(port, verdict, length) {
        return Some(xdp_action::XDP_DROP);
    }

    let queue = context.rx_queue_index();
    let socket = port.first_socket + queue * RINGS as u32 + u32::from(verdict.ring);
    if queue < port.queues
        && let Ok(action) = SOCKETS.redirect(socket, 0)
    {
        return Some(action);
    }
    tally.no_socket += 1;
    Some(xdp_action::XDP_DROP)
}

/// HTB takes a packet's priority for its class, if there is such a class.
#[classifier]
fn gate(context: TcContext) -> i32 {
    if let Some(entry) = GATE.get(0) {
        let class = entry.class_of(classify(&Packet::Tc(&context), &entry.table));
        // SAFETY: the context is the kernel's, which lets a classifier write this field.
        unsafe { (*context.as_ptr().cast::<__sk_buff>()).priority = class };
    }
    TC_ACT_UNSPEC
}

#[cfg(target_arch = "bpf")]
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[cfg(target_arch = "bpf")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

#[cfg(not(target_arch = "bpf"))]
fn main() {}
