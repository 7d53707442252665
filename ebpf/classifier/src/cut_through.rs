//! Forwards, in XDP, a frame that the pipeline would have sent on at once.
//!
//! The pipeline makes every decision. It leaves a [`Shortcut`] for each flow that it has forwarded,
//! and says in each port's [`Lane`] which classes have nothing waiting. A [`Class`] counts the frames
//! that have gone up to it, so that none is overtaken before it has been dealt with.

use crate::flow::{Flow, FlowKey, NextHop};
use crate::{CONTROL_RING, FrameBytes, Verdict, Word};

/// The ports that can cut through. Each needs a program of its own at its peer.
pub const LANES: u32 = 64;
pub const CLASSES: u32 = LANES * 16;
pub const SHORTCUTS: u32 = 4096;
/// A veth's ring has 256 places, and frees them 16 at a time. The rest is for the dataplane.
pub const MOST_CUT_IN_RING: u64 = 160;
/// Frames shorter than this take as long on the line.
const MIN_FRAME: u64 = 60;
/// The FCS, the preamble and the gap.
const LINE_OVERHEAD: u64 = 24;

/// One port.
#[derive(Default)]
#[repr(C)]
pub struct Lane {
    /// Its interface's index, or 0 while it does not cut through.
    pub interface: Word,
    /// One more than the port whose frames arrive here, if that is of the same switch.
    pub peer: Word,
    /// The priorities that have nothing in the buffer, and room there.
    pub idle: Word,
    /// The priorities that it could send at once.
    pub open: Word,
    /// Nanoseconds for 65,536 bytes, or 0 if it is not paced.
    pub pace: Word,
    /// When its line is free. It is [`Self::TAKEN`] while the pipeline's pacer has the line.
    pub free_at: Word,
    /// The frames that have been sent to the peer's ring, with [`Self::DRAINING`].
    pub produced: Word,
    /// Those that the peer has taken out.
    pub consumed: Word,
}

/// One ring of one port: a priority, or the control ring.
#[derive(Default)]
#[repr(C)]
pub struct Class {
    /// Frames given to its socket, those that the pipeline has dealt with, and those that the
    /// socket dropped.
    pub sent_up: Word,
    pub taken: Word,
    pub lost: Word,
    pub received: Passed,
    pub sent: Passed,
    _rest_of_the_cache_line: [Word; 7],
}

/// Frames that were cut through.
#[derive(Default)]
#[repr(C)]
pub struct Passed {
    pub frames: Word,
    pub bytes: Word,
    /// What the short ones lack of the least length.
    pub padding: Word,
}

/// The way of one flow. It is valid while `version` is even and does not change.
#[derive(Default)]
#[repr(C)]
pub struct Shortcut {
    pub version: Word,
    pub key: [Word; 8],
    /// The egress port, with [`Self::ROUTED`] and [`Self::CHECKS_SUMS`].
    pub way: Word,
    /// The two addresses with which a routed frame leaves.
    pub macs: [Word; 2],
    pub longest: Word,
    /// The most bytes that may be in the peer's ring, which a pause no longer stops.
    pub burst: Word,
    pub until: Word,
    pub last_used: Word,
}

/// The kernel's monotonic clock, and the arrays.
pub trait Maps {
    fn now(&self) -> u64;
    fn lane(&self, port: u32) -> Option<&Lane>;
    fn class_at(&self, index: u32) -> Option<&Class>;
    fn shortcut(&self, index: u32) -> Option<&Shortcut>;

    #[inline(always)]
    fn class(&self, port: u32, ring: u8) -> Option<&Class> {
        self.class_at(port * 16 + u32::from(ring))
    }
}

/// What to do with a frame that has been counted as cut through.
pub struct Exit {
    pub interface: u32,
    /// Whether the frame is to get these first twelve bytes, and to be one hop older.
    pub is_routed: bool,
    pub macs: [u64; 2],
    pub next_hop: NextHop,
}

impl Lane {
    pub const TAKEN: u64 = u64::MAX;
    /// The dataplane's data is on its way, so nothing is cut through until all has arrived.
    pub const DRAINING: u64 = 1 << 63;

    #[inline(always)]
    pub fn in_ring(&self) -> u64 {
        let consumed = self.consumed.get();
        (self.produced.get() & !Self::DRAINING).saturating_sub(consumed)
    }

    /// Counts frames that have reached the peer. What another program sent there earns no room.
    #[inline(always)]
    pub fn arrive(&self, frames: u64) {
        let produced = self.produced.get() & !Self::DRAINING;
        self.consumed.set(produced.min(self.consumed.get() + frames));
    }

    #[inline(always)]
    fn take_line(&self, length: u64, now: u64) -> bool {
        let (pace, free_at) = (self.pace.get(), self.free_at.get());
        let nanos = ((length.max(MIN_FRAME) + LINE_OVERHEAD) * pace + 0xffff) >> 16;
        pace == 0 || free_at <= now && self.free_at.exchange(free_at, now + nanos)
    }

    #[inline(always)]
    fn take_place(&self, length: u64, burst: u64) -> bool {
        for _ in 0..4 {
            let (consumed, produced) = (self.consumed.get(), self.produced.get());
            let count = produced & !Self::DRAINING;
            let waiting = count.wrapping_sub(consumed);
            let most = if produced == count { MOST_CUT_IN_RING } else { 1 };
            if waiting >= most || waiting * length > burst {
                break;
            }
            if self.produced.exchange(produced, count + 1) {
                return true;
            }
        }
        false
    }
}

impl Class {
    #[inline(always)]
    pub fn is_caught_up(&self) -> bool {
        self.sent_up.get() == self.taken.get() + self.lost.get()
    }
}

impl Passed {
    #[inline(always)]
    fn note_padding(&self, length: u64) {
        if length < MIN_FRAME {
            self.padding.add(MIN_FRAME - length);
        }
    }
}

impl Shortcut {
    pub const ROUTED: u64 = 1 << 32;
    pub const CHECKS_SUMS: u64 = 1 << 33;

    #[inline(always)]
    pub fn place_of(&[a, b, c, d, e, f, g, h]: &FlowKey) -> u32 {
        let mix = |hash: u64, word: u64| (hash ^ word ^ hash >> 32).wrapping_mul(GOLDEN_RATIO);
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = mix(mix(mix(mix(mix(0, a ^ b << 1), c), d ^ e << 1 ^ f << 2), g), h);
        (mix(hash, 0) >> 52) as u32 % SHORTCUTS
    }

    #[inline(always)]
    fn is_for(&self, key: &FlowKey) -> bool {
        let differs = |n: usize| self.key[n].get() ^ key[n];
        differs(0) | differs(1) | differs(2) | differs(3) == 0
            && differs(4) | differs(5) | differs(6) | differs(7) == 0
    }
}

/// Says where to send a frame that came in by `port`, unless it has to go up and be counted in its
/// class's `sent_up`.
///
/// The dataplane writes a class's `taken` last, so each is read before what it vouches for.
#[inline(always)]
pub fn cut<B: FrameBytes + ?Sized>(
    maps: &impl Maps,
    (frame, length): (&B, u64),
    (port, class): (u32, &Class),
    verdict: Verdict,
) -> Option<Exit> {
    let has = |priorities: &Word| priorities.get() >> (verdict.ring & 15) & 1 == 1;
    if !class.is_caught_up() || !has(&maps.lane(port)?.idle) {
        return None;
    }
    let flow = Flow::of(frame, port, verdict).filter(|flow| flow.end as u64 <= length)?;
    let shortcut = maps.shortcut(Shortcut::place_of(&flow.key))?;
    let version = shortcut.version.get();
    if !shortcut.is_for(&flow.key) || length > shortcut.longest.get() {
        return None;
    }
    let (way, burst, now) = (shortcut.way.get(), shortcut.burst.get(), maps.now());
    let is_routed = way & Shortcut::ROUTED != 0;
    let macs = [shortcut.macs[0].get(), shortcut.macs[1].get()];
    if is_routed && !flow.next_hop.is_allowed {
        return None;
    }
    if now >= shortcut.until.get() || shortcut.version.get() != version & !1 {
        return None;
    }
    if way & Shortcut::CHECKS_SUMS != 0 && !flow.is_finished(frame) {
        return None;
    }

    let egress = way as u32;
    let (lane, out) = (maps.lane(egress)?, maps.class(egress, verdict.ring)?);
    // A pause that has arrived there stops this, whether or not the pipeline has seen it yet.
    let may_send = maps.class(egress, CONTROL_RING)?.is_caught_up() && has(&lane.open);
    let interface = lane.interface.get() as u32;
    if !(may_send
        && interface != 0
        && lane.take_line(length, now)
        && lane.take_place(length, burst))
    {
        return None;
    }
    shortcut.last_used.set(now);
    // The port has one RX queue, so only what is sent can be counted on two cores at once.
    class.received.frames.set(class.received.frames.get() + 1);
    class.received.bytes.set(class.received.bytes.get() + length);
    class.received.note_padding(length);
    out.sent.frames.add(1);
    out.sent.bytes.add(length);
    out.sent.note_padding(length);
    Some(Exit { interface, is_routed, macs, next_hop: flow.next_hop })
}
