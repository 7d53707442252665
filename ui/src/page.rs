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
use serde_json::{Map, json};
use ts_rs::TS;
use weir_pipeline::counters::Headlines;

use crate::course::Lesson;
use crate::report::RunReport;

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
pub(crate) fn packed(value: &impl Serialize) -> String {
    let mut packer = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
    serde_json::to_writer(&mut packer, value).expect("plain data, written to memory");
    let bytes = packer.into_inner().ok().and_then(|packer| packer.finish().ok());
    BASE64_STANDARD.encode(bytes.expect("written to memory"))
}

/// What the page is to be.
#[derive(Serialize, TS)]
#[serde(tag = "mode", rename_all = "snake_case")]
pub(crate) enum Start<'a> {
    #[cfg_attr(not(feature = "wire"), expect(dead_code, reason = "only real frames run live"))]
    Live,
    Course {
        lessons: &'a [Lesson],
    },
    Report(&'a RunReport<'a>),
}

/// One file that needs no other.
pub(crate) fn whole(start: Start) -> String {
    let mut start = json!(start);
    start["headlines"] = json!(Headlines::ALL);
    format!(
        include_str!("../page/src/page.html"),
        style = STYLE,
        import_map = *IMPORT_MAP,
        // Users' text must not end the script that holds it.
        start = start.to_string().replace('<', "\\u003c"),
    )
}

pub(crate) fn routes(start: Start) -> Router {
    let page = ([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(Bytes::from(whole(start))));
    Router::new().route("/", get(page))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use ts_rs::{Config, TypeVisitor};
    use weir_pipeline::counters::Headline;

    use super::*;
    use crate::course::Judgement;
    use crate::view::View;

    /// Each type that another leads to, by its name.
    struct Declarations(Config, BTreeMap<String, String>);

    impl TypeVisitor for Declarations {
        fn visit<T: TS + 'static + ?Sized>(&mut self) {
            if T::output_path().is_some() && !self.1.contains_key(&T::ident(&self.0)) {
                self.1.insert(T::ident(&self.0), T::decl(&self.0));
                T::visit_dependencies(self);
            }
        }
    }

    #[test]
    fn the_page_s_types_are_the_server_s() {
        let mut all = Declarations(Config::new().with_large_int("number"), BTreeMap::new());
        all.visit::<Start>();
        all.visit::<View>();
        all.visit::<Judgement>();
        all.visit::<Headline>();
        let notice = "// What the server sends. `WEIR_WRITE=1 cargo test -p weir-ui types` writes this from its types.";
        let lines = [notice].into_iter().chain(all.1.values().flat_map(|text| text.lines()));
        let text: String = lines.map(|line| format!("{}\n", line.trim_end())).collect();
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/page/src/server.d.ts");
        if std::env::var_os("WEIR_WRITE").is_some() {
            std::fs::write(path, &text).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == text, "{notice}");
    }
}
