//! What a switch's ports are attached to: LAGs, VLANs, addresses and routes.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::Deserialize;
use weir_config::yaml::{Error, Node};
use weir_pipeline::settings::{DEFAULT_VLAN, Lag, Route, Settings, is_vlan};
use weir_pipeline::units::PortId;
use weir_quantity::{Ranges, Text};

use super::Port;

pub(crate) struct Wiring {
    pub(crate) name: Option<String>,
    /// For each port. A LAG's member has none of its own.
    pub(crate) ports: Vec<Option<Attachment>>,
    pub(crate) lags: Vec<(Lag, Attachment)>,
    pub(crate) gateways: BTreeMap<u16, Vec<IpNet>>,
    pub(crate) routes: Vec<Route>,
}

#[derive(PartialEq)]
pub(crate) enum Attachment {
    /// Carries every VLAN unchanged.
    Transparent,
    Vlans {
        untagged: Option<u16>,
        tagged: BTreeSet<u16>,
    },
    Routed(Vec<IpNet>),
}

/// Some keys of a port, which the switch's own reader has checked.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AttachmentKeys {
    vlan: Option<VlanKeys>,
    addresses: Vec<Text<IpNet>>,
    routed: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VlanKeys {
    access: Option<u16>,
    trunk: Vec<Text<Ranges<1, 4094>>>,
    native: Option<u16>,
}

impl Wiring {
    /// `ports` have their LAGs' keys.
    pub(super) fn read(settings: &Settings, ports: &[Port]) -> Result<Self, Error> {
        let attachment = |id: PortId| Attachment::read(&ports[id.index()].keys);
        let lags = settings.lags.iter().map(|lag| Ok((lag.clone(), attachment(lag.members[0])?)));
        let own = PortId::range(ports.len()).map(|id| {
            let is_member = settings.lags.iter().any(|lag| lag.members.contains(&id));
            (!is_member).then(|| attachment(id)).transpose()
        });
        let routing = &settings.routing;
        let gateways = routing.domains.iter().filter(|&&domain| is_vlan(domain)).map(|&vlan| {
            let own = routing.gateways.iter().filter(|gateway| gateway.domain == vlan);
            (vlan, own.map(|gateway| gateway.address).collect())
        });
        Ok(Self {
            name: settings.name.clone(),
            ports: own.collect::<Result<_, _>>()?,
            lags: lags.collect::<Result<_, Error>>()?,
            gateways: gateways.collect(),
            routes: routing.routes.clone(),
        })
    }

    fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.ports.iter().flatten().chain(self.lags.iter().map(|(_, attachment)| attachment))
    }

    /// Its document has no word of LAGs, VLANs or addresses.
    pub(crate) fn is_unstated(&self) -> bool {
        self.lags.is_empty()
            && self.gateways.is_empty()
            && self.attachments().all(|each| *each == Attachment::Transparent)
    }

    /// Every VLAN that the document names, and that of a transparent port's untagged frames.
    pub(crate) fn vlans(&self) -> BTreeSet<u16> {
        let mut vlans: BTreeSet<_> = self.gateways.keys().copied().collect();
        for attachment in self.attachments() {
            match attachment {
                Attachment::Transparent => vlans.extend([DEFAULT_VLAN]),
                Attachment::Vlans { untagged, tagged } => {
                    vlans.extend(tagged.iter().chain(untagged))
                }
                Attachment::Routed(_) => {}
            }
        }
        vlans
    }
}

impl Attachment {
    fn read(node: &Node) -> Result<Self, Error> {
        let AttachmentKeys { vlan, addresses, routed } = node.read()?;
        Ok(match vlan {
            _ if routed || !addresses.is_empty() => {
                Self::Routed(addresses.into_iter().map(|address| address.0).collect())
            }
            Some(VlanKeys { access, trunk, native }) => {
                let untagged = access.or(native);
                let tagged = Ranges::flatten(&trunk).filter(|&vlan| Some(vlan) != untagged);
                Self::Vlans { untagged, tagged: tagged.collect() }
            }
            None => Self::Transparent,
        })
    }
}
