//! A sweep or a comparison as one HTML page, which needs no other file and no script.

use quick_xml::escape::escape;
use weir_runner::expect::Metric;
use weir_runner::explore::{Column, HeatCell, HeatMap, Row, Spread, Swept, Table, name_seeds};
use weir_runner::fabric::Fabric;

use crate::slowdown_plot::slowdown_plots;

const STYLE: &str = include_str!("sweep_report.css");

pub fn sweep(swept: &Swept) -> String {
    let maps: String = swept.heat_maps().iter().flatten().map(figure).collect();
    let maps = if maps.is_empty() {
        maps
    } else {
        format!(
            "<h2>Heat maps</h2>\n<p>A stronger shade is a greater value. ! marks a point that \
                 failed <code>expect:</code>.</p>\n<div class=\"maps\">\n{maps}</div>\n"
        )
    };
    let keys = Vec::from_iter(swept.axes.iter().map(|axis| &*axis.key)).join(" and ");
    let seeds = swept.table_of_seeds(Metric::in_words);
    let seeds = seeds.map_or(String::new(), |table| {
        format!("<h2>Seeds</h2>\n<section>\n{}</section>\n", html(&table))
    });
    let body = format!(
        "<p>The lab ran {}: {}.</p>\n{maps}<h2>Points</h2>\n<section>\n{}</section>\n{seeds}",
        escape(if keys.is_empty() {
            "on each seed".into()
        } else {
            format!("at every combination of {keys}")
        }),
        escape(swept.conclusion()),
        html(&swept.table_under(Metric::in_words))
    );
    let varied = swept
        .axes
        .iter()
        .map(|axis| ("--vary".into(), format!("{}={}", axis.key, axis.values.join(","))));
    page(swept, &swept.title(), &body, varied)
}

/// `options` are those that chose the points.
fn page(
    swept: &Swept,
    title: &str,
    body: &str,
    options: impl Iterator<Item = (String, String)>,
) -> String {
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n\
             <h1>{title}</h1>\n{description}{body}\
             <h2>Settings</h2>\n<section>\n{settings}</section>\n\
             <h2>The lab</h2>\n<pre>{document}</pre>\n</body>\n</html>\n",
        title = escape(title),
        description = weir_runner::describe(&swept.document)
            .map_or(String::new(), |description| format!("<p>{}</p>\n", escape(description))),
        settings = html(&settings(swept, options)),
        document = escape(&swept.document),
    )
}

/// All that it takes to run it again.
fn settings(swept: &Swept, options: impl Iterator<Item = (String, String)>) -> Table {
    let rows = swept
        .set
        .iter()
        .map(|setting| ("--set", setting.clone()))
        .chain(swept.metrics.iter().map(|metric| ("--metric", metric.text().into())))
        .chain([("--seed, --seeds", name_seeds(&swept.seeds))])
        .chain([("Weir", env!("CARGO_PKG_VERSION").into())]);
    Table {
        columns: vec![Column::text("Option"), Column::text("Value")],
        rows: options
            .chain(rows.map(|(option, value)| (option.into(), value)))
            .map(|(option, value)| vec![option, value])
            .collect(),
    }
}

fn figure(map: &HeatMap) -> String {
    let heading = |scope: &str, text: &str| format!("<th scope=\"{scope}\">{}</th>", escape(text));
    let head: String =
        [&map.corner].into_iter().chain(&map.columns).map(|text| heading("col", text)).collect();
    let row = |(name, cells): &(String, Vec<HeatCell>)| {
        format!("<tr>{}{}</tr>\n", heading("row", name), cells.iter().map(cell).collect::<String>())
    };
    format!(
        "<figure>\n<figcaption>{}</figcaption>\n<table \
         class=\"heat\">\n<thead><tr>{head}</tr></thead>\n<tbody>\n{}</tbody>\n</table>\n<p>Shaded \
         {}</p>\n</figure>\n",
        escape(&map.heading),
        map.rows.iter().map(row).collect::<String>(),
        escape(&map.scale),
    )
}

fn cell(cell: &HeatCell) -> String {
    let style = cell.heat.map_or(String::new(), |heat| format!(" style=\"--heat: {heat:.2}\""));
    let mark = if cell.has_failed { "<b>!</b> " } else { "" };
    format!("<td{style}>{mark}{}</td>", escape(&cell.text))
}

/// One page with a bar chart of each metric.
pub fn comparison(swept: &Swept) -> String {
    let charts: String = swept.metrics.iter().map(|metric| chart(swept, metric)).collect();
    let faults: String =
        swept.faults().iter().map(|fault| format!("<p>{}</p>\n", escape(fault))).collect();
    let compared = compared(swept);
    let body = format!(
        "{compared}<p>A bar is the mean, and its whisker runs from the least seed's value to the \
         greatest.</p>\n<div \
         class=\"maps\">\n{charts}</div>\n{}<h2>Results</h2>\n<section>\n{}</section>\n{faults}",
        slowdown(swept),
        html(&swept.side_by_side_under(Metric::in_words))
    );
    let options =
        swept.axes.iter().map(|axis| (format!("--{}", axis.label), axis.values.join(",")));
    page(swept, &swept.comparison_title(), &body, options)
}

fn slowdown(swept: &Swept) -> String {
    if swept.size_ranges().is_empty() {
        return String::new();
    }
    format!(
        "<h2>Slowdown by flow size</h2>\n<p>A flow's slowdown is its completion time over what it \
         would be alone.</p>\n<div class=\"maps\">\n{}</div>\n<section>\n{}</section>\n",
        slowdown_plots(swept),
        html(&swept.slowdown_table())
    )
}

/// What differs from one bar to the next.
fn compared(swept: &Swept) -> String {
    let item = |point: &Row| {
        let parts = point.settings.iter().map(|(key, value)| {
            match Fabric::ALL.into_iter().find(|fabric| key == "fabric" && fabric.name() == value) {
                Some(fabric) => fabric.summary().into(),
                None if key == "host.congestion_control" => {
                    format!("the hosts' congestion control is {value}")
                }
                None => format!("every switch has the profile {value}"),
            }
        });
        let parts = Vec::from_iter(parts).join("; ");
        format!("<li><b>{}</b>: {}.</li>\n", escape(point.name()), escape(parts))
    };
    let items: String = swept.points.iter().map(item).collect();
    format!("<p>The same topology and traffic ran in each of these ways:</p>\n<ul>\n{items}</ul>\n")
}

fn chart(swept: &Swept, metric: &Metric) -> String {
    let spreads = swept.points.iter().map(|point| point.summary.spread(metric));
    let full = spreads.clone().flatten().map(|spread| spread.max).fold(f64::MIN_POSITIVE, f64::max);
    let bar = |(point, spread): (&Row, Option<&Spread>)| {
        let [mean, min, max] = spread.map_or([0.0; 3], |spread| {
            [spread.mean, spread.min, spread.max].map(|value| value / full)
        });
        format!(
            "<tr><th scope=\"row\">{}</th><td class=\"bar\" style=\"--mean: {mean:.3}; --min: \
             {min:.3}; --max: {max:.3}\"></td><td class=\"number\">{}</td></tr>\n",
            escape(point.name()),
            escape(metric.show(spread.map(|spread| spread.mean)))
        )
    };
    format!(
        "<figure>\n<figcaption>{}</figcaption>\n<table class=\"bars\">\n{}</table>\n</figure>\n",
        escape(metric.in_words()),
        swept.points.iter().zip(spreads).map(bar).collect::<String>()
    )
}

fn html(table: &Table) -> String {
    let cell = |tag: &str, column: &Column, text: &str| {
        let class = if column.is_numeric { " class=\"number\"" } else { "" };
        format!("<{tag}{class}>{}</{tag}>", escape(text))
    };
    let head: String =
        table.columns.iter().map(|column| cell("th", column, &column.heading)).collect();
    let row = |row: &Vec<String>| {
        let cells = table.columns.iter().zip(row).map(|(column, text)| cell("td", column, text));
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let body: String = table.rows.iter().map(row).collect();
    format!("<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody>\n</table>\n")
}
