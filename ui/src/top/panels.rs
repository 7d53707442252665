//! The parts of the screen, as lines of text. Colour only repeats what the characters say.

use ratatui::style::Stylize;
use ratatui::text::Line;
use weir_pipeline::counters::Headlines;
use weir_pipeline::counters::sample::{LinkSample, QueueSample, Sample};
use weir_pipeline::units::{Bytes, Duration, Rate};

use super::state::State;
use crate::view::Control;

const LEVELS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const PLOT_LABEL: usize = 13;
const PLOT_VALUE: usize = 9;

/// Exactly `width` characters.
fn fitted(text: &str, width: usize) -> String {
    format!("{text:<width$.width$}")
}

fn node_name(state: &State, node: usize) -> &str {
    state.setup.nodes.get(node).map_or("", |vertex| &vertex.name)
}

/// `layers` are stacked from the left, and `lines` are drawn over them.
fn bar(width: usize, full: u64, layers: &[(u64, char)], lines: &[(u64, char)]) -> String {
    let column = |bytes: u64| (bytes as f64 / full.max(1) as f64 * width as f64).ceil() as usize;
    let (mut cells, mut total) = (Vec::new(), 0);
    for &(bytes, fill) in layers {
        total += bytes;
        cells.resize(column(total).min(width), fill);
    }
    cells.resize(width, '·');
    for &(bytes, marker) in lines {
        if let Some(cell) = cells.get_mut(column(bytes).saturating_sub(1)) {
            *cell = marker;
        }
    }
    cells.into_iter().collect()
}

fn way_in(queue: &QueueSample, width: usize) -> (String, u64, &'static str) {
    let [reserved, shared, headroom] = queue.held_bytes;
    let full =
        (queue.limit_bytes + queue.headroom_bytes.min(4 * queue.limit_bytes)).max(queue.held());
    let lines: Vec<_> = queue
        .xon_bytes
        .map(|xon| (xon, '['))
        .into_iter()
        .chain([(queue.limit_bytes, ']')])
        .collect();
    let word = if queue.pausing_share > 0.0 { "XOFF" } else { "" };
    (
        bar(width, full, &[(reserved, '▒'), (shared, '█'), (headroom, '!')], &lines),
        queue.held(),
        word,
    )
}

fn way_out(queue: &QueueSample, width: usize, deepest: u64) -> (String, u64, &'static str) {
    let lines: Vec<_> = queue.ecn_bytes.into_iter().flatten().zip(['(', ')']).collect();
    let full = lines.iter().map(|line| line.0).fold(deepest, u64::max);
    let word = if queue.paused_share > 0.0 {
        if queue.credit_bytes.is_some() { "CREDIT" } else { "PAUSED" }
    } else if queue.ecn_marks > 0 {
        "MARK"
    } else {
        ""
    };
    (bar(width, full, &[(queue.depth_bytes, '█')], &lines), queue.depth_bytes, word)
}

pub(super) fn queues(state: &State, width: usize) -> Vec<Line<'static>> {
    let all = state.samples.back().map_or(&[][..], |sample| &sample.queues);
    let deepest = state
        .samples
        .iter()
        .flat_map(|sample| &sample.queues)
        .map(|queue| queue.depth_bytes)
        .max()
        .unwrap_or(0);
    let label_width = (width / 3).min(30);
    let bar_width = width.saturating_sub(label_width + 16);
    // The ways out come first, since that is where congestion starts.
    let rows =
        [true, false].into_iter().flat_map(|is_out| all.iter().map(move |queue| (queue, is_out)));
    let row = |(queue, is_out): (&QueueSample, bool)| {
        let (bar, bytes, word) =
            if is_out { way_out(queue, bar_width, deepest) } else { way_in(queue, bar_width) };
        let word = if queue.drops > 0 { "DROP" } else { word };
        let (node, arrow) = (node_name(state, queue.place[0]), if is_out { '>' } else { '<' });
        let label = fitted(&format!("{node}{arrow}{} {}", queue.port, queue.class), label_width);
        Line::from(vec![format!("{label} {bar} {:>7} ", Bytes(bytes)).into(), word.red().bold()])
    };
    let lines: Vec<_> = rows
        .filter(|(queue, is_out)| state.notable.contains(&(queue.place, *is_out)))
        .map(row)
        .collect();
    if lines.is_empty() { vec!["No queue has been busy yet.".into()] } else { lines }
}

fn link_name(state: &State, link: usize) -> String {
    let ends = state
        .setup
        .links
        .get(link)
        .map(|link| [link.from, link.to].map(|node| node_name(state, node)));
    ends.unwrap_or_default().join(">")
}

pub(super) fn links(state: &State, width: usize) -> Vec<Line<'static>> {
    let all = state.samples.back().map_or(&[][..], |sample| &sample.links);
    let has_credit = state
        .samples
        .back()
        .is_some_and(|sample| sample.queues.iter().any(|queue| queue.credit_bytes.is_some()));
    let label_width = (width / 3).min(30);
    let row = |(index, link): (usize, &LinkSample)| {
        let percent = |share: f64| (share.min(1.0) * 100.0).round() as u64;
        let word = match percent(link.paused_share) {
            _ if !link.up => "DOWN".into(),
            _ if link.paused_share == 0.0 => String::new(),
            paused if has_credit => format!("STOPPED {paused}%"),
            paused => format!("PAUSED {paused}%"),
        };
        let load = percent(link.utilisation);
        let bar = bar(width.saturating_sub(label_width + 18), 100, &[(load, '█')], &[]);
        let label = fitted(&link_name(state, index), label_width);
        Line::from(vec![format!("{label} {bar} {load:>3}% ").into(), word.red().bold()])
    };
    all.iter().enumerate().map(row).collect()
}

pub(super) fn advice(state: &State, width: usize) -> Vec<Line<'static>> {
    let all = state.findings.iter().chain(&state.setup.warnings);
    let paragraphs = all.flat_map(|advice| {
        [format!("! {}: {}", advice.place(), advice.text), format!("fix: {}", advice.fix)]
    });
    let wrapped = |text: String| {
        textwrap::wrap(&text, width)
            .into_iter()
            .map(|line| line.into_owned().into())
            .collect::<Vec<_>>()
    };
    let lines: Vec<_> = paragraphs.chain(state.notes.iter().cloned()).flat_map(wrapped).collect();
    if lines.is_empty() { vec!["No findings or warnings so far.".into()] } else { lines }
}

pub(super) struct ControlLines {
    pub(super) rows: Vec<Line<'static>>,
    /// Each control's place among the rows, which have headings too.
    pub(super) row_of: Vec<usize>,
}

pub(super) fn controls(all: &[Control], width: usize) -> ControlLines {
    let (mut lines, mut group) = (ControlLines { rows: Vec::new(), row_of: Vec::new() }, "");
    for control in all {
        if std::mem::replace(&mut group, &control.group) != control.group {
            lines.rows.push(Line::from(control.group.clone()).bold());
        }
        let stop = control.at.filter(|_| control.is_enabled).and_then(|at| control.stops.get(at));
        let value = stop.map_or("-", |stop| &stop.label);
        let label = fitted(&control.label, width.saturating_sub(value.chars().count() + 2));
        lines.row_of.push(lines.rows.len());
        lines.rows.push(format!(" {label} {value}").into());
    }
    lines
}

/// A row for each measure, a column for each sample, and a `^` under each change.
pub(super) fn plots(state: &State, width: usize, height: usize) -> Vec<Line<'static>> {
    let columns = width - PLOT_LABEL - PLOT_VALUE;
    let samples: Vec<_> =
        state.samples.iter().skip(state.samples.len().saturating_sub(columns)).collect();
    let plot = |label: &str,
                full: f64,
                measure: &dyn Fn(&Sample) -> f64,
                show: &dyn Fn(f64) -> String| {
        let values: Vec<_> = samples.iter().map(|sample| measure(sample)).collect();
        let top = values.iter().copied().fold(full, f64::max);
        let cells: String =
            values.iter().map(|value| LEVELS[(value / top * 8.0).ceil() as usize]).collect();
        let now = show(values.last().copied().unwrap_or(0.0));
        Line::from(format!("{} {cells:<columns$}{now:>PLOT_VALUE$}", fitted(label, PLOT_LABEL - 1)))
    };
    let count = |value: f64| value.to_string();
    let depth = |sample: &Sample| {
        sample.queues.iter().map(|queue| queue.depth_bytes).max().unwrap_or(0) as f64
    };
    let mut lines = vec![
        plot("queue depth", 1.0, &depth, &|bytes| Bytes(bytes as u64).to_string()),
        plot("all flows", 1.0, &|sample| sample.flows.values().sum(), &|bps| {
            Rate(bps as u64).to_string()
        }),
        plot("ECN marks", 1.0, &|sample| sample.counts.headlines.ecn_marks as f64, &count),
        plot("CNPs", 1.0, &|sample| sample.counts.headlines.cnps as f64, &count),
        plot("drops", 1.0, &|sample| sample.counts.drops as f64, &count),
    ];
    for (index, headline) in Headlines::ALL.iter().enumerate().filter(|(_, each)| !each.is_usual) {
        let read = |sample: &Sample| {
            sample.counts.headlines.entries().nth(index).map_or(0.0, |(_, count)| count as f64)
        };
        if samples.iter().any(|sample| read(sample) > 0.0) {
            lines.push(plot(&headline.label.to_lowercase(), 1.0, &read, &count));
        }
    }
    let paused = |sample: &Sample, link: usize| {
        sample.links.get(link).map_or(0.0, |sampled| sampled.paused_share.min(1.0))
    };
    let lanes = (0..state.setup.links.len())
        .filter(|&link| samples.iter().any(|sample| paused(sample, link) > 0.0));
    for link in lanes.take(height.saturating_sub(lines.len() + 1)) {
        let label = format!("|| {}", link_name(state, link));
        lines.push(
            plot(&label, 1.0, &|sample| paused(sample, link), &|share| {
                format!("{:.0}%", share * 100.0)
            })
            .red(),
        );
    }

    let has_mark = |sample: &Sample| {
        state
            .setup
            .marks
            .iter()
            .any(|mark| (sample.at_ns - sample.length_ns..sample.at_ns).contains(&mark.at_ns))
    };
    let axis: String =
        samples.iter().map(|sample| if has_mark(sample) { '^' } else { '─' }).collect();
    let span = Duration::from_nanos(samples.iter().map(|sample| sample.length_ns).sum());
    lines.push(
        format!("{} {axis:<columns$}{span:>PLOT_VALUE$}", fitted("^ changes", PLOT_LABEL - 1))
            .into(),
    );
    lines
}
