//! The start of every capture file that Weir writes.

use std::error::Error;
use std::io::Write;

use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};

const NANOSECONDS: u8 = 9;

/// A writer with an Ethernet interface of each name, numbered from 0.
pub fn writer<W: Write>(
    output: W,
    names: impl IntoIterator<Item = String>,
) -> Result<PcapNgWriter<W>, Box<dyn Error>> {
    let mut writer = PcapNgWriter::new(output)?;
    for name in names {
        let options = vec![
            InterfaceDescriptionOption::IfName(name.into()),
            InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::from_u8(NANOSECONDS)?),
        ];
        writer.write_pcapng_block(InterfaceDescriptionBlock {
            linktype: DataLink::ETHERNET,
            snaplen: 0,
            options,
        })?;
    }
    Ok(writer)
}
