//! Settings for a switch that is running: within the memory that it has, and with its ports in
//! the places that they have.

use weir_pipeline::settings::{ClassSettings, ControlPlane, PortSettings, Settings};
use weir_pipeline::units::PortId;

use super::check::by_remark;
use super::{Clock, DataplaneFile, Interface, MAX_PORTS, Platform, Resolved, SwitchConfig, memory};
use crate::yaml::Error;

/// What a change must fit.
pub struct Running<'a> {
    pub config: &'a SwitchConfig,
    pub resolved: &'a Resolved,
    pub platform: Platform,
    /// The change comes from a link and not from an operator, so it cannot be refused.
    pub has_happened: bool,
}

impl SwitchConfig {
    /// Like [`Self::resolve`], with port `n` at `places[n]`. It refuses what needs a restart.
    pub fn resolve_over(
        &self,
        running: &Running,
        interfaces: &[Interface],
        places: &[PortId],
    ) -> Result<Resolved, Error> {
        let (old, new, chunking) =
            (&running.config.file, &self.file, running.resolved.memory.chunking);
        let refuse =
            |path: &[&str], why: &str| self.tree.error(path, format!("{why} needs a restart"));
        let threads = |dataplane: &DataplaneFile| {
            (dataplane.cores(), dataplane.busy_poll, dataplane.realtime_priority())
        };
        let fixed: [(bool, &[&str]); 7] = [
            (old.control_plane != new.control_plane, &["control_plane"]),
            (old.buffer.cell != new.buffer.cell, &["buffer", "cell"]),
            (old.buffer.spare != new.buffer.spare, &["buffer", "spare"]),
            (old.xdp != new.xdp, &["xdp"]),
            (old.zero_copy != new.zero_copy, &["zero_copy"]),
            (
                old.dataplane.cuts_through() != new.dataplane.cuts_through(),
                &["dataplane", "cut_through"],
            ),
            (threads(&old.dataplane) != threads(&new.dataplane), &["dataplane"]),
        ];
        if let Some((_, path)) = fixed.into_iter().find(|(has_changed, _)| *has_changed) {
            return Err(refuse(path, "changing this"));
        }
        if places.iter().any(|place| place.index() >= MAX_PORTS) {
            return Err(refuse(
                &["ports"],
                &format!("using more than {MAX_PORTS} interfaces in all"),
            ));
        }

        let (mut settings, needs) = self.settings(chunking, Clock::Real, interfaces)?;
        let is_too_long = |port: &&PortSettings| port.max_frame() > chunking.longest_frame();
        if let Some(port) = settings.ports.iter().find(is_too_long) {
            let why = format!("an MTU of {} takes other chunks in the UMEM, which", port.mtu);
            return Err(refuse(&["ports", &port.name, "mtu"], &why));
        }
        settings.rearrange(places, &running.resolved.settings);
        keep_names_apart(&mut settings);
        // Hosts know the gateway by this address, even if the port that lent it goes.
        if old.router_mac.or(new.router_mac).is_none() {
            settings.routing.mac = running.resolved.settings.routing.mac;
        }
        let mut by_place: Vec<_> = settings.ports.iter().map(|_| None).collect();
        for (place, needs) in places.iter().zip(needs) {
            by_place[place.index()] = Some(needs);
        }

        let within = (running.resolved, running.platform);
        memory::refit(settings, by_place, &new.buffer, within, running.has_happened)
            .map_err(|message| self.memory_error(message))
    }
}

/// Renames a removed port whose name another has taken, so that their counters can be told apart.
fn keep_names_apart(settings: &mut Settings) {
    for place in 0..settings.ports.len() {
        let own = &settings.ports[place];
        let is_taken = |other: &PortSettings| !other.is_removed && other.name == own.name;
        if own.is_removed && settings.ports.iter().any(is_taken) {
            settings.ports[place].name += &format!(" (removed, {place})");
        }
    }
}

/// What a change does to the frames that are on their way.
pub fn consequences(old: &Resolved, new: &Resolved) -> Vec<String> {
    let pairs =
        || old.settings.ports.iter().zip(&new.settings.ports).filter(|(old, _)| !old.is_removed);
    let mut notes = Vec::new();
    let mut note = |is_so: &dyn Fn(&PortSettings, &PortSettings) -> bool, what: &str| {
        let names: Vec<_> =
            pairs().filter(|(old, new)| is_so(old, new)).map(|(port, _)| &*port.name).collect();
        notes.extend((!names.is_empty()).then(|| format!("{}: {what}", names.join(", "))));
    };
    let any_class = |old: &PortSettings, new: &PortSettings, is_so: &dyn Fn(&_, &_) -> bool| {
        old.priorities.into_iter().any(|priority| {
            old.classes[priority].lossless && is_so(&old.classes[priority], &new.classes[priority])
        })
    };
    note(
        &|_, new| new.is_removed,
        "frames that wait for a removed port are dropped, as `port_removed`",
    );
    note(
        &|old, new| old.vlan != new.vlan && !new.is_removed,
        "the VLANs change; what is queued still leaves as it was forwarded",
    );
    note(
        &|old, new| old.table != new.table,
        "the class map changes, which may reorder the flows that it moves",
    );
    note(
        &|old, new| any_class(old, new, &|_, new: &ClassSettings| !new.lossless),
        "a class stops being lossless; what its backlog costs is counted as `no_longer_lossless`",
    );
    note(
        &|old, new| {
            any_class(old, new, &|old: &ClassSettings, new: &ClassSettings| {
                new.lossless && new.headroom < old.headroom
            })
        },
        "smaller headroom takes effect once it has drained",
    );

    let promises = new.settings.ports.iter().zip(&new.promises).enumerate();
    notes.extend(by_remark(promises.filter_map(|(place, (port, promise))| {
        let is_new = old.promises.get(place) != Some(promise);
        Some((&port.name, promise.filter(|_| is_new)?.to_string()))
    })));

    let (old, new) = (&old.settings, &new.settings);
    let taps = |it: &Settings| {
        let domains =
            it.routing.domains.iter().filter(|_| it.routing.control_plane == ControlPlane::Linux);
        Vec::from_iter(domains.map(|&domain| it.tap_name(domain)))
    };
    for tap in taps(old).iter().filter(|tap| !taps(new).contains(tap)) {
        notes
            .push(format!("{tap} goes, with the addresses and routes that programs have given it"));
    }
    let is_reseeded = old.seed != new.seed && !new.routing.routes.is_empty();
    if old.routing != new.routing
        || old.lags != new.lags
        || old.macs.fixed != new.macs.fixed
        || is_reseeded
    {
        notes.push("forwarding changes, which may reorder the flows that it moves".into());
    }
    let were_enough = old.buffer.shared_chunks >= old.buffer.cells(old.buffer.shared);
    if were_enough && new.buffer.shared_chunks < new.buffer.cells(new.buffer.shared) {
        notes.push(format!(
            "the shared buffer now has {} chunks, so short frames fill it before its bytes; \
             `buffer.spare` and a restart give it more",
            new.buffer.shared_chunks
        ));
    }
    notes
}
