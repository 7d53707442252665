//! The topology file: `nodes switches links`, the switches' numbers, and a row for each link.

use std::collections::{BTreeMap, BTreeSet};

use weir_pipeline::units::{Duration, Rate};
use weir_quantity::{FromText, Ratio};

use super::{Import, Row, Rows};

/// The name of each node that has a link, by its number.
pub(super) type Nodes = BTreeMap<u64, String>;

pub(super) fn convert(mut rows: Rows, import: &mut Import) -> Result<Nodes, String> {
    let head = rows.next("its first line, `nodes switches links`")?;
    head.require(3..=3, "nodes switches links")?;
    let (node_count, switch_count) = (head.count(0)?, head.count(1)?);
    let number = |row: &Row, index| match row.count(index)? {
        node if node < node_count => Ok(node),
        node => Err(row.error(format_args!(
            "there is no node {node}: the first line declares {node_count}, counted from 0"
        ))),
    };
    let mut switches = BTreeSet::new();
    while (switches.len() as u64) < switch_count {
        let row = rows.next("the switches' numbers")?;
        for index in 0..row.fields.len() {
            if !switches.insert(number(&row, index)?) || switches.len() as u64 > switch_count {
                return Err(row.error(format_args!(
                    "expected {switch_count} different switches, as the first line declares"
                )));
            }
        }
    }

    let (mut nodes, mut links) = (Nodes::new(), String::new());
    for row in rows.declared(head.count(2)?, "link", &mut import.notes)? {
        row.require(4..=5, "a b rate delay error_rate")?;
        let mut names = Vec::new();
        for node in [number(&row, 0)?, number(&row, 1)?] {
            let is_switch = switches.contains(&node);
            names.push(format!("{}{node}", if is_switch { 's' } else { 'h' }));
            if nodes.insert(node, names[names.len() - 1].clone()).is_some() && !is_switch {
                return Err(row.error(format_args!(
                    "host {node} has a second link, and a lab's host has one"
                )));
            }
        }
        links += &format!(
            "    - {{ between: [{}], {} }}\n",
            names.join(", "),
            link_settings(&row).map_err(|message| row.error(message))?
        );
    }
    if (nodes.len() as u64) < node_count {
        import.notes.push(format!(
            "{}: {} nodes have no link, and are left out",
            head.name,
            node_count - nodes.len() as u64
        ));
    }
    let list = |kind| {
        nodes
            .values()
            .filter(|name| name.starts_with(kind))
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ")
    };
    import.yaml += &format!(
        "topology:\n  switches: [{}]\n  hosts: [{}]\n  links:\n{links}",
        list('s'),
        list('h')
    );
    Ok(nodes)
}

fn link_settings(row: &Row) -> Result<String, String> {
    let (speed, delay) = (Rate::from_text(row.fields[2])?, Duration::from_text(row.fields[3])?);
    let speed = if Rate::from_text(&speed.to_string()) == Ok(speed) {
        speed.to_string()
    } else {
        format!("{}bps", speed.0)
    };
    let loss = match row.fields.get(4).map_or(Ok(Ratio(0.0)), |text| Ratio::from_text(text))?.0 {
        0.0 => String::new(),
        // The simulator's error model takes any packet.
        rate @ ..=1.0 => format!(", loss: {{ rate: {rate:?}, frames: all }}"),
        rate => return Err(format!("an error rate is from 0 to 1, not {rate}")),
    };
    Ok(format!("speed: {speed}, cable: {}{loss}", exactly(delay)))
}

/// A time in its usual units, unless that would round it.
pub(super) fn exactly(time: Duration) -> String {
    if Duration::from_text(&time.to_string()) == Ok(time) {
        time.to_string()
    } else {
        format!("{}ns", time.0 as f64 / 1000.0)
    }
}
