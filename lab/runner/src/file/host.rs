//! The keys of a host.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use weir_config::switch::schema::SwitchKeys;
use weir_config::yaml::{Error, Node, unknown_name};
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_quantity::{Auto, Off, OrWord, Text, Unlimited};
use weir_sim::congestion::{AlgorithmKeys, AlgorithmName, CongestionControl, Feedback};
use weir_sim::host::{DEFAULT_PATH_MTU, HostSettings, PATH_MTUS, Retransmit};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct HostFile {
    /// How a sender answers congestion.
    congestion_control: AlgorithmName,
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub(crate) algorithms: AlgorithmKeys,
    /// The payload of a full frame, 64 to 15000. Real NICs have only powers of two, up to 4096.
    pub(crate) path_mtu: Option<Text<Bytes>>,
    /// What a sender sends again after a loss.
    retransmit: Retransmit,
    /// How long a sender waits for an ACK, or `auto`.
    timeout: OrWord<Text<Duration>, Auto>,
    /// In place of `timeout`, as a QP has it: 4.096us times 2 to this power, or never for 0.
    #[schemars(range(max = 31))]
    local_ack_timeout: Option<u8>,
    /// A flow fails after this many retries in a row, 0 to 7. Without it there is no limit.
    #[schemars(range(max = 7))]
    retry_count: Option<u8>,
    /// Packets between requests for an ACK.
    ack_every: Option<u32>,
    /// The most unacknowledged bytes on a QP, or `off`.
    window: OrWord<Text<Bytes>, Off>,
    /// Scales `window` by the QP's rate as a share of its link, as ns-3's VAR_WIN does.
    window_follows_rate: bool,
    /// Whether PFC stops the host.
    pub(crate) obey_pfc: Option<bool>,
    /// The DSCP of its CNPs. The default is the `cnp` class's.
    cnp_dscp: Option<u8>,
    /// A receiver that is slower than its link sends PFC.
    receive_rate: OrWord<Text<Rate>, Unlimited>,
    /// The receiver's backlog at XOFF.
    receive_buffer: Option<Text<Bytes>>,
    /// For a host that runs programs: the room for each class in its NIC.
    pub(crate) queue: Option<Text<Bytes>>,
    /// For a host that runs programs: its NIC's own `classes` and `ports.wire`.
    #[serde(deserialize_with = "ignore")]
    #[schemars(with = "Option<SwitchKeys>")]
    pub(crate) nic: Option<Node>,
    /// For a host that runs programs: it has no NIC and no address, only its end of the link.
    pub(crate) raw: bool,
}

/// For a key that is kept as it was written.
fn ignore<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Node>, D::Error> {
    IgnoredAny::deserialize(value).map(|_| None)
}

/// Every key of a host, its congestion controls' included.
static KEYS: LazyLock<Vec<String>> = LazyLock::new(keys_of::<HostFile>);
static ALGORITHM_KEYS: LazyLock<Vec<String>> = LazyLock::new(keys_of::<AlgorithmKeys>);

fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    let properties = schema.get("properties").and_then(|keys| keys.as_object());
    properties.into_iter().flat_map(|keys| keys.keys().cloned()).collect()
}

impl HostFile {
    /// In two parts, since serde's `flatten` would lose each key's place in the file.
    pub(crate) fn read(node: &Node) -> Result<Self, Error> {
        if let Some((key, _)) = node.entries().find(|(key, _)| !KEYS.contains(key)) {
            return Err(
                node.error(&[key], unknown_name("key", key, KEYS.iter().map(String::as_str)))
            );
        }
        let mut rest = node.clone();
        let taken = ALGORITHM_KEYS.iter().filter_map(|key| Some((key.clone(), rest.take(key)?)));
        let algorithms = Node::map(taken, &node.origin).read()?;
        Ok(Self { algorithms, nic: node.get("nic").cloned(), ..rest.read()? })
    }

    pub(crate) fn path_mtu(&self) -> u64 {
        self.path_mtu.map_or(DEFAULT_PATH_MTU.into(), |size| size.0.0)
    }

    fn algorithm(&self, speed: Rate) -> Option<CongestionControl> {
        let mut all = self.algorithms.all().into_iter();
        all.find(|(name, ..)| *name == self.congestion_control)
            .map(|(.., keys)| keys.algorithm(speed))
    }

    pub(crate) fn feedback(&self) -> Feedback {
        self.algorithm(Rate::GIGABIT).map(|algorithm| algorithm.feedback()).unwrap_or_default()
    }

    /// The first value that is out of range: its keys, and what it may be.
    pub(crate) fn fault(&self) -> Option<(Vec<&'static str>, &'static str)> {
        let is_path_mtu = self.path_mtu().try_into().is_ok_and(|mtu| PATH_MTUS.contains(&mtu));
        let faults = [
            (
                self.congestion_control == AlgorithmName::Window
                    && self.retransmit != Retransmit::Selective,
                "congestion_control",
                "`window` needs `retransmit: selective`",
            ),
            (!is_path_mtu, "path_mtu", "it is 64 to 15000"),
            (
                self.window_follows_rate && self.window.0.is_none(),
                "window_follows_rate",
                "this needs a `window`",
            ),
            (
                self.timeout.0.is_some_and(|time| time.0 < Duration::from_nanos(100)),
                "timeout",
                "the least is 100ns",
            ),
            (self.local_ack_timeout > Some(31), "local_ack_timeout", "it is 0 to 31"),
            (
                self.local_ack_timeout.is_some() && self.timeout.0.is_some(),
                "local_ack_timeout",
                "write either this or `timeout`",
            ),
            (self.retry_count > Some(7), "retry_count", "it is 0 to 7"),
            (self.ack_every == Some(0), "ack_every", "the least is 1"),
            (self.window.0 == Some(Text(Bytes(0))), "window", "write `off` for no window"),
            (self.cnp_dscp > Some(63), "cnp_dscp", "a DSCP is 0 to 63"),
            (self.queue.is_some_and(|size| size.0.0 < 16_384), "queue", "the least is 16KiB"),
        ];
        let own =
            faults.into_iter().find(|fault| fault.0).map(|(_, key, range)| (vec![key], range));
        own.or_else(|| {
            let mut all = self.algorithms.all().into_iter();
            all.find_map(|(_, name, keys)| {
                keys.fault().map(|(key, range)| (vec![name, key], range))
            })
        })
    }

    /// Lays what is written over the defaults of a host whose link has this speed.
    pub(crate) fn over(&self, defaults: HostSettings, speed: Rate) -> HostSettings {
        // InfiniBand's Local ACK Timeout is an exponent, and 0 turns the timer off.
        let of_queue_pair = self.local_ack_timeout.map(|power| match power {
            0 => Duration::MAX,
            _ => Duration::from_nanos(4096 << power),
        });
        HostSettings {
            obey_pfc: self.obey_pfc.unwrap_or(defaults.obey_pfc),
            path_mtu: self.path_mtu() as u32,
            retransmit: self.retransmit,
            congestion_control: self.algorithm(speed),
            timeout: self.timeout.0.map(|time| time.0).or(of_queue_pair),
            retry_count: self.retry_count,
            ack_every: self.ack_every.map_or(defaults.ack_every, u64::from),
            window: self.window.0.map(|size| size.0),
            window_follows_rate: self.window_follows_rate,
            cnp_interval: self.algorithms.dcqcn.cnp_interval(),
            cnp_dscp: self.cnp_dscp.unwrap_or(defaults.cnp_dscp),
            receive_rate: self.receive_rate.0.map(|rate| rate.0),
            receive_buffer: self.receive_buffer.map_or(defaults.receive_buffer, |size| size.0),
            ..defaults
        }
    }
}
