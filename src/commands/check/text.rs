//! A check's report as text, with the arithmetic behind each value.

use weir_config::switch::check::derived::{Class, Derived, Headroom, Limit, Points, Port, Ports};
use weir_config::switch::check::{Command, Report, list_names, list_numbers};
use weir_pipeline::units::{Bytes, Duration, Rate};

use crate::print::{paragraphs, table};

pub(super) fn report(report: &Report) -> String {
    let notes: Vec<_> = report.notes.iter().map(|note| format!("note: {note}")).collect();
    let warnings = report.warnings.iter().map(|warning| format!("warning: {warning}"));
    let verdict = format!("Valid, with {}.", counted(report.warnings.len(), "warning", "warnings"));
    let switches = report.switches.iter().map(switch);
    let commands = report.commands.iter().map(command);
    let parts = switches.chain(commands).chain(warnings).chain([verdict]);
    paragraphs([notes.join("\n")].into_iter().chain(parts))
}

/// A control character is spelt out, so that it cannot hide part of the command.
fn command(Command { name, host, run }: &Command) -> String {
    let plain = |character: char| {
        if character.is_control() {
            character.escape_default().to_string()
        } else {
            character.into()
        }
    };
    let lines =
        run.lines().map(|line| format!("\n  | {}", String::from_iter(line.chars().map(plain))));
    format!("The command `{name}` would run on {host}:{}", lines.collect::<String>())
}

fn counted(count: usize, one: &str, many: &str) -> String {
    match count {
        0 => format!("no {many}"),
        1 => format!("1 {one}"),
        _ => format!("{count} {many}"),
    }
}

fn indented(text: String) -> String {
    let lines =
        text.lines().map(|line| if line.is_empty() { String::new() } else { format!("  {line}") });
    lines.collect::<Vec<_>>().join("\n")
}

fn switch(switch: &Derived) -> String {
    let Derived { names, buffer, memory, .. } = switch;
    let title = match &names[..] {
        [] => "Switch".into(),
        [name] => format!("Switch {name}"),
        [first, ..] => format!("Switches {} (ports named as on {first})", list_names(names)),
    };
    let port_count = switch.ports.iter().map(|group| group.names.len()).sum();
    let total = buffer
        .shared_bytes
        .saturating_add(buffer.reserved_bytes)
        .saturating_add(buffer.headroom_bytes);
    let summary = format!(
        "{title}: {}, in {}\n  \
         Buffer  {} = {} shared + {} reserved + {} headroom, in cells of {}\n  \
         Memory  {} = {} chunks x ({}B + {}B in the kernel){}\n          \
         {} chunks = {} shared + {} headroom + {} for rings and reserved space",
        counted(port_count, "port", "ports"),
        if switch.real_time { "real time" } else { "the lab's time" },
        Bytes(total),
        Bytes(buffer.shared_bytes),
        Bytes(buffer.reserved_bytes),
        Bytes(buffer.headroom_bytes),
        Bytes(buffer.cell_bytes),
        Bytes(memory.bytes),
        memory.chunks,
        memory.chunk_bytes,
        memory.overhead_bytes,
        if switch.real_time { "" } else { ", at most, and only with --wire" },
        memory.chunks,
        memory.shared_chunks,
        memory.headroom_chunks,
        memory.chunks.saturating_sub(memory.shared_chunks.saturating_add(memory.headroom_chunks)),
    );
    let groups = switch.ports.iter().map(|group| indented(ports(switch, group, port_count)));
    paragraphs([summary].into_iter().chain(groups))
}

fn ports(switch: &Derived, Ports { names, each: port }: &Ports, port_count: usize) -> String {
    let is_slower = port.speed_bps < port.link_speed_bps;
    let link =
        if is_slower { format!(" on a {} link", Rate(port.link_speed_bps)) } else { String::new() };
    let title = format!(
        "{} {}: {}{}{link}, MTU {}, trust {}",
        if names.len() == 1 { "Port" } else { "Ports" },
        list_names(names),
        if port.paced { "" } else { "unlimited, timed as " },
        Rate(port.speed_bps),
        port.mtu,
        port.trust,
    );
    let parts = [
        table(
            ["Class", ">Priority", "Match", "Kind", "Service", "ECN", "Egress limit"],
            port.classes.iter().map(class),
        ),
        port.headroom.as_ref().map(|terms| headroom(port, terms)).unwrap_or_default(),
        thresholds(switch, port, port_count),
        port.classes.iter().filter_map(|class| pause(port, class)).collect::<Vec<_>>().join("\n"),
        port.promise
            .map(|promise| textwrap::fill(&format!("Promise: {promise}"), 96))
            .unwrap_or_default(),
    ];
    format!("{title}\n\n{}", indented(paragraphs(parts)))
}

fn class(class: &Class) -> [String; 7] {
    let markings = [("DSCP", &class.dscp), ("PCP", &class.pcp)]
        .into_iter()
        .filter(|(_, numbers)| !numbers.is_empty());
    let mut matches: Vec<_> =
        markings.map(|(kind, numbers)| format!("{kind} {}", list_numbers(numbers))).collect();
    matches.extend((class.name == "default").then(|| "the rest".into()));
    let ecn = class.ecn.as_ref().map(|ecn| {
        let percent = (ecn.probability * 1e4).round() / 100.0;
        format!("{} to {}, {percent}%", Bytes(ecn.min_bytes), Bytes(ecn.max_bytes))
    });
    let egress_limit = class.egress_limit.map(|limit| match limit {
        Limit::Alpha(alpha) => format!("{} x free", ratio(alpha)),
        Limit::StaticBytes(size) => Bytes(size).to_string(),
    });
    [
        class.name.clone(),
        class.priority.to_string(),
        matches.join("; "),
        match class.credit_bytes {
            Some(credit) => format!("{} of credit", Bytes(credit)),
            None => if class.lossless { "lossless" } else { "lossy" }.into(),
        },
        class.weight.map_or("strict".into(), |weight| format!("weight {weight}")),
        ecn.unwrap_or("off".into()),
        egress_limit.unwrap_or("off".into()),
    ]
}

fn ratio(value: f64) -> String {
    let inverse = 1.0 / value;
    if value < 1.0 && (inverse - inverse.round()).abs() < 1e-3 {
        format!("1/{}", inverse.round())
    } else {
        ((value * 1e4).round() / 1e4).to_string()
    }
}

fn headroom(port: &Port, terms: &Headroom) -> String {
    let speed = Rate(port.link_speed_bps);
    let cells = format!(
        "{} frames of {}B x {}B of cells",
        terms.worst_frames, terms.worst_frame_bytes, terms.worst_frame_charge_bytes
    );
    let rows = [
        ("  cable", terms.cable_bytes, format!("2 x {} x {speed}", Duration(port.cable_ps))),
        ("+ reaction", terms.reaction_bytes, format!("{} x {speed}", Duration(port.reaction_ps))),
        ("+ full frames", terms.full_frames_bytes, format!("3 x {}B", terms.full_frames_bytes / 3)),
        ("+ pause frame", terms.pause_frame_bytes, String::new()),
        ("+ bursts", terms.bursts_bytes, format!("2 x {}", Bytes(port.burst_bytes))),
        ("= on the line", terms.line_bytes, String::new()),
        ("headroom needed", terms.needed_bytes, cells),
    ];
    table(
        ["After XOFF", ">Bytes", "From"],
        rows.map(|(term, bytes, from)| [term.into(), bytes.to_string(), from]),
    )
}

fn thresholds(switch: &Derived, port: &Port, port_count: usize) -> String {
    let mut rows = Vec::new();
    for class in &port.classes {
        let mut add = |congested: usize, points: &Points| {
            let size = |bytes: Option<u64>| bytes.map_or("-".into(), |bytes| format!("{bytes}B"));
            let mut sum = format!(
                "{} + {}",
                Bytes(class.reserved_bytes),
                share(switch, class, points, congested)
            );
            if let Some(xoff) = points.xoff_bytes {
                sum += &format!(" + {}", Bytes(points.drop_bytes - xoff));
            }
            let [xon, xoff, drop] =
                [points.xon_bytes, points.xoff_bytes, Some(points.drop_bytes)].map(size);
            rows.push([class.name.clone(), congested.to_string(), xon, xoff, drop, sum]);
        };
        add(1, &class.one_congested);
        if port_count > 1 {
            add(port_count, &class.all_congested);
        }
    }
    table(["Class", ">Congested", ">XON", ">XOFF", ">Drop", "Reserved + shared + headroom"], rows)
}

/// How a port's part of the shared buffer comes about.
fn share(switch: &Derived, class: &Class, points: &Points, congested: usize) -> String {
    let everywhere = switch.ports.iter().flat_map(|group| &group.each.classes);
    let is_uniform = everywhere
        .filter(|other| other.priority == class.priority)
        .all(|other| other.limit == class.limit);
    let (share, pool) = (Bytes(points.shared_bytes), Bytes(switch.buffer.shared_bytes));
    match class.limit {
        Limit::StaticBytes(limit) if limit <= share.0 => share.to_string(),
        Limit::StaticBytes(limit) => format!("{share} (the buffer fills before {})", Bytes(limit)),
        Limit::Alpha(alpha) if congested == 1 || is_uniform => {
            format!("{pool} x {0} / (1 + {congested} x {0})", ratio(alpha))
        }
        Limit::Alpha(alpha) => format!("{share} ({} of what all leave free)", ratio(alpha)),
    }
}

fn pause(port: &Port, class: &Class) -> Option<String> {
    let drain = Duration(class.longest_pause_ps?);
    let watchdog = class.watchdog.as_ref().map_or("no watchdog".into(), |watchdog| {
        format!("watchdog: {} after {}", watchdog.action, Duration(watchdog.detect_ps))
    });
    Some(format!(
        "{}: XOFF asks for {} quanta = {}; full headroom drains in up to {drain}; {watchdog}\n\
         {0}: XON when shared use is {} under the limit, or down to {}",
        class.name,
        port.pause_quanta,
        Duration(port.pause_ps),
        Bytes(class.resume_offset_bytes),
        Bytes(class.resume_floor_bytes),
    ))
}
