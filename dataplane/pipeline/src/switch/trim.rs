//! Packet trimming: the start of a frame that found no room goes on, to tell its receiver.

use super::Switch;
use super::ingress::Arrival;
use crate::FramePool;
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
        let head = pool.head(&frame);
        let trimming =
            port.trimming.filter(|_| port.classes[priority].trims && !arrival.is_lossless);
        let copy = trimming
            .filter(|_| self.egress_filter(head, &arrival, egress).is_none())
            .and_then(|trimming| {
                let mut copy = head[..head.len().min(trimming.size.0 as usize)].to_vec();
                ip::Header::find(&copy)?.fit_trimmed(&mut copy, trimming.dscp);
                Some((copy, arrival.group.port.with(trimming.priority)))
            });
        pool.free(frame);
        let Some((copy, group)) = copy else { return };

        self.ports[egress.index()].egress[priority].trims += 1;
        let arrival = Arrival {
            group,
            payload: arrival.payload - (arrival.length - copy.len()),
            length: copy.len(),
            cost: self.buffer.cost(copy.len(), 1),
            is_lossless: self.settings.ports[group.port.index()].classes[group.priority].lossless,
            ..arrival
        };
        self.enqueue_own(pool, &copy, arrival, egress);
    }
}
