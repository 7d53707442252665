//! The XDP program: classifies each frame and steers it to its priority's AF_XDP ring.
//!
//! `cargo xtask ebpf` builds it. It also compiles for the host, so that clippy can read it.
#![cfg_attr(target_arch = "bpf", no_std, no_main)]
#![expect(unsafe_code, reason = "BPF helpers and map values are raw pointers")]

use core::mem::MaybeUninit;

use aya_ebpf::{
    bindings::{BPF_F_NO_PREALLOC, xdp_action},
    helpers::generated::{bpf_xdp_get_buff_len, bpf_xdp_load_bytes},
    macros::{map, xdp},
    maps::{HashMap, PerCpuArray, XskMap},
    programs::XdpContext,
};
use weir_classifier::{FrameBytes, PortEntry, RINGS, Tally, classify};

// The loader sets each map's size. Without preallocation an update swaps a whole entry, so no
// frame sees half of a table.
#[map]
static PORTS: HashMap<u32, PortEntry> = HashMap::with_max_entries(1, BPF_F_NO_PREALLOC);
#[map]
static SOCKETS: XskMap = XskMap::with_max_entries(1, 0);
#[map]
static TALLIES: PerCpuArray<Tally> = PerCpuArray::with_max_entries(1, 0);

/// Reads through the helper: it crosses fragments, and needs none of the pointer arithmetic that
/// the verifier forbids without `CAP_PERFMON`.
struct Packet<'a>(&'a XdpContext);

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
            let status = bpf_xdp_load_bytes(self.0.ctx, offset as u32, words.cast(), N as u32);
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

    let verdict = classify(&Packet(context), &port.table);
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
