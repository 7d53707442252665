//! Packet trimming: the start of a frame that found no room goes on, to tell its receiver.

use super::Switch;
use super::ingress::Arrival;
use crate::FramePool;
use crate::settings::Trimming;
use crate::units::PortId;
use crate::wire::ip;

impl<F> Switch<F> {
    /// Frees a frame whose drop has been counted, and sends its trimmed copy if it is to have one.
    #[cold]
    pub(super) fn discard<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: F,
        arrival: Arrival,
        egress: PortId,
    ) {
        let (port, priority) = (&self.settings.ports[egress.index()], arrival.group.priority);
        let trimming =
            port.trimming.filter(|_| port.classes[priority].trims && !arrival.is_lossless);
        if let Some(trimming) = trimming
            && self.egress_filter(pool.head(&frame), &arrival, egress).is_none()
        {
            self.with_buffer(|switch, copy| {
                pool.gather(&frame, copy);
                pool.free(frame);
                switch.send_trimmed(pool, copy, (arrival, egress), trimming);
            });
        } else {
            pool.free(frame);
        }
    }

    fn send_trimmed<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        copy: &mut Vec<u8>,
        (arrival, egress): (Arrival, PortId),
        trimming: Trimming,
    ) {
        copy.truncate(trimming.size.0 as usize);
        let Some(ip) = ip::Header::find(copy) else { return };
        ip.fit_trimmed(copy, trimming.dscp);
        self.ports[egress.index()].classes[arrival.group.priority].egress.trims += 1;
        let group = arrival.group.port.with(trimming.priority);
        let arrival = Arrival {
            group,
            payload: arrival.payload - (arrival.length - copy.len()),
            length: copy.len(),
            cost: self.buffer.cost(copy.len(), 1),
            is_lossless: self.settings.ports[group.port.index()].classes[group.priority].lossless,
            ..arrival
        };
        self.enqueue_own(pool, copy, arrival, egress);
    }
}
