//! Starts and stops a lab's flows on their hosts, and reads what each has done.

use weir_pipeline::units::{Bytes, Duration, Time};

use super::network::Network;
use crate::host::Retransmit;
use crate::host::{Connection, Content, End, Probe, Terms, Transfer, UDP_PORT, replay_address};
use crate::plan::{Addresses, Flow, Kind, Lab, Timing, readdress};
use crate::reading::{FlowReading, Reads};
use crate::roce::{Envelope, Operation, Station};

/// RoCE picks its source port, and so its ECMP path, from the dynamic range.
const FIRST_SOURCE_PORT: u16 = 0xc000;
/// What a window has beyond its path, for the packets that await a report.
const SPARE_PACKETS: u64 = 16;

/// Where on its two hosts a flow that has started is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// The first of each; a flow's ends are numbered in a row.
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
fn stations(addresses: &Addresses, from: usize, to: usize, is_v6: bool) -> (Station, Station) {
    let station = |mac, host| Station { mac, address: addresses.host(host).get(is_v6).addr() };
    (station(Addresses::mac(from), from), station(addresses.first_hop(from, to), to))
}

pub(super) fn start<F>(lab: &Lab, index: usize, network: &mut Network<F>, now: Time) -> Place {
    let (flow, addresses) = (&lab.traffic.flows[index], &lab.ground.addresses);
    let mut random = fastrand::Rng::with_seed(lab.ground.seed.rotate_left(40) ^ index as u64);
    let (source, ..) = network.host(flow.from).next_places();
    let (_, sink, tally) = network.host(flow.to).next_places();
    let (sender, receiver) = stations(addresses, flow.from, flow.to, flow.is_v6);
    let content = match &flow.kind {
        &Kind::Roce { operation, queue_pairs, .. } => {
            let count = u64::from(queue_pairs).min(flow.size.unwrap_or(u64::MAX)) as u32;
            let (back_from, back_to) = stations(addresses, flow.to, flow.from, flow.is_v6);
            let terms = terms(lab, index, network);
            for each in 0..count {
                let transfer =
                    Transfer { key: random.u64(..), ..transfer(flow, network, each, count) };
                let port = random.u16(FIRST_SOURCE_PORT..);
                let end = |from, to, peer| {
                    Connection::new(
                        transfer,
                        Envelope::roce(from, to, port).in_partition(flow.partition),
                        flow.traffic_class,
                        peer,
                        terms,
                    )
                };
                let window = if transfer.retransmit == Retransmit::Selective {
                    full_window(lab, flow, transfer.path_mtu, now)
                } else {
                    Bytes(0)
                };
                network.host(flow.from).add_source(
                    end(sender, receiver, End::Sink(sink + each)),
                    flow.rate_for_each(count),
                    (flow.to, window),
                    now,
                );
                let probe = match flow.timing {
                    Timing::Every(every) => {
                        Some(Probe::new(every, Time::ZERO + lab.measure_from, now))
                    }
                    _ => None,
                };
                network.host(flow.to).add_sink(
                    end(back_from, back_to, End::Source(source + each)),
                    probe,
                    now,
                );
                if let Timing::Job(job) = &flow.timing {
                    network.host(flow.from).join(job, End::Source(source + each), now);
                    network.host(flow.to).join(job, End::Sink(sink + each), now);
                }
            }
            return Place::QueuePairs {
                source,
                sink,
                count,
                are_reads: operation == Operation::Read,
            };
        }
        &Kind::Udp { frame_length } => Content::Udp {
            envelope: Envelope::udp(sender, receiver, random.u16(FIRST_SOURCE_PORT..), UDP_PORT),
            traffic_class: flow.traffic_class,
            frame_length,
            payload: flow.size.unwrap_or(Transfer::ENDLESS),
            tally,
        },
        Kind::Replay(frames) => {
            let ends = |is_v6| {
                let (sender, receiver) = stations(addresses, flow.from, flow.to, is_v6);
                (Station { address: replay_address(tally, is_v6), ..sender }, receiver)
            };
            Content::Replay { frames: frames.iter().map(|frame| readdress(frame, ends)).collect() }
        }
    };
    network.host(flow.to).add_tally();
    Place::Stream { stream: network.host(flow.from).add_stream(content, flow.rate, now), tally }
}

fn terms<F>(lab: &Lab, index: usize, network: &mut Network<F>) -> Terms {
    let flow = &lab.traffic.flows[index];
    let of_sender = network.host(flow.from).settings().dcqcn;
    let receiver = network.host(flow.to).settings();
    let cnp_interval = of_sender
        .or(receiver.dcqcn)
        .map(|dcqcn| receiver.cnp_interval.unwrap_or(dcqcn.cnp_interval));
    Terms { timeout: lab.timeouts[index], cnp_interval }
}

/// Half as much again as the slower host's link carries in the round trip of an empty path.
fn full_window(lab: &Lab, flow: &Flow, path_mtu: u64, now: Time) -> Bytes {
    let links = &lab.stage_at(now.since(Time::ZERO)).setup.links;
    let path = lab.ground.paths.between(lab.topology(), flow.from, flow.to).unwrap_or_default();
    let hops = path.iter().map(|cable| &links[cable.link()]);
    let round_trip = hops.clone().fold(Duration::ZERO, |sum, it| {
        sum + it.delay + it.delay + it.speed.time_for(Bytes(path_mtu))
    });
    let ends = hops.clone().next().into_iter().chain(hops.clone().next_back());
    let carried = ends.map(|link| link.speed.bytes_in(round_trip).0).min().unwrap_or(0);
    Bytes((carried + SPARE_PACKETS * path_mtu) * 3 / 2)
}

/// The part of a flow that queue pair `each` of `count` carries.
fn transfer<F>(flow: &Flow, network: &mut Network<F>, each: u32, count: u32) -> Transfer {
    let path_mtu =
        network.host(flow.from).settings().path_mtu.min(network.host(flow.to).settings().path_mtu);
    let size = flow.size.map(|size| (size + u64::from(each)) / u64::from(count));
    Transfer {
        retransmit: network.host(flow.from).settings().retransmit,
        ..flow.transfer(size, path_mtu)
    }
}

impl Place {
    pub(super) fn stop<F>(self, flow: &Flow, network: &mut Network<F>) {
        match self {
            Self::QueuePairs { source, sink, count, .. } => (0..count).for_each(|each| {
                network.host(flow.from).stop(End::Source(source + each));
                network.host(flow.to).stop(End::Sink(sink + each));
            }),
            Self::Stream { stream, .. } => network.host(flow.from).stop_stream(stream),
        }
    }

    /// After a change of the lab or of its hosts.
    pub(super) fn renew_terms<F>(self, lab: &Lab, index: usize, network: &mut Network<F>) {
        let Self::QueuePairs { source, sink, count, .. } = self else { return };
        let (flow, terms) = (&lab.traffic.flows[index], terms(lab, index, network));
        for each in 0..count {
            network.host(flow.from).agree(End::Source(source + each), terms);
            network.host(flow.to).agree(End::Sink(sink + each), terms);
        }
    }

    pub(super) fn set_rate<F>(self, flow: &Flow, network: &mut Network<F>) {
        let host = network.host(flow.from);
        match self {
            Self::QueuePairs { source, count, .. } => (0..count)
                .for_each(|each| host.limit_source(source + each, flow.rate_for_each(count))),
            Self::Stream { stream, .. } => host.limit_stream(stream, flow.rate),
        }
    }

    /// Adds the flow's timed READs to those of its entry.
    pub(super) fn add_reads<F>(self, flow: &Flow, network: &mut Network<F>, reads: &mut Reads) {
        let (Self::QueuePairs { sink, count, .. }, host) = (self, network.host(flow.to)) else {
            return;
        };
        for sink in sink..sink + count {
            let Some(probe) = host.probe(sink) else { continue };
            reads.unfinished += probe.issued.saturating_sub(host.sink(sink).messages);
            reads.latencies += &probe.latencies;
        }
    }

    pub(super) fn read<F>(self, flow: &Flow, network: &mut Network<F>, now: Time) -> FlowReading {
        match self {
            Self::QueuePairs { source, sink, count, are_reads } => {
                let mut all =
                    FlowReading { finished_at: Some(Time::ZERO), ..FlowReading::default() };
                all.computed = network.host(flow.to).computed(sink, now);
                for each in 0..count {
                    all.has_failed |=
                        network.host(flow.from).has_failed(End::Source(source + each))
                            || network.host(flow.to).has_failed(End::Sink(sink + each));
                    let (source, sink) = (
                        network.host(flow.from).source(source + each),
                        network.host(flow.to).sink(sink + each),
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
                    let finished_at = if are_reads { sink.finished_at } else { source.finished_at };
                    all.finished_at = all.finished_at.zip(finished_at).map(|(a, b)| a.max(b));
                }
                all
            }
            Self::Stream { stream, tally } => {
                let ((sent, is_all), tally) =
                    (network.host(flow.from).stream(stream), network.host(flow.to).tally(tally));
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
