//! The queueing disciplines that someone has put on an interface.

use std::io;

use crate::host::query::{self, bytes_at, find};

// From linux/rtnetlink.h and linux/pkt_sched.h.
const TC_HEADER: usize = 20;
const KIND: u16 = 1;
const ROOT: u32 = 0xffff_ffff;
const INGRESS: u32 = 0xffff_fff1;

#[derive(Clone, Debug)]
pub struct Qdisc {
    pub kind: String,
    /// Otherwise it is `ingress` or `clsact`, which only hold filters.
    pub is_root: bool,
}

pub(super) fn added_to(index: u32) -> io::Result<Vec<Qdisc>> {
    let rows = query::route_table(libc::RTM_GETQDISC, &[0; TC_HEADER])?;
    let added = rows.iter().filter_map(|row| {
        let word = |offset| bytes_at(row, offset).map(u32::from_ne_bytes);
        // `tcm_ifindex`, `tcm_handle` and `tcm_parent` of `struct tcmsg`.
        let (owner, handle, parent) = (word(4)?, word(8)?, word(12)?);
        let kind = query::text(find(row.get(TC_HEADER..)?, KIND)?);
        // The kernel's own defaults have no handle.
        (owner == index && handle != 0 && matches!(parent, ROOT | INGRESS))
            .then_some(Qdisc { kind, is_root: parent == ROOT })
    });
    Ok(added.collect())
}
