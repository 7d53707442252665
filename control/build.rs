//! Takes plotly.js out of the crate that carries it, which hands it over with MathJax.

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scripts = plotly::Plot::offline_js_sources();
    let first = scripts.split_once('>').and_then(|(_, rest)| rest.split_once("</script>"));
    let (plotly, _) = first.filter(|it| it.0.contains("plotly.js v")).ok_or("no plotly.js")?;
    std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("plotly.js"), plotly)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
