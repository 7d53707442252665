//! The page, compiled in: served to a browser, or written whole as a report.

use std::sync::LazyLock;

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

macro_rules! modules {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../page/src/", $name, ".js")))),*]
    };
}

const MODULES: &[(&str, &str)] = modules!(
    "advice",
    "client",
    "controls",
    "counters",
    "course",
    "dom",
    "format",
    "layout",
    "lesson",
    "live",
    "main",
    "picture",
    "pin",
    "plots",
    "recording",
    "replay",
    "tanks",
    "theme",
    "topology",
    "traces",
    "virtual",
    "workbench"
);
/// The last has the rules for small screens and reports, which override the others'.
const STYLE: &str = concat!(
    include_str!("../page/src/bench.css"),
    include_str!("../page/src/picture.css"),
    include_str!("../page/src/page.css"),
);
const PLOTLY: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.js"));
/// The page reaches nothing but its own server, and no other site may frame it.
const POLICY: &str = "default-src 'none'; script-src 'self' 'unsafe-inline' data:; \
    style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'";

/// Modules that are in the page itself work from a file too.
static IMPORT_MAP: LazyLock<String> = LazyLock::new(|| {
    let entry = |(name, text): &(&str, &str)| {
        let url = format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(text));
        (format!("#{name}"), url.into())
    };
    json!({"imports": MODULES.iter().map(entry).collect::<Map<_, _>>()}).to_string()
});

/// `start` is the `Start` of `page/src/types.d.ts`.
fn html(start: &Value, plotly: &str) -> String {
    format!(
        include_str!("../page/src/page.html"),
        style = STYLE,
        import_map = *IMPORT_MAP,
        // Users' text must not end the script that holds it.
        start = start.to_string().replace('<', "\\u003c"),
        plotly = plotly,
    )
}

/// One file that needs no other.
pub fn whole(start: &Value) -> String {
    html(start, &format!("<script>{PLOTLY}</script>"))
}

pub fn routes(start: &Value) -> Router {
    let page = Bytes::from(html(start, r#"<script src="plotly.js"></script>"#));
    let page = ([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(page));
    let script = [
        (header::CONTENT_TYPE, "text/javascript; charset=utf-8"),
        (header::CACHE_CONTROL, "max-age=3600"),
    ];
    Router::new().route("/", get(page)).route("/plotly.js", get((script, PLOTLY)))
}

/// For what runs by the wall's clock: a switch, or a standing lab.
#[cfg(feature = "wire")]
pub(crate) fn live_routes() -> Router {
    routes(&json!({"mode": "live"}))
}
