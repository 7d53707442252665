//! Frames like those that a host sends, by which their path can be traced.

use weir_pipeline::wire::ip;

use super::{End, Nic, Retransmit};
use crate::roce::{Operation, opcode};

impl Nic {
    /// A frame with the headers of the end's data, ACKs, SACKs or READ requests.
    pub(crate) fn specimen(&mut self, end: End) -> Vec<u8> {
        let of_sacks = ip::traffic_class(self.settings.cnp_dscp, true);
        let connection = self.connection(end);
        let sends_sacks = matches!(end, End::Sink(_))
            && connection.transfer.retransmit == Retransmit::Selective
            && connection.transfer.operation != Operation::Read;
        let class = if sends_sacks { of_sacks } else { connection.traffic_class };
        let packet = connection.packet(opcode::ACK, 0);
        let mut frame = vec![0; connection.envelope.frame_length(&packet)];
        connection.envelope.write_roce(&mut frame, class, &packet, |_| {});
        frame
    }

    /// Empty for a replay, whose frames differ.
    pub(crate) fn stream_specimen(&mut self, index: u32) -> Vec<u8> {
        self.streams[index as usize].specimen()
    }
}
