//! The keys that describe nodes and links.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use weir_pipeline::units::{Bytes, Rate};
use weir_quantity::{Cable, FromText, Off, OrWord, Probability, Ratio, Text};
use weir_sim::setup::{Loss, LossRule, LostFrames};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TopologyFile {
    /// One switch, s1, with hosts from h1.
    pub(crate) star: Option<Star>,
    /// Every leaf linked to every spine.
    pub(crate) leaf_spine: Option<LeafSpine>,
    /// Three tiers: edge, agg and core.
    pub(crate) fat_tree: Option<FatTree>,
    /// Servers with several NICs, each NIC on the leaf of its own rail.
    pub(crate) rail: Option<Rail>,
    /// The names of your own switches.
    #[serde(default)]
    pub(crate) switches: Vec<String>,
    /// The names of your own hosts.
    #[serde(default)]
    pub(crate) hosts: Vec<String>,
    /// Your own links, such as `[h1, s1]`.
    #[serde(default)]
    pub(crate) links: Vec<LinkFile>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Star {
    /// How many hosts.
    pub(crate) hosts: u16,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LeafSpine {
    /// How many leaves.
    pub(crate) leaves: u16,
    /// How many spines.
    pub(crate) spines: u16,
    /// How many hosts each leaf has.
    pub(crate) hosts_per_leaf: u16,
    /// The links between leaves and spines.
    #[serde(default)]
    pub(crate) uplink: LinkFile,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rail {
    /// How many servers.
    pub(crate) servers: u16,
    /// How many NICs each has. Each is a host, and a server's are numbered in a row.
    pub(crate) rails: u16,
    /// How many spines join the rails.
    #[serde(default)]
    pub(crate) spines: u16,
    /// The links between rails and spines.
    #[serde(default)]
    pub(crate) uplink: LinkFile,
    /// Gives each server a switch of its own, from server1, and each of its hosts this link to it.
    pub(crate) scale_up: Option<LinkFile>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FatTree {
    /// The ports of each switch, an even number.
    pub(crate) k: u16,
}

/// A link: `[a, b]`, or a map with `between` and its settings.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
#[schemars(rename = "LinkFile", transform = or_list_of_ends)]
pub(crate) struct LinkFile {
    /// Its two ends.
    #[serde(default)]
    pub(crate) between: Vec<EndFile>,
    /// An interface of this machine, which the link leads to.
    pub(crate) interface: Option<String>,
    /// The default is 100G, or 1G in real time.
    pub(crate) speed: Option<Text<Rate>>,
    /// A link between two switches is this many times its `speed`, 1 to 4.
    pub(crate) speedup: Option<Text<Ratio>>,
    /// A length or a one-way delay. The default is 5m.
    pub(crate) cable: Option<Text<Cable>>,
    /// The IP MTU. The default fits the hosts' path MTU.
    pub(crate) mtu: Option<u32>,
    /// What a RoCE packet over IPv4 takes on the line beyond its payload. Ethernet's is 82B, and only a lab's own clock can have another.
    pub(crate) overhead: Option<Text<Bytes>>,
    /// The frames that it loses in each direction, or `off`.
    pub(crate) loss: Option<OrWord<LossFile, Off>>,
}

/// `[a, b]` is short for `{ between: [a, b] }`.
fn or_list_of_ends(link: &mut Schema) {
    let ends = link.pointer("/properties/between").cloned();
    *link = json_schema!({ "anyOf": [link, ends] });
}

impl LinkFile {
    /// Takes the settings that `other` has.
    pub(crate) fn update(&mut self, other: &Self) {
        self.speed = other.speed.or(self.speed);
        self.speedup = other.speedup.or(self.speedup);
        self.cable = other.cable.or(self.cable);
        self.mtu = other.mtu.or(self.mtu);
        self.overhead = other.overhead.or(self.overhead);
        self.loss = other.loss.or(self.loss);
    }
}

impl<'de> Deserialize<'de> for LinkFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader;
        impl<'de> Visitor<'de> for Reader {
            type Value = LinkFile;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a link such as [h1, s1] or { between: [s1, s2], speed: 40G }")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, ends: A) -> Result<LinkFile, A::Error> {
                let between = Vec::deserialize(de::value::SeqAccessDeserializer::new(ends))?;
                Ok(LinkFile { between, ..LinkFile::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<LinkFile, A::Error> {
                LinkFile::deserialize(MapAccessDeserializer::new(keys))
            }
        }
        deserializer.deserialize_any(Reader)
    }
}

/// One end of a link: a node's name, or `{ interface: NAME }`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a node's name, or { interface: NAME }"
)]
pub(crate) enum EndFile {
    Node(String),
    Outside { interface: String },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LossKeys {
    /// The share that is lost at random.
    rate: Option<Text<Probability>>,
    /// Loses one frame in this many.
    every: Option<u64>,
    /// `control` is pause frames, credit updates and keepalives. `all` adds data, ACKs and CNPs.
    frames: Option<LostFrames>,
}

/// A share, or the keys of a loss.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LossFile(pub(crate) Loss);

impl<'de> Deserialize<'de> for LossFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader;
        impl<'de> Visitor<'de> for Reader {
            type Value = LossFile;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a share such as 0.1%, or { every: 256 }")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<LossFile, E> {
                let Probability(share) = Probability::from_text(text).map_err(E::custom)?;
                Ok(LossFile(Loss { rule: LossRule::Random(share), frames: LostFrames::Data }))
            }

            fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<LossFile, A::Error> {
                let keys = LossKeys::deserialize(MapAccessDeserializer::new(keys))?;
                let rule = match (keys.rate, keys.every) {
                    (Some(Text(Probability(share))), None) => LossRule::Random(share),
                    (None, Some(every @ 1..)) => LossRule::Every(every),
                    _ => {
                        return Err(de::Error::custom(
                            "write either `rate`, or `every` with 1 or more",
                        ));
                    }
                };
                Ok(LossFile(Loss { rule, frames: keys.frames.unwrap_or(LostFrames::Data) }))
            }
        }
        deserializer.deserialize_any(Reader)
    }
}

impl JsonSchema for LossFile {
    fn schema_name() -> Cow<'static, str> {
        "Loss".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let share = generator.subschema_for::<Text<Probability>>();
        json_schema!({ "anyOf": [share, generator.subschema_for::<LossKeys>()] })
    }
}

/// An event's `loss` names its link beside the keys of a [`Loss`].
pub(super) fn loss_event(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = LossKeys::json_schema(generator);
    if let Some(keys) = schema.get_mut("properties") {
        keys["between"] = generator.subschema_for::<Vec<String>>().into();
    }
    schema
}
