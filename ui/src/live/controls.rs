//! The controls of a lab that does not name its own.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use weir_config::Failure;
use weir_config::switch::check::path_key;
use weir_config::yaml::Node;
use weir_pipeline::units::Rate;
use weir_runner::document::written_out;
use weir_runner::plan::{Lab, Mode};
use weir_sim::flow::Flow;

use crate::view::{Control, Stop, standard_control, switch_controls, tunables};

const RATE_PERCENTAGES: [u64; 11] = [1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90];
const MOST_ENTRIES: usize = 8;
const MOST_SENDERS: usize = 32;

pub(crate) fn standard_controls(lab: &Lab) -> Result<Vec<Control>, Failure> {
    let settings = written_out(&lab.document)?;
    let mut controls =
        settings.get("switch").map(|switch| switch_controls("switch.", switch)).unwrap_or_default();
    controls.push(standard_control("link.cable"));
    if lab.mode() == Mode::Standing {
        return Ok(controls);
    }
    // A switch's usual 200ms would take minutes to play.
    let watchdog = controls.iter_mut().filter(|control| control.key == "switch.watchdog");
    for stop in watchdog.flat_map(|control| control.stops.last_mut()) {
        stop.value = json!({"detect": "1ms", "restore": "1ms"});
    }
    let control = settings.at(&["host", "congestion_control"].map(String::from));
    // This control only turns DCQCN on and off, so a lab with another algorithm does not get it.
    let algorithm = match control.and_then(Node::as_str) {
        None | Some("none" | "off" | "dcqcn") => {
            controls.push(standard_control("host.congestion_control"));
            "dcqcn"
        }
        Some(other) => other,
    };
    let own = tunables().into_iter().filter(|(key, _)| key.split('.').next() == Some(algorithm));
    controls.extend(own.map(|(key, _)| standard_control(&format!("host.{key}"))));

    let mut entries = IndexMap::<_, Vec<&Flow>>::new();
    for flow in &lab.traffic.flows {
        entries.entry(&*flow.name).or_default().push(flow);
    }
    for (name, flows) in entries.into_iter().take(MOST_ENTRIES) {
        let control = |key: &str, stops| Control {
            stops,
            ..standard_control(&format!("traffic.{}.{key}", path_key(name)))
        };
        controls.push(control("rate", rates(lab, flows[0])));
        let written = settings.at(&["traffic", name, "from"].map(String::from));
        let senders = senders(lab, &flows, written.map_or(Value::Null, |node| node.to_json()));
        controls.extend(senders.map(|stops| control("from", stops)));
    }
    Ok(controls)
}

fn rates(lab: &Lab, flow: &Flow) -> Vec<Stop> {
    let speed = lab.stages[0].setup.uplink(lab.topology(), flow.nics()[0]).link.speed;
    let rates =
        RATE_PERCENTAGES.map(|share| Stop::of(Rate(speed.0 / 100 * share).to_string().into()));
    rates.into_iter().chain([Stop::named("line rate", Value::Null)]).collect()
}

/// For an incast: its first sender, its first two, and so on.
fn senders(lab: &Lab, flows: &[&Flow], written: Value) -> Option<Vec<Stop>> {
    let names: IndexSet<_> = flows.iter().map(|flow| lab.topology().name(flow.from)).collect();
    let is_incast = flows.iter().all(|flow| flow.to == flows[0].to) && names.len() == flows.len();
    let stop = |count: usize| {
        let hosts = if count == names.len() {
            written.clone()
        } else {
            names[..count].iter().copied().collect()
        };
        Stop::named(&count.to_string(), hosts)
    };
    (is_incast && (2..=MOST_SENDERS).contains(&names.len()))
        .then(|| (1..=names.len()).map(stop).collect())
}
