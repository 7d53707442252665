//! The results of a sweep, a comparison and a search, as text.

use weir_runner::explore::{HeatCell, HeatMap, Swept, Table, Tuned};

use super::{paragraphs, table_of_any_width};

/// From the least value to the greatest. They need no colour.
const SHADES: [&str; 5] = ["··", "░░", "▒▒", "▓▓", "██"];

/// If just two settings vary, with heat maps of the metrics that were asked for, or else the first.
pub(crate) fn sweep(swept: &Swept) -> String {
    let mapped_metrics = if swept.has_usual_metrics() { 1 } else { usize::MAX };
    let maps = swept.heat_maps().into_iter().take(mapped_metrics).filter(|maps| maps.len() == 1);
    let seeds = swept.table_of_seeds(|metric| metric.label().into()).map(|seeds| table(&seeds));
    let parts = [swept.title(), with_short_rule(&table(&swept.table()))].into_iter().chain(seeds);
    paragraphs(parts.chain(maps.flatten().map(|map| heat_map(&map))).chain([swept.conclusion()]))
}

pub(crate) fn comparison(swept: &Swept) -> String {
    paragraphs([
        swept.comparison_title(),
        table(&swept.side_by_side()),
        table(&swept.slowdown_table()),
        swept.faults().join("\n"),
    ])
}

/// All of it is YAML: the evidence as comments, and then the tuned lab.
pub(crate) fn tune(tuned: &Tuned) -> String {
    with_evidence(tuned, String::new(), tuned.profile.as_deref())
}

pub(crate) fn tuned_profile(tuned: &Tuned) -> String {
    with_evidence(tuned, not_in_profile(tuned).unwrap_or_default(), tuned.switch_profile.as_deref())
}

pub(crate) fn not_in_profile(tuned: &Tuned) -> Option<String> {
    let keys = tuned.not_in_profile.join(", ");
    (!keys.is_empty())
        .then(|| format!("The results also need {keys}, which only the tuned lab has."))
}

fn with_evidence(tuned: &Tuned, remark: String, yaml: Option<&str>) -> String {
    let tables = tuned.tables().into_iter().map(|evidence| table(&evidence));
    let evidence =
        paragraphs([tuned.title()].into_iter().chain(tables).chain([tuned.conclusion(), remark]));
    let comment =
        |line: &str| format!("# {}", line.replace(char::is_control, " ")).trim_end().into();
    let comments: Vec<String> = evidence.lines().map(comment).collect();
    paragraphs([comments.join("\n"), yaml.unwrap_or_default().trim_end().into()])
}

fn table(Table { columns, rows }: &Table) -> String {
    let aligned = columns
        .iter()
        .map(|column| format!("{}{}", if column.is_numeric { ">" } else { "" }, column.heading));
    draw(aligned.collect(), rows.iter().cloned())
}

/// One long reason in the last column would make the rule wrap.
fn with_short_rule(table: &str) -> String {
    let mut lines: Vec<_> = table.lines().collect();
    if let [heading, rule, ..] = &mut lines[..] {
        *rule = rule.get(..heading.chars().count()).unwrap_or(rule);
    }
    lines.join("\n")
}

fn draw(headings: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    table_of_any_width(&headings.iter().map(String::as_str).collect::<Vec<_>>(), rows)
}

fn heat_map(map: &HeatMap) -> String {
    let cell = |cell: &HeatCell| {
        let shade =
            |heat: f64| SHADES[((heat * SHADES.len() as f64) as usize).min(SHADES.len() - 1)];
        let mark = if cell.has_failed { "!" } else { "" };
        format!("{mark}{} {}", cell.text, cell.heat.map_or("  ", shade))
    };
    let headings = map.columns.iter().map(|value| format!(">{value}   "));
    let rows = map
        .rows
        .iter()
        .map(|(name, cells)| [name.clone()].into_iter().chain(cells.iter().map(cell)).collect());
    let has_failures = map.rows.iter().flat_map(|(_, cells)| cells).any(|cell| cell.has_failed);
    format!(
        "{}\n{}\n{} {}{}",
        map.title,
        draw([map.corner.clone()].into_iter().chain(headings).collect(), rows),
        SHADES.concat(),
        map.scale,
        if has_failures { "; ! failed `expect:`" } else { "" }
    )
}
