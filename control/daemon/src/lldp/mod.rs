//! LLDP frames (IEEE 802.1AB), with the DCBX TLVs of IEEE 802.1Qaz in [`dcbx`].

mod dcbx;
#[cfg(test)]
mod tests;

pub(crate) use dcbx::Dcbx;
use serde::{Deserialize, Serialize};
use weir_classifier::ether_type;
use weir_pipeline::settings::PortSettings;
use weir_pipeline::wire::ethernet::{self, MIN_FRAME, Mac};

/// In seconds.
pub(crate) const TIME_TO_LIVE: u16 = 120;
const NEAREST_BRIDGE: [u8; 6] = [0x01, 0x80, 0xc2, 0, 0, 0x0e];

/// TLV types and ID subtypes of IEEE 802.1AB.
mod tlv {
    pub(super) const END: u8 = 0;
    pub(super) const CHASSIS: u8 = 1;
    pub(super) const PORT: u8 = 2;
    pub(super) const TIME_TO_LIVE: u8 = 3;
    pub(super) const PORT_DESCRIPTION: u8 = 4;
    pub(super) const SYSTEM_NAME: u8 = 5;
    pub(super) const SYSTEM_DESCRIPTION: u8 = 6;
    pub(super) const CAPABILITIES: u8 = 7;
    pub(super) const ORGANISATION: u8 = 127;

    pub(super) const CHASSIS_IS_MAC: u8 = 4;
    pub(super) const PORT_IS_MAC: u8 = 3;
    pub(super) const PORT_IS_INTERFACE: u8 = 5;
    /// System capabilities: the bridge bit, both supported and enabled.
    pub(super) const BRIDGE: [u8; 4] = [0, 4, 0, 4];
}

/// What a neighbour says of itself.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct Advertisement {
    pub(crate) chassis: String,
    #[serde(rename = "remote_port")]
    pub(crate) port: String,
    pub(crate) port_description: Option<String>,
    pub(crate) system: Option<String>,
    pub(crate) description: Option<String>,
    #[serde(skip)]
    pub(crate) time_to_live: u16,
    #[serde(flatten)]
    pub(crate) dcbx: Dcbx,
}

/// A neighbour's text, safe to print.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ").trim().into()
}

/// Formats a chassis or port ID. Its first byte is the subtype, which is `is_mac` for a MAC.
fn identifier(value: &[u8], is_mac: u8) -> Option<String> {
    let (&subtype, id) = value.split_first().filter(|(_, id)| !id.is_empty())?;
    Some(match <[u8; 6]>::try_from(id) {
        Ok(octets) if subtype == is_mac => Mac(octets).to_string(),
        _ if id.iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ') => text(id),
        _ => id.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"),
    })
}

impl Advertisement {
    pub(crate) fn parse(frame: &[u8]) -> Result<Self, &'static str> {
        let header =
            ethernet::Header::parse(frame).filter(|header| header.ether_type == ether_type::LLDP);
        let mut rest = &frame[header.ok_or("it is not LLDP")?.length..];
        let mut tlvs = Vec::new();
        while let Some(([high, low], after)) =
            rest.split_first_chunk().filter(|([high, _], _)| high >> 1 != tlv::END)
        {
            let length = usize::from(high & 1) << 8 | usize::from(*low);
            let (value, after) = after.split_at_checked(length).ok_or("a TLV is cut short")?;
            tlvs.push((high >> 1, value));
            rest = after;
        }
        let [
            (tlv::CHASSIS, chassis),
            (tlv::PORT, port),
            (tlv::TIME_TO_LIVE, &[high, low, ..]),
            ref others @ ..,
        ] = tlvs[..]
        else {
            return Err("it does not start with a chassis, a port and a time to live");
        };
        let mut neighbor = Self {
            chassis: identifier(chassis, tlv::CHASSIS_IS_MAC).ok_or("the chassis ID is empty")?,
            port: identifier(port, tlv::PORT_IS_MAC).ok_or("the port ID is empty")?,
            time_to_live: u16::from_be_bytes([high, low]),
            ..Self::default()
        };
        for &(kind, value) in others {
            match kind {
                tlv::PORT_DESCRIPTION => neighbor.port_description = Some(text(value)),
                tlv::SYSTEM_NAME => neighbor.system = Some(text(value)),
                tlv::SYSTEM_DESCRIPTION => neighbor.description = Some(text(value)),
                tlv::ORGANISATION => neighbor.dcbx.read(value),
                _ => {}
            }
        }
        Ok(neighbor)
    }

    /// The system name, or else the chassis ID.
    pub(crate) fn name(&self) -> &str {
        self.system.as_deref().filter(|name| !name.is_empty()).unwrap_or(&self.chassis)
    }
}

/// The LLDPDU for `port`. With a time to live of zero it is a shutdown LLDPDU, which has only the
/// mandatory TLVs.
pub(crate) fn frame(
    chassis: Mac,
    host: &str,
    interface: &str,
    port: &PortSettings,
    time_to_live: u16,
) -> Vec<u8> {
    let mut frame =
        [&NEAREST_BRIDGE[..], &port.link.mac.0, &ether_type::LLDP.to_be_bytes()].concat();
    let mut put = |kind: u8, value: &[u8]| {
        frame.extend((u16::from(kind) << 9 | value.len() as u16).to_be_bytes());
        frame.extend(value);
    };
    put(tlv::CHASSIS, &[&[tlv::CHASSIS_IS_MAC], &chassis.0[..]].concat());
    put(tlv::PORT, &[&[tlv::PORT_IS_INTERFACE], interface.as_bytes()].concat());
    put(tlv::TIME_TO_LIVE, &time_to_live.to_be_bytes());
    if time_to_live > 0 {
        put(tlv::PORT_DESCRIPTION, port.description.as_ref().unwrap_or(&port.name).as_bytes());
        put(tlv::SYSTEM_NAME, host.as_bytes());
        put(tlv::SYSTEM_DESCRIPTION, concat!("Weir ", env!("CARGO_PKG_VERSION")).as_bytes());
        put(tlv::CAPABILITIES, &tlv::BRIDGE);
        for value in Dcbx::of(port).values() {
            put(tlv::ORGANISATION, &value);
        }
    }
    put(tlv::END, &[]);
    frame.resize(frame.len().max(MIN_FRAME), 0);
    frame
}
