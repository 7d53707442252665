//! Makes a topology of a lab's `topology`, and gathers what is written of each link.

use weir_config::yaml::{Error, Node};
use weir_sim::topology::{LinkKind, Role, Shape, ShapeLink, Topology};

use super::Names;
use crate::file::{EndFile, LabFile, LinkFile, TopologyFile};

/// Also returns what `topology` says of each link.
pub(super) fn build(file: &LabFile, tree: &Node) -> Result<(Topology, Vec<LinkFile>), Error> {
    let shape = shape(&file.topology).map_err(|message| tree.error(&["topology"], message))?;
    let written = file.topology.links.iter().enumerate().map(|(index, link)| {
        ends(link)
            .map_err(|message| tree.error(&["topology", "links", &index.to_string()], message))
    });
    let written = written.collect::<Result<Vec<_>, _>>()?;
    let mut topology =
        nodes(&shape, file, &written).map_err(|message| tree.error(&["topology"], message))?;

    let mut settings = Vec::new();
    let uplink = [
        file.topology.leaf_spine.as_ref().map(|shape| &shape.uplink),
        file.topology.rail.as_ref().map(|shape| &shape.uplink),
    ];
    let uplink = uplink.into_iter().flatten().next();
    let scale_up = file.topology.rail.as_ref().and_then(|shape| shape.scale_up.as_ref());
    for ShapeLink { ends: [a, b], kind } in &shape.links {
        link_by_name(&mut topology, a, b).map_err(|message| tree.error(&["topology"], message))?;
        let own = match kind {
            LinkKind::Plain => None,
            LinkKind::Uplink => uplink,
            LinkKind::ScaleUp => scale_up,
        };
        settings.push(own.cloned().unwrap_or_default());
    }
    for (index, ((a, b, _), own)) in written.iter().zip(&file.topology.links).enumerate() {
        let fail = |message| tree.error(&["topology", "links", &index.to_string()], message);
        match topology.links_between(a, b).ok().filter(|links| links[0] < shape.links.len()) {
            Some(made) => settings[made[0]].update(own),
            None => {
                link_by_name(&mut topology, a, b).map_err(fail)?;
                settings.push(own.clone());
            }
        }
    }
    topology.check().map_err(|error| tree.error(&["topology"], error.to_string()))?;
    Ok((topology, settings))
}

/// All that is written for each link: the defaults, then its `own` from [`build`], then `links`.
pub(super) fn link_files(
    topology: &Topology,
    own: &[LinkFile],
    file: &LabFile,
    tree: &Node,
) -> Result<Vec<LinkFile>, Error> {
    if !file.link.between.is_empty() || file.link.interface.is_some() {
        return Err(
            tree.error(&["link"], "these are the defaults; put one link's own under `links`")
        );
    }
    let mut all = vec![file.link.clone(); own.len()];
    for (link, own) in all.iter_mut().zip(own) {
        link.update(own);
    }
    for (index, own) in file.links.iter().enumerate() {
        let fail = |message| tree.error(&["links", &index.to_string()], message);
        for link in links_named(topology, own).map_err(fail)? {
            all[link].update(own);
        }
    }
    Ok(all)
}

pub(super) fn links_named(topology: &Topology, link: &LinkFile) -> Result<Vec<usize>, String> {
    ends(link).and_then(|(a, b, _)| topology.links_between(a, b))
}

fn nodes(shape: &Shape, file: &LabFile, links: &[Ends]) -> Result<Topology, String> {
    let outside = links.iter().filter_map(|&(_, name, interface)| Some((name, interface?)));
    let is_inside = |name: &&String| outside.clone().all(|(other, _)| other != *name);
    let switches = shape
        .switches
        .iter()
        .chain(&file.topology.switches)
        .map(|name| (name.as_str(), Role::Switch));
    let hosts = shape
        .hosts
        .iter()
        .chain(&file.topology.hosts)
        .filter(is_inside)
        .map(|name| (name.as_str(), Role::Host));
    let outside = outside
        .clone()
        .map(|(name, interface)| (name, Role::Outside { interface: interface.into() }));
    Topology::with_roles(switches.chain(hosts).chain(outside)).map_err(|error| error.to_string())
}

fn link_by_name(topology: &mut Topology, a: &str, b: &str) -> Result<(), String> {
    let [a, b] = [topology.find(a, "node")?, topology.find(b, "node")?];
    topology.add_link(a, b).map(drop).map_err(|error| error.to_string())
}

/// The names of a link's two ends, and the machine's interface if the second is outside.
type Ends<'a> = (&'a str, &'a str, Option<&'a str>);

fn ends(link: &LinkFile) -> Result<Ends<'_>, String> {
    use EndFile::{Node, Outside};
    match (&link.between[..], &link.interface) {
        ([Node(a), Node(b)], interface) => Ok((a, b, interface.as_deref())),
        ([Node(a)], Some(interface))
        | ([Node(a), Outside { interface }] | [Outside { interface }, Node(a)], None) => {
            Ok((a, interface, Some(interface)))
        }
        _ => Err("a link is between two nodes, or between a switch and an `interface`".into()),
    }
}

fn shape(file: &TopologyFile) -> Result<Shape, String> {
    let shape = match (&file.star, &file.leaf_spine, &file.fat_tree, &file.rail) {
        (None, None, None, None) => Ok(Shape::default()),
        (Some(star), None, None, None) => Shape::star(star.hosts),
        (None, Some(clos), None, None) => {
            Shape::leaf_spine(clos.leaves, clos.spines, clos.hosts_per_leaf)
        }
        (None, None, Some(tree), None) => Shape::fat_tree(tree.k),
        (None, None, None, Some(rail)) => Shape::rail(rail.servers, rail.rails, rail.spines)
            .and_then(|shape| {
                if rail.scale_up.is_some() { shape.with_servers(rail.rails) } else { Ok(shape) }
            }),
        _ => return Err("write only one of `star`, `leaf_spine`, `fat_tree` and `rail`".into()),
    };
    shape.map_err(|error| error.to_string())
}
