//! The page, compiled in: served to a browser, or written whole as a report.

use std::io::BufWriter;
use std::sync::LazyLock;

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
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
    "goal",
    "help",
    "layout",
    "lesson",
    "live",
    "loads",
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
    "work",
    "workbench"
);
/// The last has the rules for small screens and reports, which override the others'.
const STYLE: &str = concat!(
    include_str!("../page/src/bench.css"),
    include_str!("../page/src/picture.css"),
    include_str!("../page/src/plots.css"),
    include_str!("../page/src/page.css"),
);
/// The page reaches nothing but its own server, and no other site may frame it.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' data:; \
    style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'";

/// Modules that are in the page itself work from a file too.
static IMPORT_MAP: LazyLock<String> = LazyLock::new(|| {
    let entry = |(name, text): &(&str, &str)| {
        let url = format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(text));
        (format!("#{name}"), url.into())
    };
    json!({"imports": MODULES.iter().map(entry).collect::<Map<_, _>>()}).to_string()
});

/// JSON in gzip and base64. Samples repeat so much that this leaves about a twentieth of them.
pub fn packed(value: &impl Serialize) -> String {
    let mut packer = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
    serde_json::to_writer(&mut packer, value).expect("plain data, written to memory");
    let bytes = packer.into_inner().ok().and_then(|packer| packer.finish().ok());
    BASE64_STANDARD.encode(bytes.expect("written to memory"))
}

/// One file that needs no other. `start` is the `Start` of `page/src/types.d.ts`.
pub fn whole(start: &Value) -> String {
    format!(
        include_str!("../page/src/page.html"),
        style = STYLE,
        import_map = *IMPORT_MAP,
        // Users' text must not end the script that holds it.
        start = start.to_string().replace('<', "\\u003c"),
    )
}

pub fn routes(start: &Value) -> Router {
    let page = ([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(Bytes::from(whole(start))));
    Router::new().route("/", get(page))
}
