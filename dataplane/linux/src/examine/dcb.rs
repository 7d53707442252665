//! A NIC's own data centre bridging: its PFC, and who speaks DCBX for it.

use std::io;

use crate::host::query::{self, find};

// From linux/rtnetlink.h and linux/dcbnl.h.
const GET_DCB: u16 = 78;
const GET_IEEE: u8 = 21;
const INTERFACE_NAME: u16 = 1;
const IEEE: u16 = 13;
const DCBX_MODE: u16 = 14;
const IEEE_PFC: u16 = 2;
const DCBX_BY_HOST: u8 = 1;

#[derive(Clone, Copy, Debug, Default)]
pub struct Dcb {
    /// A bit for each priority on which the NIC does PFC itself.
    pub pfc_priorities: u8,
    pub firmware_negotiates: bool,
}

pub(super) fn read(interface: &str) -> io::Result<Dcb> {
    let about = query::text_attribute(INTERFACE_NAME, interface);
    Ok(parse(&query::route(GET_DCB, [0, GET_IEEE, 0, 0], &about)?))
}

fn parse(reply: &[u8]) -> Dcb {
    let pfc = find(reply, IEEE).and_then(|ieee| find(ieee, IEEE_PFC));
    let mode = find(reply, DCBX_MODE).and_then(<[u8]>::first);
    Dcb {
        // `pfc_en` is the second byte of `struct ieee_pfc`.
        pfc_priorities: pfc.and_then(|pfc| pfc.get(1).copied()).unwrap_or(0),
        // mlx5 shows its firmware's agent only by leaving the host's bit out.
        firmware_negotiates: mode.is_some_and(|&mode| mode != 0 && mode & DCBX_BY_HOST == 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::query::attribute;

    #[test]
    fn a_reply_gives_the_priorities_and_the_agent() {
        for (mode, firmware_negotiates) in [(0, false), (0x09, false), (0x0a, true), (0x0c, true)] {
            let ieee = attribute(IEEE, &attribute(IEEE_PFC, &[8, 0b1_1000, 0, 0]));
            let dcb = parse(&[ieee, attribute(DCBX_MODE, &[mode])].concat());
            assert_eq!((dcb.pfc_priorities, dcb.firmware_negotiates), (24, firmware_negotiates));
        }
    }
}
