//! Turns a GOAL schedule, as LogGOPSim and ATLAHS keep traces, into a lab. Rank N is the host `hN+1`.
//!
//! A send is a flow, and ends when it has been acknowledged. A receive ends when its message has
//! arrived, and a computation takes its CPU for its time.

mod parse;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;

use parse::{Action, Fault, Goal, Operation};
use weir_config::Failure;
use weir_config::yaml::printable;
use weir_pipeline::settings::MAX_PORTS;

use crate::rows::read;
use crate::schedule::{Schedule, fat_tree_for};

pub fn import(file: &Path) -> Result<Schedule, Failure> {
    let (name, text) = read(file)?;
    let placed =
        |(line, cause): Fault| Failure::Input(printable(&format!("{name}:{line}: {cause}")));
    let goal = Goal::parse(&parse::without_comments(&text)).map_err(placed)?;
    convert(&name, &goal).map_err(placed)?.checked()
}

fn convert(file: &str, goal: &Goal) -> Result<Schedule, Fault> {
    let Goal { ranks, operations, .. } = goal;
    if operations.is_empty() {
        return Err((1, "the schedule has no operation".into()));
    }
    let mut schedule = Schedule::new(file, "id,from,to,size,start,cpu,after");
    let topology = match *ranks {
        hosts if hosts <= MAX_PORTS as u64 => format!("star: {{ hosts: {hosts} }}"),
        hosts => format!("fat_tree: {{ k: {} }}", fat_tree_for(hosts).map_err(|cause| (1, cause))?),
    };
    schedule.network = format!(
        "topology: {{ {topology} }}\nlink: {{ speed: 100G }}\nhost: {{ congestion_control: none }}\n"
    );
    schedule.notes = notes(goal);

    let senders = match_messages(operations)?;
    let is_receive = |at: usize| matches!(operations[at].action, Action::Receive { .. });
    let starts = operations.iter().flat_map(|it| &it.requires).filter(|(_, is_start)| *is_start);
    let awaited_starts: HashSet<_> = starts.map(|&(at, _)| at).collect();
    for (at, Operation { line, rank, action, requires }) in operations.iter().enumerate() {
        let cause = |&(earlier, is_start): &(usize, bool)| match is_start {
            false => format!("o{earlier}"),
            true if is_receive(earlier) => format!("p{earlier}"),
            true => format!("o{earlier}.started"),
        };
        let (host, after) = (rank + 1, Vec::from_iter(requires.iter().map(cause)).join("+"));
        let mut add = |cells: std::fmt::Arguments| schedule.add_row(*line, cells);
        match *action {
            Action::Send { to, .. } if to == *rank => add(format_args!("o{at},,,,,,{after}")),
            Action::Send { bytes, to, .. } => {
                add(format_args!("o{at},h{host},h{},{},,,{after}", to + 1, bytes.max(1)))
            }
            Action::Compute { nanos, cpu } => {
                add(format_args!("o{at},h{host},,,{nanos}ns,{cpu},{after}"))
            }
            Action::Receive { .. } => {
                // It has started once it is posted, whether or not its message has come.
                if awaited_starts.contains(&at) {
                    add(format_args!("p{at},,,,,,{after}"));
                }
                let plus = if after.is_empty() { "" } else { "+" };
                add(format_args!("o{at},,,,,,o{}.arrived{plus}{after}", senders[&at]));
            }
        }
    }
    Ok(schedule)
}

/// The send that each receive takes. Those with the same ends and tag match in the file's order, and
/// then a receive that takes any gets the first that is left.
fn match_messages(operations: &[Operation]) -> Result<HashMap<usize, usize>, Fault> {
    let mut waiting = HashMap::<_, VecDeque<usize>>::new();
    for (at, operation) in operations.iter().enumerate() {
        if let Action::Send { to, tag, .. } = operation.action {
            for from in [Some(operation.rank), None] {
                for tag in [Some(tag), None] {
                    waiting.entry((to, from, tag)).or_default().push_back(at);
                }
            }
        }
    }
    let receives =
        operations.iter().enumerate().filter_map(|(at, operation)| match operation.action {
            Action::Receive { from, tag } => Some((at, (operation.rank, from, tag))),
            _ => None,
        });
    let mut receives = Vec::from_iter(receives);
    receives.sort_by_key(|(_, (_, from, tag))| u8::from(from.is_none()) + u8::from(tag.is_none()));
    let (mut senders, mut is_taken) = (HashMap::new(), vec![false; operations.len()]);
    for (at, key) in receives {
        let sends = waiting.entry(key).or_default();
        let send = std::iter::from_fn(|| sends.pop_front()).find(|&send| !is_taken[send]);
        let send = send.ok_or((operations[at].line, "no send is left for this receive".into()))?;
        is_taken[send] = true;
        senders.insert(at, send);
    }
    Ok(senders)
}

fn notes(goal: &Goal) -> Vec<String> {
    let has = |test: fn(&Action) -> bool| goal.operations.iter().any(|it| test(&it.action));
    let takes_any = has(|action| {
        matches!(action, Action::Receive { from: None, .. } | Action::Receive { tag: None, .. })
    });
    let notes = [
        (
            true,
            "a schedule has no network, so edit the lab's; rank 0 is h1, and `calc` is in nanoseconds",
        ),
        (
            takes_any,
            "assumed: a receive from any rank or tag takes its messages in the file's order",
        ),
        (
            has(|action| matches!(action, Action::Send { bytes: 0, .. })),
            "changed: an empty message has 1B",
        ),
        (goal.names_nics, "left out: `nic`, since a message takes its host's best link"),
    ];
    notes.into_iter().filter(|note| note.0).map(|(_, text)| text.into()).collect()
}
