//! Reads the IP packets of a capture, each behind an Ethernet header.

use std::cmp::Reverse;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::{Block, PcapNgReader};
use weir_pipeline::settings::MTUS;
use weir_pipeline::units::Time;
use weir_pipeline::wire::ip;
use weir_sim::host::Captured;

const MAX_BYTES: u64 = 1_000_000_000;
const CUT_SHORT: &str = "it is cut short or damaged; `editcap IN OUT` keeps the whole frames";
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const PCAPNG_MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

/// A capture's IP frames, and how many others it had.
pub(super) fn read(path: &Path, mtu: u32) -> Result<(Vec<Captured>, usize), String> {
    let (mut frames, mut others, mut first) = (Vec::new(), 0, None);
    let mut longest = (0, Reverse(0));
    let mut add = |link: DataLink, time: std::time::Duration, length: u32, bytes: &[u8]| {
        let number = frames.len() + others + 1;
        if bytes.len() < length as usize {
            return Err(format!(
                "frame {number} was cut to {} of {length} bytes; capture with `-s 0`",
                bytes.len()
            ));
        }
        let mut bytes = as_ethernet(link, bytes)
            .ok_or_else(|| format!("frame {number} is {link:?}, which Weir does not read"))?;
        match ip::Header::find(&bytes) {
            Some(ip) if bytes.len() - ip.start > *MTUS.end() as usize => {
                return Err(format!(
                    "frame {number} has {} bytes of IP, more than any link carries; capture with \
                     TSO and GRO off",
                    bytes.len() - ip.start
                ));
            }
            Some(ip) => {
                longest = longest.max((bytes.len() - ip.start, Reverse(number)));
                restore_length(&mut bytes, ip);
                if ip.payload_length(&bytes).is_none() {
                    return Err(format!(
                        "frame {number} has an IP length that is shorter than its header"
                    ));
                }
                frames.push((
                    Time::from(time).since(*first.get_or_insert(time.into())),
                    bytes.into(),
                ));
            }
            None => others += 1,
        }
        Ok(())
    };
    each_frame(path, &mut add).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let (needed, Reverse(number)) = longest;
    if frames.is_empty() {
        Err(format!(
            "{}: it has no IP frames, unless inside PPPoE, MPLS or the like",
            path.display()
        ))
    } else if needed > mtu as usize {
        Err(format!("{}: frame {number} needs a `link.mtu` of {needed}", path.display()))
    } else {
        Ok((frames, others))
    }
}

/// The addresses are left as zeros, since a replay gives its frames new ones.
fn as_ethernet(link: DataLink, bytes: &[u8]) -> Option<Vec<u8>> {
    let by_version = |start: usize| match bytes.get(start).map(|first| first >> 4) {
        Some(4) => Some(&[0x08, 0x00][..]),
        Some(6) => Some(&[0x86, 0xdd][..]),
        _ => None,
    };
    let (start, ether_type) = match link {
        DataLink::ETHERNET => return Some(bytes.into()),
        DataLink::LINUX_SLL => (16, bytes.get(14..16)),
        DataLink::LINUX_SLL2 => (20, bytes.get(..2)),
        // A BSD's loopback has an address family first, whose numbers differ from one to another.
        DataLink::NULL | DataLink::LOOP => (4, by_version(4)),
        DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => (0, by_version(0)),
        // Old captures have their own system's `DLT_RAW`.
        DataLink::Unknown(12 | 14) => (0, by_version(0)),
        _ => return None,
    };
    Some(
        [&[0; 12], ether_type.unwrap_or_default(), bytes.get(start..).unwrap_or_default()].concat(),
    )
}

/// A sender with TSO leaves the IP length for its NIC to fill in, and is captured before that.
fn restore_length(frame: &mut [u8], ip: ip::Header) {
    let (at, counted_from) = if ip.is_v6 { (4, ip.end) } else { (2, ip.start) };
    let length = (frame.len() - counted_from) as u16;
    let may_be_empty =
        ip.is_v6 && ip.protocol(frame) != Some(ip::TCP) && ip.protocol(frame) != Some(ip::UDP);
    let field = &mut frame[ip.start + at..][..2];
    if field == [0, 0] && !may_be_empty {
        field.copy_from_slice(&length.to_be_bytes());
    }
}

type Visit<'a> = dyn FnMut(DataLink, std::time::Duration, u32, &[u8]) -> Result<(), String> + 'a;

fn each_frame(path: &Path, visit: &mut Visit) -> Result<(), Box<dyn std::error::Error>> {
    let mut file = BufReader::new(std::fs::File::open(path)?);
    let is_packed = file.fill_buf()?.starts_with(&GZIP_MAGIC);
    let source: Box<dyn Read> =
        if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut input = BufReader::new(source.take(MAX_BYTES + 1));
    let outcome = each_frame_of(&mut input, visit);
    if input.get_ref().limit() == 0 {
        Err("it is larger than the limit of 1GB".into())
    } else {
        outcome
    }
}

fn each_frame_of(
    input: &mut impl BufRead,
    visit: &mut Visit,
) -> Result<(), Box<dyn std::error::Error>> {
    if input.fill_buf()?.starts_with(&PCAPNG_MAGIC) {
        let mut reader = PcapNgReader::new(input)?;
        while let Some(next) = reader.next_block() {
            let (block, state) = next.map_err(|_| CUT_SHORT)?;
            if let Block::SimplePacket(_) | Block::Packet(_) = block {
                return Err("it has an old or timeless kind of packet block; `editcap IN OUT` converts those".into());
            }
            if let Block::EnhancedPacket(packet) = block {
                let interface = state
                    .interfaces()
                    .get(packet.interface_id as usize)
                    .ok_or("a frame names no interface")?;
                visit(interface.linktype, packet.timestamp, packet.original_len, &packet.data)?;
            }
        }
    } else {
        let mut reader = PcapReader::new(input).map_err(|_| "it is not a pcap or pcapng file")?;
        let link = reader.header().datalink;
        while let Some(packet) = reader.next_packet().transpose().map_err(|_| CUT_SHORT)? {
            visit(link, packet.timestamp(), packet.orig_len(), packet.data())?;
        }
    }
    Ok(())
}
