//! A gate's qdiscs: an HTB that limits nothing, with a TBF under each priority's class.
//!
//! The layouts are those of linux/pkt_sched.h.

use std::io;

use netlink_packet_core::NLM_F_CREATE;
use weir_classifier::{CONTROL_RING, GateEntry};
use weir_linux::host::query::{self, NESTED, attribute, bytes_at, find, text_attribute};
use weir_pipeline::units::{Bytes, Priorities, Priority};

const TC_HEADER: usize = 20;
const TC_H_ROOT: u32 = u32::MAX;
const TCA_KIND: u16 = 1;
const TCA_OPTIONS: u16 = 2;
const TCA_STATS: u16 = 3;
const TCA_HTB_PARMS: u16 = 1;
const TCA_HTB_INIT: u16 = 2;
const TCA_TBF_PARMS: u16 = 1;
const TCA_TBF_BURST: u16 = 6;
const HTB_VERSION: u32 = 3;
const LINKLAYER_ETHERNET: u8 = 1;
/// Far more than the send buffers of a host's sockets come to.
const QUEUE_BYTES: u32 = 64 << 20;

/// A MAC Control frame with no opcode, sent to make the qdisc run, which new tokens alone do not.
/// Its class drops it.
pub(super) const KICK: [u8; 60] = {
    let mut frame = [0; 60];
    (frame[12], frame[13]) = (0x88, 0x08);
    frame
};

/// The buckets of the interface with this index in the thread's namespace.
#[derive(Clone, Copy)]
pub(super) struct Buckets {
    pub(super) index: u32,
    /// How many frames a full bucket lets through, and the least that each is charged.
    pub(super) frames: u64,
    pub(super) frame: Bytes,
}

fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_ne_bytes()).collect()
}

/// A `tc_ratespec`.
fn rate(bytes_per_second: u32, least_packet: u16) -> Vec<u8> {
    let start = [0, LINKLAYER_ETHERNET, 0, 0, 0, 0];
    [&start[..], &least_packet.to_ne_bytes(), &bytes_per_second.to_ne_bytes()].concat()
}

fn handle_under(ring: u8) -> u32 {
    (0x10 + u32::from(ring)) << 16
}

impl Buckets {
    fn put(
        self,
        kind: u16,
        [handle, parent]: [u32; 2],
        name: &str,
        options: &[u8],
    ) -> io::Result<()> {
        let header = words(&[0, self.index, handle, parent, 0]);
        let nested = if name == "pfifo" { 0 } else { NESTED };
        let body =
            [header, text_attribute(TCA_KIND, name), attribute(TCA_OPTIONS | nested, options)];
        query::route_change(kind, NLM_F_CREATE, &body.concat())
    }

    pub(super) fn create(self) -> io::Result<()> {
        let root = attribute(TCA_HTB_INIT, &words(&[HTB_VERSION, 10, 0, 0, 0]));
        self.put(libc::RTM_NEWQDISC, [GateEntry::ROOT, TC_H_ROOT], "htb", &root)?;
        let unlimited =
            [rate(u32::MAX, 0), rate(u32::MAX, 0), words(&[1 << 20, 1 << 20, 1 << 16, 0, 0])];
        let class = attribute(TCA_HTB_PARMS, &unlimited.concat());
        for ring in 0..=CONTROL_RING {
            self.put(
                libc::RTM_NEWTCLASS,
                [GateEntry::class(ring), GateEntry::ROOT],
                "htb",
                &class,
            )?;
        }
        let of_kicks = [handle_under(CONTROL_RING), GateEntry::class(CONTROL_RING)];
        self.put(libc::RTM_NEWQDISC, of_kicks, "pfifo", &words(&[0]))?;
        Priorities::ALL.into_iter().try_for_each(|priority| self.fill(priority))
    }

    /// Making or changing a TBF fills its bucket (`tbf_change`), and keeps its queue.
    pub(super) fn fill(self, priority: Priority) -> io::Result<()> {
        let parameters = [rate(1, self.frame.0 as u16), rate(0, 0), words(&[QUEUE_BYTES, 0, 0])];
        let burst = words(&[(self.frames * self.frame.0) as u32]);
        let options =
            [attribute(TCA_TBF_PARMS, &parameters.concat()), attribute(TCA_TBF_BURST, &burst)];
        let place = [handle_under(priority.get()), GateEntry::class(priority.get())];
        self.put(libc::RTM_NEWQDISC, place, "tbf", &options.concat())
    }

    pub(super) fn drops(self) -> io::Result<Vec<(Priority, u64)>> {
        let rows = query::route_table(libc::RTM_GETQDISC, &[0; TC_HEADER])?;
        let of_row = |row: &Vec<u8>| {
            let word = |bytes: &[u8], offset| bytes_at(bytes, offset).map(u32::from_ne_bytes);
            let place = (word(row, 4)?, word(row, 8)?);
            let priority = Priorities::ALL
                .into_iter()
                .find(|priority| place == (self.index, handle_under(priority.get())))?;
            Some((priority, word(find(row.get(TC_HEADER..)?, TCA_STATS)?, 12)?.into()))
        };
        Ok(rows.iter().filter_map(of_row).collect())
    }
}
