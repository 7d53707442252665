//! `weir show` and `weir clear`

use std::process::ExitCode;

use clap::ValueEnum;
use serde_json::Value;
use weir_api::Client;
use weir_config::Failure;
use weir_config::yaml::{to_yaml, unknown_name};

use super::Outcome;
use crate::arguments::control::{Asking, Show, Topic};
use crate::print;

pub(super) fn show(Show { topic, ports, asking }: &Show) -> Outcome {
    let client = Client::new(asking.socket.as_deref())?;
    let mut answer = client.show(topic.to_possible_value().unwrap_or_default().get_name())?;
    if !ports.is_empty() {
        if matches!(topic, Topic::Config | Topic::Counters | Topic::Routes) {
            return Err(Failure::Input("this topic is not shown by port".into()));
        }
        keep_ports(&mut answer, ports, &client.show("counters")?["ports"])?;
    }
    match topic {
        _ if asking.json || *topic == Topic::Counters => print::json(&answer),
        Topic::Config => print::line(to_yaml(&answer).trim_end()),
        _ => print::line(super::topics::text(*topic, &answer)),
    }
    Ok(ExitCode::SUCCESS)
}

fn keep_ports(answer: &mut Value, wanted: &[String], all: &Value) -> Result<(), Failure> {
    let names: Vec<_> = super::topics::rows(all).filter_map(|port| port["name"].as_str()).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(Failure::Input(unknown_name("port", unknown, names.iter().copied())));
    }
    let lists = answer
        .as_object_mut()
        .into_iter()
        .flat_map(|it| it.values_mut())
        .filter_map(Value::as_array_mut);
    lists.for_each(|rows| {
        rows.retain(|row| {
            row["port"].as_str().is_none_or(|it| wanted.iter().any(|name| name == it))
        })
    });
    Ok(())
}

pub(super) fn clear(asking: &Asking) -> Outcome {
    let answer = Client::new(asking.socket.as_deref())?.clear()?;
    if asking.json {
        print::json(&answer)
    } else {
        print::line("cleared the counters and watermarks")
    }
    Ok(ExitCode::SUCCESS)
}
