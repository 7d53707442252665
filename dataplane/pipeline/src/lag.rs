//! What a link aggregation group is, and what can be said of each member.

use serde::{Deserialize, Serialize};

use crate::units::PortId;
use crate::wire::ethernet::Mac;

/// Ports that forward as one. They all have the same VLANs, and each has its own buffer and PFC.
#[derive(Clone, Debug, PartialEq)]
pub struct Lag {
    pub name: String,
    /// None, once the LAG has left a running switch.
    pub members: Vec<PortId>,
    pub lacp: Option<LacpRate>,
    /// With fewer members than this in use, none is.
    pub min_links: usize,
}

/// How often the partner is asked to send LACPDUs: each second, or every 30.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LacpRate {
    #[default]
    Fast,
    Slow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MemberState {
    Active,
    #[default]
    LinkDown,
    NoPartner,
    OtherPartner,
    Looped,
    Waiting,
    TooFewLinks,
}

impl MemberState {
    /// As JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::LinkDown => "link_down",
            Self::NoPartner => "no_partner",
            Self::OtherPartner => "other_partner",
            Self::Looped => "looped",
            Self::Waiting => "waiting",
            Self::TooFewLinks => "too_few_links",
        }
    }

    /// Follows "the member is".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Active => "in use",
            Self::LinkDown => "out of use, since its link is down",
            Self::NoPartner => "out of use, since no LACPDUs come from its peer",
            Self::OtherPartner => "out of use, since it leads to another LAG than the others do",
            Self::Looped => {
                "out of use, since its partner has this switch's MAC and this LAG's key"
            }
            Self::Waiting => "out of use, since its peer has not taken it into use",
            Self::TooFewLinks => "out of use, since the LAG has fewer than `min_links` members",
        }
    }
}

/// One member, as it is now.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MemberSnapshot {
    pub lag: String,
    pub state: MemberState,
    pub partner: Option<Partner>,
}

/// The far end of a member, as its LACPDUs name it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Partner {
    pub system: Mac,
    pub key: u16,
    pub port: u16,
}
