//! Starts and stops a lab's flows on their hosts, and reads what each has done.

use std::sync::Arc;

use weir_pipeline::units::{Bytes, Duration, Time};

use super::Network;
use crate::congestion::Path;
use crate::engine::{FlowReading, Reads};
use crate::flow::{Flow, FlowKind, Timing};
use crate::host::{
    Connection, Content, End, Nic, Probe, SenderState, Terms, Transfer, UDP_PORT, readdress,
    replay_address,
};
use crate::roce::{Endpoint, Envelope, Operation};
use crate::setup::LinkSetup;
use crate::topology::{Addresses, NodePort};

/// RoCE picks its source port, and so its ECMP path, from the dynamic range.
const FIRST_SOURCE_PORT: u16 = 0xc000;

/// Where on its two hosts a flow that has started is.
#[derive(Clone, Copy)]
pub enum Place {
    /// The first source and the first sink. The others follow in a row.
    QueuePairs {
        source: u32,
        sink: u32,
        count: u32,
        are_reads: bool,
    },
    Stream {
        stream: u32,
        tally: u32,
    },
}

/// The two ends of a frame from one host to another.
fn endpoints(
    addresses: &Addresses,
    from: NodePort,
    to: NodePort,
    is_v6: bool,
) -> (Endpoint, Endpoint) {
    let endpoint = |mac, nic| Endpoint { mac, address: addresses.nic(nic).get(is_v6).addr() };
    (endpoint(addresses.nic_mac(from), from), endpoint(addresses.first_hop(from, to), to))
}

/// What a flow is started with, besides itself.
#[derive(Clone, Copy)]
pub struct Start {
    /// Its number among the flows, which seeds its source ports and its payload.
    pub number: usize,
    /// For hosts that have no timeout of their own.
    pub timeout: Duration,
    /// Timed READs that are due before this are not measured.
    pub measure_from: Time,
    /// Its number is among its hosts' news when one of its ends finishes.
    pub is_watched: bool,
}

impl<F> Network<F> {
    /// Starts a flow. The caller must then mark both its hosts dirty, so that they are served.
    pub fn start(&mut self, flow: &Flow, how: Start, now: Time) -> Place {
        start(self, flow, how, now)
    }
}

fn start<F>(network: &mut Network<F>, flow: &Flow, how: Start, now: Time) -> Place {
    let [from, to] = flow.nics();
    let layout = Arc::clone(&network.layout);
    let addresses = &layout.addresses;
    let mut random = fastrand::Rng::with_seed(layout.seed.rotate_left(40) ^ how.number as u64);
    let (source, ..) = network.nic(from).next_places();
    let (_, sink, tally) = network.nic(to).next_places();
    let (sender, receiver) = endpoints(addresses, from, to, flow.is_v6);
    let content = match &flow.kind {
        &FlowKind::Roce { operation, queue_pairs, .. } => {
            let count = u64::from(queue_pairs).min(flow.size.unwrap_or(u64::MAX)) as u32;
            let (back_from, back_to) = endpoints(addresses, to, from, flow.is_v6);
            let terms = terms(flow, how.timeout, network);
            let path_mtu = transfer(flow, network, 0, count).path_mtu;
            let path = path(network, flow, path_mtu);
            for each in 0..count {
                let transfer =
                    Transfer { key: random.u64(..), ..transfer(flow, network, each, count) };
                let port = random.u16(FIRST_SOURCE_PORT..);
                let end = |from, to, peer| {
                    let mut connection = Connection::new(
                        transfer,
                        Envelope::roce(from, to, port).in_partition(flow.partition),
                        flow.traffic_class,
                        peer,
                        terms,
                    );
                    connection.watched = how.is_watched.then_some(how.number);
                    connection
                };
                network.nic(from).add_source(
                    end(sender, receiver, End::Sink(sink + each)),
                    flow.rate_for_each(count),
                    (flow.to, path),
                    now,
                );
                let probe = match flow.timing {
                    Timing::Every(every) => Some(Probe::new(every, how.measure_from, now)),
                    _ => None,
                };
                network.nic(to).add_sink(
                    end(back_from, back_to, End::Source(source + each)),
                    probe,
                    now,
                );
                if let Timing::Job(job) = &flow.timing {
                    network.host(from.node).join(job, from, End::Source(source + each), now);
                    network.host(to.node).join(job, to, End::Sink(sink + each), now);
                }
            }
            return Place::QueuePairs {
                source,
                sink,
                count,
                are_reads: operation == Operation::Read,
            };
        }
        &FlowKind::Udp { frame_length } => Content::Udp {
            envelope: Envelope::udp(sender, receiver, random.u16(FIRST_SOURCE_PORT..), UDP_PORT),
            traffic_class: flow.traffic_class,
            frame_length,
            payload: flow.size.unwrap_or(Transfer::ENDLESS),
            tally,
        },
        FlowKind::Replay(frames) => {
            let ends = |is_v6| {
                let (sender, receiver) = endpoints(addresses, from, to, is_v6);
                (Endpoint { address: replay_address(tally, is_v6), ..sender }, receiver)
            };
            Content::Replay { frames: frames.iter().map(|frame| readdress(frame, ends)).collect() }
        }
    };
    network.nic(to).add_tally();
    Place::Stream { stream: network.nic(from).add_stream(content, flow.rate, now), tally }
}

fn terms<F>(flow: &Flow, timeout: Duration, network: &mut Network<F>) -> Terms {
    let [from, to] = flow.nics();
    let feedback = |nic: &Nic| nic.settings().feedback();
    let of_sender = feedback(network.nic(from));
    let receiver = network.nic(to);
    // A NIC that runs DCQCN answers marks with CNPs whoever sent the frames.
    let wanted = of_sender.cnp_interval.or(feedback(receiver).cnp_interval);
    let cnp_interval = wanted.map(|interval| receiver.settings().cnp_interval.unwrap_or(interval));
    let sacks_each = of_sender.acks && !of_sender.takes_batches;
    Terms { timeout, cnp_interval, echoes_marks: of_sender.acks, sacks_each }
}

/// One of the flow's shortest paths, as its links now are.
fn path<F>(network: &Network<F>, flow: &Flow, path_mtu: u64) -> Path {
    let layout = &network.layout;
    let [from, to] = flow.nics();
    let cables = layout.paths.between(&layout.topology, from, to);
    let links = cables.iter().map(|cable| &network.cables[*cable].setup);
    let round_trip = |bytes: &dyn Fn(&LinkSetup) -> u32| {
        links.clone().fold(Duration::ZERO, |sum, link| {
            sum + link.delay + link.delay + link.speed.time_for(Bytes(bytes(link).into()))
        })
    };
    // Ethernet, IP, UDP, BTH and ICRC. An ACK has an AETH too.
    let headers = if flow.is_v6 { 78 } else { 58 };
    let packet_and_ack = |link: &LinkSetup| {
        link.framing.wire_length(headers + path_mtu as usize)
            + link.framing.wire_length(headers + 4)
    };
    let speed_of = |nic| network.cables[layout.topology.cable_from(nic)].setup.speed;
    let (line, slower_end) = (speed_of(from), speed_of(from).min(speed_of(to)));
    Path {
        line,
        slower_end,
        mtu: Bytes(path_mtu),
        base_round_trip: round_trip(&packet_and_ack),
        bandwidth_delay: slower_end.bytes_in(round_trip(&|_| path_mtu as u32)),
        switches: cables.len() - 1,
    }
}

/// The part of a flow that queue pair `each` of `count` carries.
fn transfer<F>(flow: &Flow, network: &mut Network<F>, each: u32, count: u32) -> Transfer {
    let [from, to] = flow.nics();
    let path_mtu = network.nic(from).settings().path_mtu.min(network.nic(to).settings().path_mtu);
    let size = flow.size.map(|size| (size + u64::from(each)) / u64::from(count));
    Transfer {
        retransmit: network.nic(from).settings().retransmit,
        ..flow.transfer(size, path_mtu)
    }
}

impl Place {
    /// The flow sends nothing more.
    pub fn stop<F>(self, flow: &Flow, network: &mut Network<F>) {
        let [from, to] = flow.nics();
        match self {
            Self::QueuePairs { source, sink, count, .. } => {
                for each in 0..count {
                    network.nic(from).stop(End::Source(source + each));
                    network.nic(to).stop(End::Sink(sink + each));
                }
            }
            Self::Stream { stream, .. } => network.nic(from).stop_stream(stream),
        }
    }

    /// Gives the flow's QPs a new timeout and the hosts' present feedback, after a change of
    /// settings.
    pub fn renew_terms<F>(self, flow: &Flow, timeout: Duration, network: &mut Network<F>) {
        let [from, to] = flow.nics();
        let Self::QueuePairs { source, sink, count, .. } = self else { return };
        let terms = terms(flow, timeout, network);
        for each in 0..count {
            network.nic(from).agree(End::Source(source + each), terms);
            network.nic(to).agree(End::Sink(sink + each), terms);
        }
    }

    /// Applies the flow's present `rate` to its sender.
    pub fn set_rate<F>(self, flow: &Flow, network: &mut Network<F>) {
        let [from, _] = flow.nics();
        let host = network.nic(from);
        match self {
            Self::QueuePairs { source, count, .. } => {
                for each in 0..count {
                    host.limit_source(source + each, flow.rate_for_each(count));
                }
            }
            Self::Stream { stream, .. } => host.limit_stream(stream, flow.rate),
        }
    }

    /// Adds the flow's timed READs to those of its entry.
    pub fn add_reads<F>(self, flow: &Flow, network: &mut Network<F>, reads: &mut Reads) {
        let [_, to] = flow.nics();
        let (Self::QueuePairs { sink, count, .. }, host) = (self, network.nic(to)) else {
            return;
        };
        for sink in sink..sink + count {
            let Some(probe) = host.probe(sink) else { continue };
            reads.unfinished += probe.issued.saturating_sub(host.sink(sink).messages);
            reads.latencies += &probe.latencies;
        }
    }

    /// Frees what the hosts hold for a flow that has finished and is in no job. Nothing may be
    /// asked of it after that.
    pub fn retire<F>(self, flow: &Flow, network: &mut Network<F>) {
        let (Self::QueuePairs { source, sink, count, .. }, [from, to]) = (self, flow.nics()) else {
            return;
        };
        for each in 0..count {
            network.nic(from).retire(End::Source(source + each));
            network.nic(to).retire(End::Sink(sink + each));
        }
    }

    /// The sending side of each of the flow's QPs.
    pub fn senders<F>(self, flow: &Flow, network: &Network<F>, now: Time) -> Vec<SenderState> {
        let Self::QueuePairs { source, count, .. } = self else { return Vec::new() };
        let nic = network.nic_ref(flow.nics()[0]);
        (source..source + count).map(|index| nic.sender(index, now)).collect()
    }

    /// What the flow has done so far.
    pub fn read<F>(self, flow: &Flow, network: &Network<F>, now: Time) -> FlowReading {
        let [from, to] = flow.nics();
        match self {
            Self::QueuePairs { source, sink, count, are_reads } => {
                let mut all =
                    FlowReading { finished_at: Some(Time::ZERO), ..FlowReading::default() };
                all.computed = network.host_ref(to.node).computed(to.port, sink, now);
                for each in 0..count {
                    all.has_failed |= network.nic_ref(from).has_failed(End::Source(source + each))
                        || network.nic_ref(to).has_failed(End::Sink(sink + each));
                    let (source, sink) = (
                        network.nic_ref(from).source(source + each),
                        network.nic_ref(to).sink(sink + each),
                    );
                    all.delivered += sink.delivered;
                    all.messages += sink.messages;
                    all.retransmitted += source.retransmitted;
                    all.naks += sink.naks;
                    all.timeouts += source.timeouts + sink.timeouts;
                    all.marked += sink.marked;
                    all.trimmed += sink.trimmed;
                    all.cnps += source.cnps;
                    all.corrupt += sink.corrupt;
                    all.round_trips += source.round_trips;
                    let finished_at = if are_reads { sink.finished_at } else { source.finished_at };
                    all.finished_at = all.finished_at.zip(finished_at).map(|(a, b)| a.max(b));
                }
                all
            }
            Self::Stream { stream, tally } => {
                let ((sent, is_all), tally) =
                    (network.nic_ref(from).stream(stream), network.nic_ref(to).tally(tally));
                FlowReading {
                    delivered: tally.payload,
                    marked: tally.marked,
                    undelivered: sent.saturating_sub(tally.frames),
                    stream_frames: tally.frames,
                    finished_at: (is_all && tally.frames > 0).then_some(tally.last_at),
                    ..FlowReading::default()
                }
            }
        }
    }
}
