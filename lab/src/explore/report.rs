//! A sweep as one HTML page, which needs no other file and no script.

use quick_xml::escape::escape;

use super::heat::{HeatCell, HeatMap};
use super::name_seeds;
use super::sweep::Swept;
use super::table::{Column, Table};
use crate::expect::Metric;

const STYLE: &str = include_str!("report.css");

impl Swept {
    pub fn html(&self) -> String {
        let maps: String = self.heat_maps().iter().flatten().map(figure).collect();
        let maps = if maps.is_empty() {
            maps
        } else {
            format!(
                "<h2>Heat maps</h2>\n<p>A stronger shade is a greater value. ! marks a point that \
                 failed <code>expect:</code>.</p>\n<div class=\"maps\">\n{maps}</div>\n"
            )
        };
        let body = format!(
            "<p>The lab ran at every combination of {}: {}.</p>\n{maps}<h2>Points</h2>\n<section>\n{}</section>\n",
            escape(Vec::from_iter(self.axes.iter().map(|axis| &*axis.key)).join(" and ")),
            escape(self.conclusion()),
            self.table_under(Metric::in_words).html()
        );
        let varied = self
            .axes
            .iter()
            .map(|it| ("--vary".into(), format!("{}={}", it.key, it.values.join(","))));
        self.page(&self.title(), &body, varied)
    }

    /// `options` are those that chose the points.
    pub(super) fn page(
        &self,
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
            description = crate::describe(&self.document)
                .map_or(String::new(), |it| format!("<p>{}</p>\n", escape(it))),
            settings = self.settings(options).html(),
            document = escape(&self.document),
        )
    }

    /// All that it takes to run it again.
    fn settings(&self, options: impl Iterator<Item = (String, String)>) -> Table {
        let rows = self
            .set
            .iter()
            .map(|setting| ("--set", setting.clone()))
            .chain(self.metrics.iter().map(|metric| ("--metric", metric.text().into())))
            .chain([("--seed, --seeds", name_seeds(&self.seeds))])
            .chain([("Weir", env!("CARGO_PKG_VERSION").into())]);
        Table {
            columns: vec![Column::text("Option"), Column::text("Value")],
            rows: options
                .chain(rows.map(|(option, value)| (option.into(), value)))
                .map(|(option, value)| vec![option, value])
                .collect(),
        }
    }
}

fn figure(map: &HeatMap) -> String {
    let heading = |scope: &str, text: &str| format!("<th scope=\"{scope}\">{}</th>", escape(text));
    let head: String =
        [&map.corner].into_iter().chain(&map.columns).map(|it| heading("col", it)).collect();
    let row = |(name, cells): &(String, Vec<HeatCell>)| {
        format!("<tr>{}{}</tr>\n", heading("row", name), cells.iter().map(cell).collect::<String>())
    };
    format!(
        "<figure>\n<figcaption>{}</figcaption>\n<table class=\"heat\">\n<thead><tr>{head}</tr></thead>\n\
         <tbody>\n{}</tbody>\n</table>\n<p>Shaded {}</p>\n</figure>\n",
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
