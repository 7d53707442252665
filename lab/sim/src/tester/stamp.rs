//! What a sender writes at the start of each payload.

const MAGIC: &[u8; 4] = b"weir";

/// A PSN cannot show that a flow's last frames were lost, or tell two flows with the same
/// addresses apart. This can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The same in all of a flow's frames, and in no other flow's.
    pub flow: u32,
    /// The frame's place in the flow, from 0.
    pub number: u64,
    /// How many frames the flow is to have.
    pub count: u64,
    /// How many XOFFs the sender has heard so far for the flow's priority.
    pub pauses: u32,
}

impl Stamp {
    const LENGTH: usize = 28;

    /// Leaves a payload that is too short as it is.
    pub fn write(&self, payload: &mut [u8]) {
        if let Some(bytes) = payload.first_chunk_mut::<{ Self::LENGTH }>() {
            bytes[..4].copy_from_slice(MAGIC);
            bytes[4..8].copy_from_slice(&self.flow.to_be_bytes());
            bytes[8..16].copy_from_slice(&self.number.to_be_bytes());
            bytes[16..24].copy_from_slice(&self.count.to_be_bytes());
            bytes[24..].copy_from_slice(&self.pauses.to_be_bytes());
        }
    }

    pub(super) fn read(payload: &[u8]) -> Option<Self> {
        let (flow, rest) = payload.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let stamp = Self {
            flow: u32::from_be_bytes(*flow),
            number: u64::from_be_bytes(*number),
            count: u64::from_be_bytes(*count),
            pauses: u32::from_be_bytes(*rest.first_chunk()?),
        };
        (stamp.number < stamp.count).then_some(stamp)
    }
}
