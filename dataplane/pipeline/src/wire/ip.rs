//! The fields of IPv4 and IPv6 that a switch looks at.

use std::net::IpAddr;

use weir_classifier::{CNP_OPCODE, ROCE_UDP_PORT, ether_type};

use super::{checksum, ethernet, word};

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
pub(crate) const ICMP_V6: u8 = 58;

/// The two ECN bits (RFC 3168).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codepoint {
    NotCapable,
    Capable,
    Congested,
}

/// Where a whole IP header lies in a frame. Its methods take that frame.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub is_v6: bool,
    pub start: usize,
    /// Where the transport header starts.
    pub end: usize,
}

/// The byte that holds a DSCP and the ECN bits, which are ECT(0) or none.
pub fn traffic_class(dscp: u8, is_ecn_capable: bool) -> u8 {
    dscp << 2 | u8::from(is_ecn_capable) << 1
}

impl Header {
    #[inline(always)]
    pub(crate) fn locate(frame: &[u8], ethernet: &ethernet::Header) -> Option<Self> {
        Self::at(frame, ethernet.length, ethernet.ether_type)
    }

    #[inline(always)]
    pub(super) fn at(frame: &[u8], start: usize, ether_type: u16) -> Option<Self> {
        let (is_v6, length) = match (ether_type, *frame.get(start)?) {
            (ether_type::IPV4, first @ 0x45..=0x4f) => (false, usize::from(first & 0x0f) * 4),
            (ether_type::IPV6, 0x60..=0x6f) => (true, 40),
            _ => return None,
        };
        (start + length <= frame.len()).then_some(Self { is_v6, start, end: start + length })
    }

    #[inline]
    pub fn find(frame: &[u8]) -> Option<Self> {
        Self::locate(frame, &ethernet::Header::parse(frame)?)
    }

    #[inline]
    pub fn codepoint(self, frame: &[u8]) -> Codepoint {
        match frame[self.start + 1] >> if self.is_v6 { 4 } else { 0 } & 3 {
            0 => Codepoint::NotCapable,
            3 => Codepoint::Congested,
            _ => Codepoint::Capable,
        }
    }

    /// The DSCP, if this is RoCEv2 and no CNP.
    #[inline]
    pub fn roce_dscp(self, frame: &[u8]) -> Option<u8> {
        let is_roce = self.protocol(frame) == Some(UDP)
            && word(frame, self.end + 2) == Some(ROCE_UDP_PORT)
            && frame.get(self.end + 8).is_some_and(|&opcode| opcode != CNP_OPCODE);
        let first = word(frame, self.start).filter(|_| is_roce)?;
        Some((first >> if self.is_v6 { 6 } else { 2 }) as u8 & 63)
    }

    /// The P_Key without its membership bit, if this is RoCEv2.
    pub(crate) fn partition(self, frame: &[u8]) -> Option<u16> {
        let is_roce =
            self.protocol(frame) == Some(UDP) && word(frame, self.end + 2) == Some(ROCE_UDP_PORT);
        word(frame, self.end + 10).filter(|_| is_roce).map(|key| key & 0x7fff)
    }

    /// Gives a frame that has been cut short its new length and DSCP. UDP's length stays as it was,
    /// which tells the receiver.
    pub(crate) fn fit_trimmed(self, frame: &mut [u8], dscp: u8) {
        let rest = self.payload_length(frame).unwrap_or(0).min(frame.len() - self.end);
        self.set_dscp(frame, dscp);
        if self.is_v6 {
            frame[self.start + 4..][..2].copy_from_slice(&(rest as u16).to_be_bytes());
        } else {
            self.change_v4_word(frame, 2, |_| (self.end - self.start + rest) as u16);
        }
    }

    pub(crate) fn set_dscp(self, frame: &mut [u8], dscp: u8) {
        if self.is_v6 {
            let (words, _) = frame[self.start..self.end].as_chunks_mut::<2>();
            words[0] = (u16::from_be_bytes(words[0]) & 0xf03f | u16::from(dscp) << 6).to_be_bytes();
        } else {
            self.change_v4_word(frame, 0, |word| word & 0xff03 | u16::from(dscp) << 2);
        }
    }

    /// Sets CE. RoCE's ICRC leaves out both fields that this changes.
    pub(crate) fn mark_congested(self, frame: &mut [u8]) {
        if self.is_v6 {
            frame[self.start + 1] |= 0x30;
        } else {
            self.change_v4_word(frame, 0, |word| word | 3);
        }
    }

    /// Whether the header's checksum, if it has one, is right.
    #[inline(always)]
    pub fn is_intact(self, frame: &[u8]) -> bool {
        match &frame[self.start..self.end] {
            _ if self.is_v6 => true,
            // The usual length stands alone, so that its loop unrolls.
            header if header.len() == 20 => checksum::sum(&header[..20]) == 0xffff,
            header => checksum::of(&[header]) == 0,
        }
    }

    /// The TTL or hop limit.
    #[inline]
    pub fn ttl(self, frame: &[u8]) -> u8 {
        frame[self.start + if self.is_v6 { 7 } else { 8 }]
    }

    /// RoCE's ICRC does not cover the TTL, so it stays valid.
    #[inline(always)]
    pub(crate) fn decrement_ttl(self, frame: &mut [u8]) {
        if self.is_v6 {
            frame[self.start + 7] = frame[self.start + 7].saturating_sub(1);
        } else {
            self.change_v4_word(frame, 8, |word| word.saturating_sub(0x100));
        }
    }

    /// The transport protocol, unless this is a fragment.
    #[inline(always)]
    pub fn protocol(self, frame: &[u8]) -> Option<u8> {
        let header = &frame[self.start..self.end];
        if self.is_v6 {
            Some(header[6])
        } else {
            (header[6] & 0x3f == 0 && header[7] == 0).then_some(header[9])
        }
    }

    /// The length of what follows this header, as the header states it.
    #[inline(always)]
    pub fn payload_length(self, frame: &[u8]) -> Option<usize> {
        if self.is_v6 {
            word(frame, self.start + 4).map(usize::from)
        } else {
            usize::from(word(frame, self.start + 2)?).checked_sub(self.end - self.start)
        }
    }

    /// The source address followed by the destination.
    #[inline(always)]
    pub(crate) fn address_bytes(self, frame: &[u8]) -> &[u8] {
        &frame[self.start..][if self.is_v6 { 8..40 } else { 12..20 }]
    }

    /// The source and the destination.
    #[inline(always)]
    pub fn addresses(self, frame: &[u8]) -> (IpAddr, IpAddr) {
        let bytes = self.address_bytes(frame);
        match (bytes.as_chunks::<16>().0, bytes.as_chunks::<4>().0) {
            (&[source, destination], _) => (source.into(), destination.into()),
            (_, words) => (words[0].into(), words[1].into()),
        }
    }

    /// Replaces both addresses, which must be of the header's family, and the header's checksum.
    pub fn set_addresses(self, frame: &mut [u8], source: IpAddr, destination: IpAddr) {
        let header = &mut frame[self.start..self.end];
        match (source, destination) {
            (IpAddr::V6(source), IpAddr::V6(destination)) if self.is_v6 => {
                header[8..40]
                    .copy_from_slice([source.octets(), destination.octets()].as_flattened());
            }
            (IpAddr::V4(source), IpAddr::V4(destination)) if !self.is_v6 => {
                header[12..20]
                    .copy_from_slice([source.octets(), destination.octets()].as_flattened());
                header[10..12].fill(0);
                let checksum = checksum::of(&[header]);
                header[10..12].copy_from_slice(&checksum.to_be_bytes());
            }
            _ => {}
        }
    }

    /// Rewrites one word and adjusts the checksum (RFC 1624), so a bad checksum stays bad.
    #[inline(always)]
    fn change_v4_word(self, frame: &mut [u8], offset: usize, change: impl Fn(u16) -> u16) {
        let (words, _) = frame[self.start..self.end].as_chunks_mut::<2>();
        let old = u16::from_be_bytes(words[offset / 2]);
        let new = change(old);
        let sum = u64::from(!u16::from_be_bytes(words[5])) + u64::from(!old) + u64::from(new);
        words[offset / 2] = new.to_be_bytes();
        words[5] = (!checksum::fold(sum)).to_be_bytes();
    }
}

#[cfg(test)]
mod tests {
    use etherparse::{IpEcn, IpNumber, Ipv4Header};
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn marking_leaves_the_checksum_that_etherparse_computes() {
        let inputs = (any::<u16>(), any::<[u8; 4]>(), any::<bool>());
        let mut runner = TestRunner::new(ProptestConfig::with_source_file(file!()));
        let outcome = runner.run(&inputs, |(id, source, one)| {
            let mut ip = Ipv4Header::new(8, 64, IpNumber::UDP, source, [9; 4]).unwrap();
            ip.identification = id;
            ip.ecn = if one { IpEcn::Ect1 } else { IpEcn::Ect0 };
            ip.header_checksum = ip.calc_header_checksum();
            let mut frame = [&[2; 12][..], &[8, 0], &ip.to_bytes()].concat();

            Header::find(&frame).unwrap().mark_congested(&mut frame);

            ip.ecn = IpEcn::CongestionExperienced;
            ip.header_checksum = ip.calc_header_checksum();
            prop_assert_eq!(&frame[14..], &ip.to_bytes()[..]);
            Ok(())
        });
        outcome.unwrap();
    }
}
