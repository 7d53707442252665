//! `weir show` and `weir clear`

use std::process::ExitCode;

use serde_json::Value;
use weir_config::Failure;
use weir_config::yaml::{to_yaml, unknown_name};
use weir_daemon::daemon::topics::{Block, TOPICS, Topic};

use super::{Outcome, connect};
use crate::arguments::control::{Asking, Show};
use crate::print;

pub(super) fn show(Show { topic, ports, asking }: &Show) -> Outcome {
    let (topic, client) = (Topic::named(topic).map_err(Failure::Input)?, connect(&asking.target)?);
    let mut answer = client.show(topic.name)?;
    if !ports.is_empty() {
        if !topic.is_by_port {
            return Err(Failure::Input("this topic is not shown by port".into()));
        }
        keep_ports(&mut answer, ports, &client.show("counters")?["ports"])?;
    }
    if asking.json {
        print::json(&answer);
    } else if let Some(blocks) = topic.present(&answer)? {
        print::line(print::paragraphs(blocks.into_iter().map(lay_out)));
    } else if topic.name == "config" {
        print::line(to_yaml(&answer).trim_end());
    } else {
        print::json(&answer);
    }
    Ok(ExitCode::SUCCESS)
}

/// Each topic's name and help, for the command line.
pub(crate) fn topics() -> impl Iterator<Item = (&'static str, &'static str)> {
    TOPICS.iter().filter_map(|topic| Some((topic.name, topic.help?)))
}

fn lay_out(block: Block) -> String {
    match block {
        Block::Table { headings, rows } => {
            print::table_of_any_width(&Vec::from_iter(headings.iter().map(String::as_str)), rows)
        }
        Block::Text(text) => text,
        Block::Finding { port, class, message, fix } => {
            print::finding(&port, class.as_deref(), &message, &fix)
        }
    }
}

fn keep_ports(answer: &mut Value, wanted: &[String], all: &Value) -> Result<(), Failure> {
    let all = all.as_array().into_iter().flatten();
    let ports = all.map(|port| [&port["name"], &port["member"]["lag"]].map(Value::as_str));
    let names: Vec<_> = ports.clone().flatten().flatten().collect();
    let is_wanted = |name: &str| wanted.iter().any(|each| each == name);
    let members =
        Vec::from_iter(ports.filter_map(|[port, lag]| port.filter(|_| lag.is_some_and(is_wanted))));
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(Failure::Input(unknown_name("port", unknown, names.iter().copied())));
    }
    let lists = answer
        .as_object_mut()
        .into_iter()
        .flat_map(|fields| fields.values_mut())
        .filter_map(Value::as_array_mut);
    for rows in lists {
        rows.retain(|row| {
            row["port"].as_str().is_none_or(|port| is_wanted(port) || members.contains(&port))
        });
    }
    Ok(())
}

pub(super) fn clear(asking: &Asking) -> Outcome {
    let answer = connect(&asking.target)?.clear()?;
    if asking.json {
        print::json(&answer)
    } else {
        print::line("cleared the counters and watermarks")
    }
    Ok(ExitCode::SUCCESS)
}
