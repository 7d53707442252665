//! The DCBX TLVs of IEEE 802.1Qaz: PFC, ETS and application priorities.

use serde::{Deserialize, Serialize};
use weir_classifier::{ROCE_UDP_PORT, UNCLAIMED, ether_type};
use weir_pipeline::settings::{PortSettings, Service};
use weir_pipeline::units::{Priorities, Priority};

// The IEEE 802.1 OUI, and the subtypes of its DCBX TLVs.
const IEEE: [u8; 3] = [0x00, 0x80, 0xc2];
const ETS_CONFIGURATION: u8 = 9;
const ETS_RECOMMENDATION: u8 = 10;
const PFC: u8 = 11;
const APPLICATIONS: u8 = 12;
const WILLING: u8 = 0x80;
// Transmission selection algorithms, as `IEEE_8021QAZ_TSA_*` in linux/dcbnl.h.
const STRICT: u8 = 0;
const WEIGHTED: u8 = 2;

// Application selectors, as `IEEE_8021QAZ_APP_SEL_*` in linux/dcbnl.h.
const BY_ETHER_TYPE: u8 = 1;
const BY_UDP_PORT: u8 = 3;
const BY_ANY_PORT: u8 = 4;
const BY_DSCP: u8 = 5;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct Dcbx {
    pub(crate) pfc: Option<Pfc>,
    pub(crate) ets: Option<Ets>,
    pub(crate) applications: Vec<Application>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Pfc {
    /// The Willing bit: the sender would adopt its peer's settings.
    pub(crate) willing: bool,
    pub(crate) priorities: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Ets {
    pub(crate) willing: bool,
    /// By priority.
    pub(crate) traffic_classes: [u8; 8],
    /// By traffic class.
    pub(crate) bandwidth_percent: [u8; 8],
    /// By traffic class: 0 is strict, and 2 is ETS.
    pub(crate) algorithms: [u8; 8],
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Application {
    pub(crate) priority: u8,
    /// 1 for an EtherType, 2 to 4 for a port, and 5 for a DSCP.
    pub(crate) selector: u8,
    pub(crate) protocol: u16,
}

impl Dcbx {
    pub(crate) const FEATURES: [&str; 3] = ["pfc", "application", "ets"];

    /// What `port` advertises. The Willing bit is never set: only the operator changes settings.
    pub(crate) fn of(port: &PortSettings) -> Self {
        let lossless = port.priorities.filter(|&priority| port.classes[priority].uses_pfc());
        let named =
            port.priorities.into_iter().find(|&priority| port.classes[priority].name == "roce");
        let roce = Some(port.table.roce).filter(|&priority| priority != UNCLAIMED);
        let roce = roce.or(named.or(lossless.clone().next()).map(Priority::get));
        let roce = roce.map(|priority| Application {
            priority,
            selector: BY_UDP_PORT,
            protocol: ROCE_UDP_PORT,
        });
        let dscps = (0..)
            .zip(port.table.dscp)
            .filter(|&(_, priority)| priority != UNCLAIMED && port.table.trust_pcp == 0);
        let dscps =
            dscps.map(|(protocol, priority)| Application { priority, selector: BY_DSCP, protocol });
        Self {
            pfc: Some(Pfc { willing: false, priorities: lossless.map(Priority::get).collect() }),
            ets: Some(Ets::of(port)),
            applications: roce.into_iter().chain(dscps).collect(),
        }
    }

    /// Reads an organizationally specific TLV. Other OUIs and truncated values are ignored.
    pub(super) fn read(&mut self, value: &[u8]) {
        match value.strip_prefix(&IEEE).unwrap_or_default() {
            &[PFC, flags, enabled, ..] => {
                let priorities = Priorities(enabled).map(Priority::get).collect();
                self.pfc = Some(Pfc { willing: flags & WILLING != 0, priorities });
            }
            [ETS_CONFIGURATION, flags, tables @ ..] if tables.len() >= 20 => {
                self.ets = Some(Ets {
                    willing: flags & WILLING != 0,
                    traffic_classes: std::array::from_fn(|priority| {
                        tables[priority / 2] >> (4 - priority % 2 * 4) & 15
                    }),
                    bandwidth_percent: std::array::from_fn(|class| tables[4 + class]),
                    algorithms: std::array::from_fn(|class| tables[12 + class]),
                });
            }
            [APPLICATIONS, _, entries @ ..] => {
                self.applications.extend(entries.as_chunks().0.iter().map(
                    |&[first, high, low]| Application {
                        priority: first >> 5,
                        selector: first & 7,
                        protocol: u16::from_be_bytes([high, low]),
                    },
                ));
            }
            _ => {}
        }
    }

    /// Encodes each TLV's value, from the OUI on.
    pub(super) fn values(&self) -> impl Iterator<Item = Vec<u8>> {
        let value = |subtype, first, rest: &[u8]| [&IEEE[..], &[subtype, first], rest].concat();
        let ets = self.ets.iter().flat_map(move |ets| {
            let classes =
                ets.traffic_classes.as_chunks().0.iter().map(|[even, odd]| even << 4 | odd);
            let tables: Vec<_> =
                classes.chain(ets.bandwidth_percent).chain(ets.algorithms).collect();
            // No flags, and 0 for a limit of eight traffic classes.
            [ETS_CONFIGURATION, ETS_RECOMMENDATION].map(|subtype| value(subtype, 0, &tables))
        });
        let pfc = self.pfc.iter().map(move |pfc| {
            value(PFC, 8, &[pfc.priorities.iter().map(|priority| 1 << priority).sum()])
        });
        let entries = self.applications.iter().flat_map(|entry| {
            let [high, low] = entry.protocol.to_be_bytes();
            [entry.priority << 5 | entry.selector, high, low]
        });
        ets.chain(pfc).chain([value(APPLICATIONS, 0, &entries.collect::<Vec<_>>())])
    }

    /// How the neighbour's advertisement disagrees with `port`.
    pub(crate) fn mismatches(&self, port: &PortSettings) -> Vec<String> {
        self.mismatches_by_feature(port).concat()
    }

    /// In the order of [`Self::FEATURES`].
    pub(crate) fn mismatches_by_feature(&self, port: &PortSettings) -> [Vec<String>; 3] {
        let own = Self::of(port);
        let [mut pfc, mut application, mut ets] = Self::FEATURES.map(|_| Vec::new());
        if let Some((theirs, ours)) =
            self.pfc.as_ref().zip(own.pfc.as_ref()).filter(|(a, b)| a.priorities != b.priorities)
        {
            pfc.push(format!(
                "PFC is on priorities {:?} there and {:?} here",
                theirs.priorities, ours.priorities
            ));
        }
        let own_roce = own
            .applications
            .iter()
            .find(|entry| entry.selector == BY_UDP_PORT)
            .map(|entry| entry.priority);
        for entry in &self.applications {
            let (what, ours) = match (entry.selector, entry.protocol) {
                (BY_UDP_PORT | BY_ANY_PORT, ROCE_UDP_PORT)
                | (BY_ETHER_TYPE, ether_type::ROCE_V1) => ("RoCE".into(), own_roce),
                (BY_DSCP, dscp @ ..64) if port.table.trust_pcp == 0 => {
                    let claimed = port.table.dscp[usize::from(dscp)];
                    let ours = if claimed == UNCLAIMED { port.table.default } else { claimed };
                    // A NIC lists all 64 DSCPs, and a mismatch only harms a lossless priority.
                    let matters = [ours, entry.priority]
                        .iter()
                        .any(|&priority| port.classes[Priority::new(priority)].lossless);
                    (format!("DSCP {dscp}"), matters.then_some(ours))
                }
                _ => continue,
            };
            application.extend(ours.filter(|&ours| ours != entry.priority).map(|ours| {
                format!("{what} has priority {} there and {ours} here", entry.priority)
            }));
        }
        if let Some((theirs, ours)) =
            self.ets.as_ref().filter(|ets| !ets.willing).zip(own.ets.as_ref())
        {
            let shares = port
                .priorities
                .map(|priority| (priority, theirs.share(priority), ours.share(priority)));
            ets.extend(shares.filter(|(_, theirs, ours)| theirs != ours).map(
                |(priority, theirs, ours)| {
                    format!("ETS makes priority {priority} {theirs} there and {ours} here")
                },
            ));
        }
        [pfc, application, ets]
    }
}

impl Ets {
    /// Each class is a traffic class. They are numbered from 0 without gaps, in order of priority:
    /// Intel's drivers turn DCB off at a gap (`ice_dcb_get_num_tc`).
    fn of(port: &PortSettings) -> Self {
        let mut weights = [0; 8];
        for (weight, priority) in weights.iter_mut().zip(port.priorities) {
            if let Service::Weight(own) = port.classes[priority].service {
                *weight = own;
            }
        }
        // Rounding the running sum makes the shares add up to 100.
        let percent_below = |end: usize| {
            let total = weights.iter().sum::<u32>().max(1);
            (weights[..end].iter().sum::<u32>() * 100 + total / 2) / total
        };
        let rank = |priority| port.priorities.into_iter().position(|used| used.get() == priority);
        let class = |priority| rank(priority).or(rank(port.table.default)).unwrap_or(0) as u8;
        Self {
            willing: false,
            traffic_classes: std::array::from_fn(|priority| class(priority as u8)),
            bandwidth_percent: std::array::from_fn(|class| {
                (percent_below(class + 1) - percent_below(class)) as u8
            }),
            algorithms: weights.map(|weight| if weight > 0 { WEIGHTED } else { STRICT }),
        }
    }

    /// What the priority's traffic class gets, in words.
    pub(crate) fn share(&self, priority: Priority) -> String {
        let class = usize::from(self.traffic_classes[usize::from(priority.get())]);
        match self.algorithms.get(class) {
            None | Some(&STRICT) => "strict".into(),
            Some(&WEIGHTED) => format!("{}%", self.bandwidth_percent[class]),
            Some(other) => format!("algorithm {other}"),
        }
    }
}
