//! The invariant CRC: CRC-32 over the packet, with the fields that switches change set to ones.

use weir_pipeline::wire::{ip, telemetry};

pub(super) const ICRC_LENGTH: usize = 4;
/// Stands for InfiniBand's local route header.
const PREFIX: usize = 8;
const UDP_AND_BTH: usize = 8 + 12;

/// The ICRC of a packet that runs to `end`, the ICRC itself included.
pub(super) fn icrc(frame: &[u8], ip: ip::Header, end: usize) -> Option<[u8; ICRC_LENGTH]> {
    let headers = frame.get(ip.start..ip.end + UDP_AND_BTH)?;
    let start = ip.end + UDP_AND_BTH;
    let area = telemetry::find(frame, ip).unwrap_or(start..start);
    let rest = frame.get(area.end..end.checked_sub(ICRC_LENGTH)?)?;
    let mut masked = [0xff; PREFIX + 60 + UDP_AND_BTH];
    let copy = &mut masked[PREFIX..PREFIX + headers.len()];
    copy.copy_from_slice(headers);
    let udp = ip.end - ip.start;
    let variant = if ip.is_v6 { [1, 2, 3, 7] } else { [1, 8, 10, 11] };
    for at in variant {
        copy[at] = 0xff;
    }
    // The UDP checksum, and the byte of the BTH that has FECN and BECN.
    for at in [udp + 6, udp + 7, udp + 12] {
        copy[at] = 0xff;
    }
    copy[0] |= if ip.is_v6 { 0x0f } else { 0 };

    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&masked[..PREFIX + headers.len()]);
    if !area.is_empty() {
        hasher.update(&frame[start..area.start]);
        hasher.update(&[0xff; telemetry::length(telemetry::MOST_HOPS)][..area.len()]);
    }
    hasher.update(rest);
    Some(hasher.finalize().to_le_bytes())
}

/// Fills in the ICRC of a packet that runs to `end`, if it is long enough to have one.
pub(crate) fn write_icrc(frame: &mut [u8], ip: ip::Header, end: usize) {
    if let Some(icrc) = icrc(frame, ip, end).filter(|_| end <= frame.len()) {
        frame[end - ICRC_LENGTH..end].copy_from_slice(&icrc);
    }
}
