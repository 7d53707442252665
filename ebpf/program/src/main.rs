//! The XDP program: classifies each frame and steers it to its priority's AF_XDP ring, unless it
//! can be cut through. Beside it are the tc programs that sort a host's frames into the qdiscs before
//! its NIC, and that count the frames that reach a veth's peer.
//!
//! `cargo xtask ebpf` builds it. It also compiles for the host, so that clippy can read it.
#![cfg_attr(target_arch = "bpf", no_std, no_main)]
#![expect(unsafe_code, reason = "BPF helpers and map values are raw pointers")]

use core::mem::MaybeUninit;

use aya_ebpf::{
    EbpfContext,
    bindings::{__sk_buff, BPF_F_MMAPABLE, BPF_F_NO_PREALLOC, TC_ACT_UNSPEC, xdp_action},
    helpers::generated::{
        bpf_ktime_get_ns, bpf_redirect, bpf_skb_load_bytes, bpf_xdp_get_buff_len,
        bpf_xdp_load_bytes, bpf_xdp_store_bytes,
    },
    macros::{classifier, map, xdp},
    maps::{Array, HashMap, PerCpuArray, XskMap},
    programs::{TcContext, XdpContext},
};
use weir_classifier::cut_through::{self, Class, Exit, Lane, Maps, Shortcut};
use weir_classifier::{Block, FrameBytes, GateEntry, PortEntry, RINGS, Tally, classify};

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
#[map]
static LANES: Array<Lane> = Array::with_max_entries(cut_through::LANES, BPF_F_MMAPABLE);
#[map]
static CLASSES: Array<Class> = Array::with_max_entries(cut_through::CLASSES, BPF_F_MMAPABLE);
#[map]
static SHORTCUTS: Array<Shortcut> = Array::with_max_entries(cut_through::SHORTCUTS, BPF_F_MMAPABLE);

struct Kernel;

impl Maps for Kernel {
    #[inline(always)]
    fn now(&self) -> u64 {
        // SAFETY: it takes nothing.
        unsafe { bpf_ktime_get_ns() }
    }

    #[inline(always)]
    fn lane(&self, port: u32) -> Option<&Lane> {
        LANES.get(port)
    }

    #[inline(always)]
    fn class_at(&self, index: u32) -> Option<&Class> {
        CLASSES.get(index)
    }

    #[inline(always)]
    fn shortcut(&self, index: u32) -> Option<&Shortcut> {
        SHORTCUTS.get(index)
    }
}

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

    #[inline(always)]
    fn read_block(&self, offset: usize, length: usize, block: &mut Block) {
        let words = block.as_mut_ptr();
        // The compiler would drop a mask that it can prove needless, and the verifier needs it.
        let last = core::hint::black_box(length.min(size_of::<Block>()).wrapping_sub(1));
        let length = (last % size_of::<Block>() + 1) as u32;
        // SAFETY: all of it stays within the block, and the helper checks the frame's end.
        unsafe {
            (0..block.len()).for_each(|word| words.add(word).write_volatile(0));
            match self {
                Self::Xdp(it) => bpf_xdp_load_bytes(it.ctx, offset as u32, words.cast(), length),
                Self::Tc(it) => {
                    bpf_skb_load_bytes(it.as_ptr(), offset as u32, words.cast(), length)
                }
            };
        }
    }
}

#[xdp(frags)]
fn weir(context: XdpContext) -> u32 {
    steer(&context, true).unwrap_or(xdp_action::XDP_PASS)
}

/// For a verifier that cannot follow cut-through.
#[xdp(frags)]
fn weir_queued(context: XdpContext) -> u32 {
    steer(&context, false).unwrap_or(xdp_action::XDP_PASS)
}

#[inline(always)]
fn steer(context: &XdpContext, may_cut: bool) -> Option<u32> {
    let interface = context.ingress_ifindex() as u32;
    // SAFETY: RCU keeps a replaced entry alive until this program returns.
    let port = unsafe { PORTS.get(interface) }?;
    // SAFETY: the value is this CPU's own, and XDP does not nest.
    let tally = unsafe { &mut *TALLIES.get_ptr_mut(port.tally)? };

    if may_cut
        && port.cuts_through != 0
        && let Some(lane) = LANES.get(port.tally)
        && let Some(peer) = LANES.get((lane.peer.get() as u32).wrapping_sub(1))
    {
        peer.arrive(1);
    }

    let packet = Packet::Xdp(context);
    let verdict = classify(&packet, &port.table);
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
        if may_cut
            && port.cuts_through != 0
            && let Some(class) = Kernel.class(port.tally, verdict.ring)
        {
            match cut_through::cut(&Kernel, (&packet, length), (port.tally, class), verdict) {
                Some(exit) => return Some(send(context, exit)),
                None => class.sent_up.add(1),
            }
        }
        return Some(action);
    }
    tally.no_socket += 1;
    Some(xdp_action::XDP_DROP)
}

/// A later redirect takes the place of an earlier one.
#[inline(always)]
fn send(context: &XdpContext, Exit { interface, is_routed, mut macs, next_hop }: Exit) -> u32 {
    // SAFETY: each buffer has the length that is given with it.
    unsafe {
        if is_routed {
            let (place, mut hop) = (next_hop.place, next_hop.bytes);
            bpf_xdp_store_bytes(context.ctx, 0, macs.as_mut_ptr().cast(), 12);
            bpf_xdp_store_bytes(context.ctx, place as u32, hop.as_mut_ptr().cast(), 4);
        }
        bpf_redirect(interface, 0) as u32
    }
}

/// At a peer, nothing in a packet says which port sent it, so each port has a program.
macro_rules! arrivals {
    ($($port:literal)*) => {$(const _: () = {
        #[unsafe(export_name = concat!("arrivals_", $port))]
        #[cfg_attr(target_arch = "bpf", unsafe(link_section = "classifier"))]
        extern "C" fn arrivals(packet: *mut __sk_buff) -> i32 {
            if let Some(lane) = LANES.get($port) {
                // SAFETY: the context is the kernel's. GRO has merged so many frames, if any.
                lane.arrive(unsafe { (*packet).gso_segs }.max(1).into());
            }
            TC_ACT_UNSPEC
        }
    };)*};
}

arrivals!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
arrivals!(32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60);
arrivals!(61 62 63);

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
