//! A traffic class, as a [`Builder`](crate::Builder) gives it to every switch port.

use weir_pipeline::settings::{
    Alpha, ClassSettings, Ecn, Limit, MAX_BUFFER, MarkAt, Multipath, Service, Watchdog,
};
use weir_pipeline::units::{Bytes, Duration};

use crate::error::{Error, ensure};
use crate::flow::ROCE_DSCP;

/// The fields are those of a class in a switch's YAML.
#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    /// The class called `default` takes what no other matches, and CNPs go in `cnp`.
    pub name: String,
    /// The IEEE 802.1p priority, 0 to 7.
    pub priority: u8,
    /// The DSCPs that put a frame in this class.
    pub dscps: Vec<u8>,
    /// At its limit a lossless class sends PFC (IEEE 802.1Qbb), and a lossy one drops.
    pub lossless: bool,
    /// Space that each ingress port has to itself.
    pub reserved: Bytes,
    /// A cap on each ingress port's use of the shared buffer.
    pub limit: Limit,
    /// How far below the limit XON comes.
    pub resume_offset: Bytes,
    /// Room for what arrives after XOFF. With `None`, it is derived from the link.
    pub headroom: Option<Bytes>,
    /// A cap on a lossy class's egress queue.
    pub egress_limit: Option<Limit>,
    /// The marking curve (RFC 3168). With `None` the class does not mark.
    pub ecn: Option<Ecn>,
    /// Strict priority, or a DWRR weight.
    pub service: Service,
    /// How its frames are spread over equal-cost next hops.
    pub multipath: Multipath,
    /// The PFC watchdog. With `None` a pause storm goes on unchecked.
    pub watchdog: Option<Watchdog>,
}

impl Class {
    /// A class that drops, and that no DSCP leads to yet.
    pub fn lossy(name: &str, priority: u8) -> Self {
        let ClassSettings { reserved, limit, resume_offset, multipath, .. } =
            ClassSettings::default();
        Self {
            name: name.into(),
            priority,
            dscps: Vec::new(),
            lossless: false,
            reserved,
            limit,
            resume_offset,
            headroom: None,
            egress_limit: None,
            ecn: None,
            service: Service::Weight(50),
            multipath,
            watchdog: None,
        }
    }

    /// The class `roce` of the built-in profile `roce`: PFC and ECN on priority 3.
    pub fn roce() -> Self {
        let (min, max) = (Bytes(150_000), Bytes(1_500_000));
        Self {
            dscps: vec![ROCE_DSCP],
            lossless: true,
            reserved: Bytes(4000),
            limit: Limit::Dynamic(Alpha::new(1.0 / 8.0)),
            ecn: Some(Ecn { min, max, probability: 1.0, at: MarkAt::Dequeue }),
            ..Self::lossy("roce", 3)
        }
    }

    /// All three classes of that profile.
    pub(crate) fn usual() -> Vec<Self> {
        let cnp = Self { dscps: vec![48], service: Service::Strict, ..Self::lossy("cnp", 6) };
        vec![Self::roce(), cnp, Self::lossy("default", 0)]
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let rule =
            |holds, range: &str| ensure(holds, || format!("the class `{}`: {range}", self.name));
        rule(self.priority <= 7, "a priority is 0 to 7")?;
        rule(self.dscps.iter().all(|&dscp| dscp <= 63), "a DSCP is 0 to 63")?;
        rule(!matches!(self.service, Service::Weight(0 | 10_001..)), "a weight is 1 to 10000")?;
        let is_in_range =
            |limit: Limit| !matches!(limit, Limit::Dynamic(alpha) if alpha.get() > 1024.0);
        rule(
            is_in_range(self.limit) && self.egress_limit.is_none_or(is_in_range),
            "alpha is at most 1024",
        )?;
        let sizes = [self.reserved, self.resume_offset, self.headroom.unwrap_or_default()];
        rule(sizes.iter().all(|&size| size <= MAX_BUFFER), "a size is at most 100GB")?;
        rule(self.ecn.is_none_or(|ecn| ecn.min <= ecn.max), "ECN's `min` is above its `max`")?;
        rule(
            self.ecn.is_none_or(|ecn| (0.0..=1.0).contains(&ecn.probability)),
            "a probability is 0 to 1",
        )?;
        let is_slow_enough =
            |dog: Watchdog| dog.detect.min(dog.restore) >= Duration::from_micros(1);
        rule(self.watchdog.is_none_or(is_slow_enough), "a watchdog's times are at least 1us")
    }

    /// `needed` is the headroom that the port's link calls for.
    pub(crate) fn settings(&self, needed: Bytes) -> ClassSettings {
        ClassSettings {
            name: self.name.clone(),
            lossless: self.lossless,
            reserved: self.reserved,
            limit: self.limit,
            resume_offset: self.resume_offset,
            headroom: if self.lossless { self.headroom.unwrap_or(needed) } else { Bytes(0) },
            // A frame in virtual time needs no chunk of a UMEM.
            headroom_chunks: u64::MAX,
            egress_limit: self.egress_limit,
            ecn: self.ecn,
            service: self.service,
            multipath: self.multipath,
            watchdog: self.watchdog,
            ..ClassSettings::default()
        }
    }
}
