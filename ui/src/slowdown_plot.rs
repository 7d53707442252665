//! Slowdown against flow size as SVG, with a line for each point of a comparison.

use quick_xml::escape::escape;
use weir_runner::explore::{Row, Slowdown, Swept};

/// Okabe and Ito's colours, with dashes that tell the lines apart in print too.
const STROKES: [(&str, &str); 7] = [
    ("#e69f00", "none"),
    ("#0072b2", "8 3"),
    ("#009e73", "2 3"),
    ("#d55e00", "10 3 2 3"),
    ("#cc79a7", "5 5"),
    ("#56b4e9", "14 4"),
    ("#999999", "1 5"),
];
/// The edges of the plotted area.
const LEFT: f64 = 50.0;
const RIGHT: f64 = 530.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 240.0;
const LEGEND_ROW: f64 = 18.0;

pub(crate) fn slowdown_plots(swept: &Swept) -> String {
    plot(swept, "Median", |it| it.p50) + &plot(swept, "95th percentile", |it| it.p95)
}

fn plot(swept: &Swept, title: &str, value: fn(&Slowdown) -> f64) -> String {
    let ranges = swept.size_ranges();
    let most = swept
        .points
        .iter()
        .flat_map(|point| &point.summary.slowdown)
        .map(value)
        .fold(1.0, f64::max);
    let ticks = (0..12).flat_map(|power| [1.0, 2.0, 5.0].map(|step| step * 10_f64.powi(power)));
    let top = ticks.clone().find(|&tick| tick > most).unwrap_or(most);
    let x = |at: usize| LEFT + (RIGHT - LEFT) * (at as f64 + 0.5) / ranges.len() as f64;
    let y = |slowdown: f64| BOTTOM - (BOTTOM - TOP) * slowdown.max(1.0).ln() / top.ln();

    let mut shapes = String::new();
    for (tick, y) in ticks.take_while(|&tick| tick <= top).map(|tick| (tick, y(tick))) {
        shapes += &format!(
            "<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/><text x=\"{}\" y=\"{:.1}\" \
             text-anchor=\"end\">{tick}</text>\n",
            LEFT - 6.0,
            y + 4.0
        );
    }
    for (at, range) in ranges.iter().enumerate() {
        let (x, y) = (x(at), BOTTOM + 16.0);
        shapes += &format!("<text x=\"{x:.1}\" y=\"{y}\" text-anchor=\"middle\">{range}</text>\n");
    }
    let mut legend = BOTTOM + 20.0;
    for (point, (colour, dashes)) in swept.points.iter().zip(STROKES.iter().cycle()) {
        let corner = |(at, range): (usize, &String)| {
            Row::slowdown(point, range).map(|own| format!("{:.1},{:.1} ", x(at), y(value(own))))
        };
        let corners: String = ranges.iter().enumerate().filter_map(corner).collect();
        legend += LEGEND_ROW;
        shapes += &format!(
            "<g stroke=\"{colour}\" stroke-dasharray=\"{dashes}\"><polyline points=\"{corners}\"/>\
             <path d=\"M{LEFT} {legend}h40\"/></g><text x=\"{}\" y=\"{}\">{}</text>\n",
            LEFT + 48.0,
            legend + 4.0,
            escape(point.name())
        );
    }
    format!(
        "<figure>\n<figcaption>{title}</figcaption>\n<svg class=\"plot\" role=\"img\" \
         aria-label=\"{title} of slowdown by flow size\" viewBox=\"0 0 540 {}\">\n{shapes}</svg>\n</figure>\n",
        legend + LEGEND_ROW
    )
}
