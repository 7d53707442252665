//! What a page shows of a lab before it runs: its network, its events, its warnings and its file.

use weir_config::Failure;
use weir_config::yaml::{Node, inline};
use weir_pipeline::units::Duration;
use weir_runner::check;
use weir_runner::file::EventFile;
use weir_runner::plan::Lab;

use crate::view::{Link, Mark, Role, Setup, Vertex};

pub(crate) fn setup_of(lab: &Lab) -> Result<Setup, Failure> {
    let (topology, links) = (lab.topology(), &lab.stages[0].setup.links);
    let vertex = |name: &String| Vertex { name: name.clone(), role: Role::Host };
    let mut nodes: Vec<_> = topology.nodes.keys().map(vertex).collect();
    for switch in topology.switches() {
        nodes[switch].role = Role::Switch;
    }
    for flow in &lab.traffic.flows {
        nodes[flow.from].role = Role::Sender;
    }
    for flow in &lab.traffic.flows {
        nodes[flow.to].role = Role::Host;
    }
    let links = topology.cables().map(|cable| Link {
        from: topology.start(cable).node,
        to: topology.end(cable).node,
        speed_bps: links[cable.link()].speed.0,
    });
    let warnings = check::report_for(lab.document.clone(), lab.mode())?.warnings;
    Ok(Setup {
        title: lab.name.clone(),
        nodes,
        links: links.collect(),
        warnings: warnings.into_iter().map(Into::into).collect(),
        marks: event_marks(&lab.document),
        yaml: lab.yaml(),
        ..Setup::default()
    })
}

fn event_marks(document: &Node) -> Vec<Mark> {
    let mut marks = Vec::new();
    for node in document.get("events").map_or(&[][..], Node::items) {
        let action = node.entries().find(|(key, _)| !matches!(key.as_str(), "at" | "for"));
        let (Ok(EventFile { at, length, .. }), Some((key, value))) = (node.read(), action) else {
            continue;
        };
        let mark = |at: Duration, text| Mark { at_ns: at.as_nanos(), text };
        marks.push(mark(at.0, format!("{key} {}", inline(&value.to_json()))));
        marks.extend(length.map(|length| mark(at.0 + length.0, format!("end of {key}"))));
    }
    marks
}
