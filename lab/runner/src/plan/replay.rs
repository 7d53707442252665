//! Reads a capture, and readdresses its frames so that they cross the lab.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::{Block, PcapNgReader};
use weir_pipeline::units::Time;
use weir_pipeline::wire::ip;
use weir_sim::host::Captured;

const MAX_BYTES: u64 = 1_000_000_000;
const CUT_SHORT: &str = "it is cut short or damaged; `editcap IN OUT` keeps the whole frames";
const PCAPNG_MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

/// A capture's IP frames, and how many others it had.
pub(super) fn read(path: &Path, mtu: u32) -> Result<(Vec<Captured>, usize), String> {
    let (mut frames, mut others, mut first) = (Vec::new(), 0, None);
    let mut add = |link: DataLink, time: std::time::Duration, length: u32, bytes: &[u8]| {
        let number = frames.len() + others + 1;
        if link != DataLink::ETHERNET {
            return Err(format!("frame {number} is {link:?}, not Ethernet"));
        }
        if bytes.len() < length as usize {
            return Err(format!(
                "frame {number} was cut to {} of {length} bytes; capture with `-s 0`",
                bytes.len()
            ));
        }
        match ip::Header::find(bytes) {
            Some(ip) if bytes.len() - ip.start > mtu as usize => {
                return Err(format!(
                    "frame {number} needs a `link.mtu` of {}",
                    bytes.len() - ip.start
                ));
            }
            Some(_) => frames
                .push((Time::from(time).since(*first.get_or_insert(time.into())), bytes.into())),
            None => others += 1,
        }
        Ok(())
    };
    each_frame(path, &mut add).map_err(|cause| format!("{}: {cause}", path.display()))?;
    if frames.is_empty() {
        Err(format!("{}: it has no IP frames", path.display()))
    } else {
        Ok((frames, others))
    }
}

type Visit<'a> = dyn FnMut(DataLink, std::time::Duration, u32, &[u8]) -> Result<(), String> + 'a;

fn each_frame(path: &Path, visit: &mut Visit) -> Result<(), Box<dyn std::error::Error>> {
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err("it is larger than the limit of 1GB".into());
    }
    let mut input = BufReader::new(file.take(MAX_BYTES));
    if input.fill_buf()?.starts_with(&PCAPNG_MAGIC) {
        let mut reader = PcapNgReader::new(input)?;
        while let Some(next) = reader.next_block() {
            if let (Block::EnhancedPacket(packet), state) = next.map_err(|_| CUT_SHORT)? {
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
