//! Turns one of htsim's connection matrices into a lab. Its node N is the host `hN+1`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use weir_config::Failure;
use weir_pipeline::units::Duration;
use weir_quantity::{FromText, parse_count};

use crate::rows::{Row, Rows, exactly, read};
use crate::schedule::{Schedule, fat_tree_for};

const HEADINGS: [&str; 4] = ["Nodes", "Connections", "Triggers", "Failures"];
const CONNECTION_KEYS: [&str; 7] =
    ["id", "start", "size", "trigger", "send_done_trigger", "recv_done_trigger", "prio"];

const ENDLESS: u64 = 1_000_000_000_000;

#[derive(Clone, Copy)]
enum Kind {
    /// Starts all its flows when it has been activated this often. A `oneshot` needs one.
    Barrier(u64),
    /// Starts its next flow each time.
    Multishot,
}

#[derive(Default)]
struct Trigger {
    kind: Option<(Kind, usize)>,
    /// As the table's `after` names them.
    causes: Vec<String>,
    started: u64,
}

/// The words of a row after its first: each key with its value, and any word that stands alone.
struct Keys<'a>(HashMap<&'a str, &'a str>, &'a Row<'a>);

impl<'a> Keys<'a> {
    fn read(row: &'a Row, keys: &[&str], flags: &[&str]) -> Result<Self, String> {
        let (mut words, mut all) = (row.fields[1..].iter().copied(), HashMap::new());
        while let Some(key) = words.next() {
            let value = match key {
                _ if flags.contains(&key) => "",
                _ if keys.contains(&key) => {
                    words.next().ok_or_else(|| row.error(format_args!("`{key}` has no value")))?
                }
                _ => return Err(row.error(format_args!("unknown word `{key}`"))),
            };
            all.insert(key, value);
        }
        Ok(Self(all, row))
    }

    fn count(&self, key: &str) -> Result<Option<u64>, String> {
        self.0
            .get(key)
            .map(|text| parse_count(text))
            .transpose()
            .map_err(|cause| self.1.error(cause))
    }

    fn required(&self, key: &str) -> Result<u64, String> {
        self.count(key)?.ok_or_else(|| self.1.error(format_args!("`{key}` is missing")))
    }
}

pub fn import(file: &Path) -> Result<Schedule, Failure> {
    let (name, text) = read(file)?;
    convert(Rows::new(&name, &text)).map_err(Failure::Input)?.checked()
}

fn convert(rows: Rows) -> Result<Schedule, String> {
    let (file, mut declared) = (rows.name, [0; 4]);
    let mut parts: [Vec<Row>; 3] = Default::default();
    for row in rows.rest {
        match (row.fields[0], HEADINGS.iter().position(|heading| *heading == row.fields[0])) {
            (heading, Some(place)) => {
                row.require(2..=2, &format!("{heading} N"))?;
                declared[place] = row.count(1)?;
            }
            (ends, _) if ends.contains("->") => parts[0].push(row),
            ("trigger", _) => parts[1].push(row),
            ("failure", _) => parts[2].push(row),
            _ => return Err(row.error("expected a heading such as `Nodes 16`, a connection such as `0->1 start 0 size 2000`, a trigger or a failure")),
        }
    }
    for ((heading, count), rows) in HEADINGS.iter().zip(declared).skip(1).zip(&parts) {
        if count != rows.len() as u64 {
            return Err(format!("{file}: it declares {count} {heading}, and has {}", rows.len()));
        }
    }
    let (nodes, [connections, triggers, failures]) = (declared[0], &parts);
    if nodes < 2 || connections.is_empty() {
        return Err(format!("{file}: a matrix needs `Nodes` of 2 or more, and a connection"));
    }

    let mut schedule = Schedule::new(file, "id,from,to,size,start,after");
    let k = fat_tree_for(nodes).map_err(|cause| format!("{file}: {cause}"))?;
    schedule.network = network(k, failures)?;
    schedule.notes.push(format!(
        "a matrix has no network or transport, so the lab has htsim's usual fat tree (k = {k}, \
         100G, 1us) and RoCE with PFC; node 0 is h1, and `start` is in picoseconds"
    ));
    let connections = connections.iter().map(|row| Keys::read(row, &CONNECTION_KEYS, &["addon"]));
    let connections = connections.collect::<Result<Vec<_>, _>>()?;
    if connections.iter().any(|keys| keys.count("size") == Ok(Some(0))) {
        schedule.network += "duration: 1ms\n";
        let note = "assumed: a flow of size 0, which has no end, has 1TB, and the run ends at htsim's usual 1ms";
        schedule.notes.push(note.into());
    }
    let mut triggers = read_triggers(triggers, &connections)?;
    for (number, keys) in (1..).zip(&connections) {
        let ([from, to], size) = (ends(keys.1, nodes)?, keys.required("size")?);
        let size = if size == 0 { ENDLESS } else { size };
        let (start, after) = start(keys, &mut triggers)?;
        schedule
            .add_row(keys.1.line, format_args!("f{number},h{from},h{to},{size},{start},{after}"));
    }
    for (id, Trigger { kind, causes, .. }) in triggers.iter().filter(|(_, it)| it.started > 0) {
        let line = kind.map_or(0, |(_, line)| line);
        schedule.add_row(line, format_args!("t{id},,,,,{}", causes.join("+")));
    }
    for key in ["prio", "addon"]
        .into_iter()
        .filter(|key| connections.iter().any(|it| it.0.contains_key(key)))
    {
        schedule.notes.push(format!("left out: `{key}`"));
    }
    Ok(schedule)
}

/// As the numbers of their hosts.
fn ends(row: &Row, nodes: u64) -> Result<[u64; 2], String> {
    let (from, to) = row.fields[0].split_once("->").unwrap_or_default();
    let host =
        |text| match parse_count(text).map_err(|cause| row.error(cause))? {
            node if node < nodes => Ok(node + 1),
            node => Err(row
                .error(format_args!("there is no node {node}: there are {nodes}, counted from 0"))),
        };
    Ok([host(from)?, host(to)?])
}

fn read_triggers(rows: &[Row], connections: &[Keys]) -> Result<BTreeMap<u64, Trigger>, String> {
    let mut triggers = BTreeMap::<_, Trigger>::new();
    for row in rows {
        let keys = Keys::read(row, &["id", "count"], &["oneshot", "multishot", "barrier"])?;
        let kind = match ["oneshot", "multishot", "barrier"].map(|kind| keys.0.contains_key(kind)) {
            [true, false, false] => Kind::Barrier(1),
            [false, true, false] => Kind::Multishot,
            [false, false, true] => Kind::Barrier(keys.required("count")?.max(1)),
            _ => return Err(row.error("a trigger is one of `oneshot`, `multishot` and `barrier`")),
        };
        if triggers
            .entry(keys.required("id")?)
            .or_default()
            .kind
            .replace((kind, row.line))
            .is_some()
        {
            return Err(row.error("an earlier trigger has this id"));
        }
    }
    for (number, keys) in (1..).zip(connections) {
        for (key, moment) in [("send_done_trigger", ""), ("recv_done_trigger", ".arrived")] {
            if let Some(id @ 1..) = keys.count(key)? {
                let trigger = triggers
                    .get_mut(&id)
                    .ok_or_else(|| keys.1.error(format_args!("there is no trigger {id}")))?;
                trigger.causes.push(format!("f{number}{moment}"));
            }
        }
    }
    Ok(triggers)
}

/// The connection's `start` and `after`.
fn start(keys: &Keys, triggers: &mut BTreeMap<u64, Trigger>) -> Result<(String, String), String> {
    let id = match (keys.0.get("start"), keys.count("trigger")?) {
        (Some(time), None) => {
            let time =
                Duration::from_text(&format!("{time}ps")).map_err(|cause| keys.1.error(cause))?;
            return Ok((exactly(time), String::new()));
        }
        (None, Some(id)) => id,
        _ => return Err(keys.1.error("a connection has either a `start` or a `trigger`")),
    };
    let trigger = triggers
        .get_mut(&id)
        .ok_or_else(|| keys.1.error(format_args!("there is no trigger {id}")))?;
    trigger.started += 1;
    let needed =
        if let Some((Kind::Barrier(count), _)) = trigger.kind { count } else { trigger.started };
    match trigger.causes.len() as u64 {
        causes if causes < needed => Err(keys.1.error(format_args!(
            "this can never start: it needs trigger {id} activated {needed} times, and {causes} connections do that"
        ))),
        _ => Ok((String::new(), format!("t{id}.{needed}"))),
    }
}

/// As in htsim, only a link from an aggregation switch up to the core can fail.
fn network(k: u64, failures: &[Row]) -> Result<String, String> {
    let mut yaml = format!(
        "topology: {{ fat_tree: {{ k: {k} }} }}
link: {{ speed: 100G, cable: 1us }}
switch: {{ queueing: output_fifo }}
host: {{ path_mtu: 4096, congestion_control: none }}\n"
    );
    if !failures.is_empty() {
        yaml += "events:\n";
    }
    for row in failures {
        let (keys, half) = (Keys::read(row, &["switch_type", "switch_id", "link_id"], &[])?, k / 2);
        let (switch, link) = (keys.required("switch_id")?, keys.required("link_id")?);
        if keys.0.get("switch_type") != Some(&"AGG") || switch >= k * half || link >= half {
            return Err(row.error(format_args!(
                "a failure is of one of the {half} uplinks of one of the {} AGG switches",
                k * half
            )));
        }
        let (agg, core) = (switch + 1, switch % half * half + link + 1);
        yaml += &format!("  - {{ at: 0s, link_down: [agg{agg}, core{core}] }}\n");
    }
    Ok(yaml)
}
