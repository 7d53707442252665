//! Turns events into stages: how the whole lab stands from each moment on.
//!
//! Every stage is worked out before the run, so a bad event is an error in the file and not a
//! surprise half way through.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_config::yaml::{Error, Node, Value, split_path, unknown_name};
use weir_pipeline::units::{Duration, Priorities};
use weir_sim::setup::{NodeSettings, Outage, Setup, Stage};
use weir_sim::topology::NodePort;

use super::setup::{Background, Builder, Planned};
use super::{Fixed, Names};
use crate::file::{EventFile, LabFile, SETTINGS, StormFile};

const MAX_EVENTS: usize = 1000;

enum Change {
    Links {
        links: Vec<usize>,
        outage: Option<Outage>,
    },
    Storm {
        host: usize,
        priorities: Priorities,
    },
    /// Laid over the document.
    Set(Node),
    /// Added to the document's `links`.
    Link(Node),
}

struct Event {
    start: Duration,
    end: Duration,
    change: Change,
}

/// The first stage is at time zero. Each has its background.
pub(super) fn stages(
    fixed: &Fixed,
    tree: &Node,
    file: &LabFile,
    first: Planned,
) -> Result<(Vec<Stage>, Vec<Arc<Background>>), Error> {
    if file.events.len() > MAX_EVENTS {
        return Err(tree.error(&["events"], format!("a lab has at most {MAX_EVENTS} events")));
    }
    let nodes = tree.get("events").map_or(&[][..], Node::items);
    let events = file.events.iter().zip(nodes).enumerate().map(|(index, (event, node))| {
        let change = change(fixed, &first.setup, event, node);
        let change = change.map_err(|error| error.within(&index.to_string()).within("events"))?;
        Ok(Event {
            start: event.at.0,
            end: event.length.map_or(Duration::MAX, |length| event.at.0 + length.0),
            change,
        })
    });
    let mut events = events.collect::<Result<Vec<_>, Error>>()?;
    events.sort_by_key(|event| event.start);
    let moments = events.iter().flat_map(|event| [event.start, event.end]).chain([Duration::ZERO]);
    let moments: BTreeSet<_> = moments.filter(|&at| at < Duration::MAX).collect();

    let mut setups =
        BTreeMap::from([(Vec::new(), (disabled_links(fixed, &first.setup), first.clone()))]);
    let (mut stages, mut backgrounds, mut latest) = (Vec::new(), Vec::new(), first.clone());
    for at in moments {
        let (mut links_down, mut storms, mut edits) =
            (BTreeMap::new(), BTreeMap::<_, Priorities>::new(), Vec::new());
        for (index, event) in
            events.iter().enumerate().filter(|(_, event)| (event.start..event.end).contains(&at))
        {
            match &event.change {
                Change::Links { links, outage: Some(outage) } => {
                    links_down.extend(links.iter().map(|&link| (link, *outage)))
                }
                Change::Links { links, outage: None } => {
                    links_down.retain(|link, _| !links.contains(link))
                }
                Change::Storm { host, priorities } => {
                    storms.entry(*host).or_default().0 |= priorities.0
                }
                Change::Set(_) | Change::Link(_) => edits.push(index),
            }
        }
        if !setups.contains_key(&edits) {
            let changes = edits.iter().map(|&index| &events[index].change);
            let planned = edited(fixed, tree, changes, &latest)?;
            check_fixed(&first.setup, &planned.setup)
                .map_err(|message| tree.error(&["events"], message))?;
            setups.insert(edits.clone(), (disabled_links(fixed, &planned.setup), planned));
        }
        let (disabled, planned) = &setups[&edits];
        links_down.extend(disabled.iter().map(|&link| (link, Outage::Down)));
        latest = planned.clone();
        backgrounds.push(Arc::clone(&latest.background));
        stages.push(Stage { at, setup: Arc::clone(&latest.setup), links_down, storms });
    }
    Ok((stages, backgrounds))
}

/// A port with `enabled: false` takes its link down, so that the far end sees it too.
fn disabled_links(fixed: &Fixed, setup: &Setup) -> Vec<usize> {
    let nodes = setup.nodes.iter().zip(fixed.layout.topology.nodes.values());
    let ports = nodes.flat_map(|(node, vertex)| {
        let ports = match &**node {
            NodeSettings::Switch(settings) | NodeSettings::Nic(settings) => &settings.ports[..],
            NodeSettings::Host(_) => &[],
        };
        ports.iter().zip(&vertex.cables)
    });
    ports.filter(|(port, _)| !port.is_enabled).map(|(_, cable)| cable.link()).collect()
}

fn change(fixed: &Fixed, setup: &Setup, event: &EventFile, node: &Node) -> Result<Change, Error> {
    let topology = &fixed.layout.topology;
    let mut actions = node.entries().filter(|(key, _)| !matches!(key.as_str(), "at" | "for"));
    let (Some((key, action)), None) = (actions.next(), actions.next()) else {
        let choices = "link_down, link_cut, link_up, link, loss, pause_storm, slow_receiver or set";
        return Err(node.error(&[], format!("an event does exactly one of {choices}")));
    };
    let fail = |message| node.error(&[key], message);
    let outages = [
        (&event.link_down, Some(Outage::Down)),
        (&event.link_cut, Some(Outage::Cut)),
        (&event.link_up, None),
    ];
    if let Some((Some(ends), outage)) = outages.into_iter().find(|(ends, _)| ends.is_some()) {
        let [a, b] = &ends[..] else {
            return Err(fail("name the link's two ends, as in [s1, s2]".into()));
        };
        Ok(Change::Links { links: topology.links_between(a, b).map_err(fail)?, outage })
    } else if let Some(storm) = &event.pause_storm {
        storm_change(fixed, setup, storm).map_err(fail)
    } else if let (Some(slow), Some(rate)) = (&event.slow_receiver, action.get("rate")) {
        roce_host(fixed, &slow.host).map_err(fail)?;
        Ok(Change::Set(rate.clone().under(&format!("hosts.\"{}\".receive_rate", slow.host))))
    } else if event.link.is_some() {
        Ok(Change::Link(action.clone()))
    } else if event.loss.is_some() {
        let mut loss = action.clone();
        let between = loss.take("between").ok_or_else(|| fail("`between` is missing".into()))?;
        Ok(Change::Link(Node::map(
            [("between".into(), between), ("loss".into(), loss)],
            &action.origin,
        )))
    } else {
        let mut layer = Node::map([], &action.origin);
        // Not `entries`, since a null here removes a setting.
        let settings = if let Value::Map(settings) = &action.value { Some(settings) } else { None };
        for (path, value) in settings.filter(|_| event.set.is_some()).into_iter().flatten() {
            let first = split_path(path).swap_remove(0);
            if !SETTINGS.contains(&&*first) {
                return Err(node
                    .error(&["set", path], unknown_name("setting", &first, SETTINGS.into_iter())));
            }
            layer.merge(value.clone().under(path));
        }
        Ok(Change::Set(layer))
    }
}

fn roce_host(fixed: &Fixed, name: &str) -> Result<usize, String> {
    let host = fixed.layout.topology.find(name, "host")?;
    let is_modelled = !fixed.program_hosts.contains(&host);
    if is_modelled {
        Ok(host)
    } else {
        Err(format!("`{name}` runs programs, and this needs one of the lab's own RoCE hosts"))
    }
}

fn storm_change(fixed: &Fixed, setup: &Setup, storm: &StormFile) -> Result<Change, String> {
    let host = roce_host(fixed, &storm.host)?;
    let port = setup.uplink(&fixed.layout.topology, NodePort::first(host));
    let Some(name) = &storm.class else {
        return Ok(Change::Storm { host, priorities: port.classes.select(|class| class.lossless) });
    };
    let priorities = port.classes.select(|class| class.name == *name).and(port.priorities);
    if priorities.is_empty() {
        return Err(unknown_name(
            "class",
            name,
            port.priorities.map(|priority| port.classes[priority].name.as_str()),
        ));
    }
    Ok(Change::Storm { host, priorities })
}

fn edited<'a>(
    fixed: &Fixed,
    tree: &Node,
    changes: impl Iterator<Item = &'a Change>,
    before: &Planned,
) -> Result<Planned, Error> {
    let kept =
        tree.entries().filter(|(key, _)| *key == "topology" || SETTINGS.contains(&key.as_str()));
    let mut tree = Node::map(kept.map(|(key, node)| (key.clone(), node.clone())), &tree.origin);
    let mut links = Vec::new();
    let add_links = |tree: &mut Node, links: &mut Vec<Node>| {
        if let Some(origin) = links.last().map(|link| link.origin.clone()) {
            let earlier = tree.get("links").map_or(&[][..], Node::items).iter().cloned();
            let all = Node::list(earlier.chain(links.drain(..)), &origin);
            tree.merge(all.under("links"));
        }
    };
    for change in changes {
        match change {
            Change::Set(layer) => {
                add_links(&mut tree, &mut links);
                tree.merge(layer.clone());
            }
            Change::Link(link) => links.push(link.clone()),
            _ => {}
        }
    }
    add_links(&mut tree, &mut links);
    Builder { fixed, tree: &tree, file: &tree.read()? }.build(Some(before))
}

/// Refuses to change what frames in flight and memory already depend on.
pub(crate) fn check_fixed(first: &Setup, later: &Setup) -> Result<(), &'static str> {
    let cell = |settings: &NodeSettings| match settings {
        NodeSettings::Switch(settings) => Some(settings.buffer.cell),
        _ => None,
    };
    if first.links.iter().zip(&later.links).any(|(a, b)| a.mtu != b.mtu) {
        return Err(
            "a link's MTU cannot change during a run; set `link.mtu` for the largest path MTU",
        );
    }
    if first.nodes.iter().zip(&later.nodes).any(|(a, b)| cell(a) != cell(b)) {
        return Err("`buffer.cell` cannot change during a run");
    }
    if !first.linux_switches().eq(later.linux_switches()) {
        return Err("`control_plane` cannot change during a run");
    }
    Ok(())
}
