//! The settings of each link, out of all that is written of it.

use weir_config::switch::Clock;
use weir_config::yaml::Error;
use weir_pipeline::units::Rate;
use weir_pipeline::wire::ethernet::Framing;
use weir_quantity::Cable;
use weir_sim::setup::LinkSetup;
use weir_sim::topology::CableId;

use super::setup::Builder;
use super::topology;
use crate::file::LinkFile;

/// Ethernet, IPv4, UDP, the BTH and the ICRC, which are in the frame itself.
const ROCE_HEADERS: i16 = 58;

impl Builder<'_> {
    /// Full packets of `path_mtu` have the IP length `needed`.
    pub(super) fn links(&self, (needed, path_mtu): (u32, u32)) -> Result<Vec<LinkSetup>, Error> {
        let topology = &self.fixed.layout.topology;
        let written = topology::link_files(topology, &self.fixed.link_files, self.file, self.tree)?;
        // A core moves a few gigabits a second at best.
        let speed = if self.fixed.mode.clock() == Clock::Real {
            Rate::GIGABIT
        } else {
            LinkSetup::default().speed
        };
        let link = |(cable, file): (_, &LinkFile)| {
            let ends = [topology.start(cable).node, topology.end(cable).node];
            let outside = ends.iter().find_map(|node| self.fixed.outside.get(node));
            let mtu =
                file.mtu.or(outside.map(|interface| interface.mtu)).unwrap_or(needed.max(1500));
            if mtu < needed && outside.is_none() {
                let [a, b] = ends.map(|node| topology.name(node));
                let message = format!(
                    "a path MTU of {path_mtu} needs an `mtu` of {needed}, and the link from {a} \
                     to {b} has {mtu}"
                );
                return Err(self.link_error(cable, "mtu", |file| file.mtu.is_some(), message));
            }
            let mut speed = file
                .speed
                .map(|speed| speed.0)
                .or(outside.and_then(|interface| interface.speed))
                .unwrap_or(speed);
            match file.speedup.map(|speedup| speedup.0.0) {
                Some(speedup) if !(1.0..=4.0).contains(&speedup) => {
                    let message = "a speed-up is from 1 to 4".into();
                    return Err(self.link_error(
                        cable,
                        "speedup",
                        |file| file.speedup.is_some(),
                        message,
                    ));
                }
                Some(speedup) if ends.iter().all(|&node| topology.is_switch(node)) => {
                    speed = Rate((speed.0 as f64 * speedup).round() as u64)
                }
                _ => {}
            }
            Ok(LinkSetup {
                speed,
                delay: file.cable.map_or(Cable::default(), |cable| cable.0).0,
                mtu,
                framing: self.framing(cable, file)?,
                loss: file.loss.and_then(|loss| loss.0).map(|loss| loss.0),
            })
        };
        topology.cables().step_by(2).zip(&written).map(link).collect()
    }

    fn framing(&self, cable: CableId, file: &LinkFile) -> Result<Framing, Error> {
        let fail = |message: &str| {
            Err(self.link_error(cable, "overhead", |file| file.overhead.is_some(), message.into()))
        };
        match file.overhead.map(|size| size.0.0) {
            None => Ok(Framing::ETHERNET),
            Some(_) if self.fixed.mode.clock() == Clock::Real => {
                fail("in real time a frame takes what it takes on Ethernet")
            }
            Some(bytes @ ..=1000) => Ok(Framing(bytes as i16 - ROCE_HEADERS)),
            Some(_) => fail("the most is 1000B"),
        }
    }

    /// An error at the place that gave the cable's link its `key`.
    fn link_error(
        &self,
        cable: CableId,
        key: &str,
        has_key: fn(&LinkFile) -> bool,
        message: String,
    ) -> Error {
        let names_it = |file: &LinkFile| {
            has_key(file)
                && topology::links_named(&self.fixed.layout.topology, file)
                    .is_ok_and(|links| links.contains(&cable.link()))
        };
        let lists = [
            (&["links"][..], &self.file.links),
            (&["topology", "links"], &self.file.topology.links),
        ];
        for (path, list) in lists {
            if let Some(index) = list.iter().rposition(names_it) {
                return self.tree.error(&[path, &[&index.to_string(), key]].concat(), message);
            }
        }
        let topology = &self.fixed.layout.topology;
        let cable_is_a_hosts = !topology.is_switch(topology.start(cable).node);
        match (has_key(&self.fixed.link_files[cable.link()]), &self.file.topology.rail) {
            (false, _) => self.tree.error(&["link", key], message),
            (true, Some(_)) if cable_is_a_hosts => {
                self.tree.error(&["topology", "rail", "scale_up", key], message)
            }
            (true, Some(_)) => self.tree.error(&["topology", "rail", "uplink", key], message),
            (true, None) => self.tree.error(&["topology", "leaf_spine", "uplink", key], message),
        }
    }
}
