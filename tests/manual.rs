//! The README and the manual, against the binary and the repository.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use weir_config::yaml::Node;

const WEIR: &str = env!("CARGO_BIN_EXE_weir");

fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found =
        paths.flat_map(|path| if path.is_dir() { files(path, extension) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn pages() -> Vec<PathBuf> {
    [files("docs", "md"), vec!["README.md".into()]].concat()
}

/// The fenced blocks in a language, from every page.
fn blocks(language: &str) -> Vec<String> {
    let text: String = pages().iter().map(read).collect();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(String::from)
        .collect()
}

/// What a text has between single backticks.
fn quoted(text: &str) -> Vec<&str> {
    text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2)).collect()
}

/// Runs a line of shell beside a copy of `configs`.
#[track_caller]
fn succeeds(line: &str) {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("cp -r \"$0\"/configs .; weir() {{ \"$WEIR\" \"$@\"; }}; {line}");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script, env!("CARGO_MANIFEST_DIR")]).env("WEIR", WEIR).current_dir(&folder);
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |heading: &str| {
        let kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
        heading.trim().to_lowercase().chars().filter(kept).collect::<String>().replace(' ', "-")
    };
    for page in pages() {
        let text = read(&page);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let text = read(&target);
                text.lines()
                    .filter(|line| line.starts_with('#'))
                    .any(|line| anchor(line.trim_start_matches('#')) == wanted)
            };
            assert!(
                target.exists() && (wanted.is_empty() || has_heading()),
                "{}: {link}",
                page.display()
            );
        }
        assert!(
            page.ends_with("README.md") || read("README.md").contains(page.to_str().unwrap()),
            "{page:?}"
        );
    }
}

/// Commands that need a switch, a user's file or a long time are only parsed.
#[test]
fn commands_run_or_at_least_parse() {
    const RUN: [&str; 7] = [
        "check",
        "schema",
        "lab list",
        "lab show",
        "lab run parking-lot",
        "learn --list",
        "learn pfc --solution",
    ];
    let text = blocks("sh").concat().replace("\\\n", " ");
    let lines = text.lines().map(|line| line.trim_start_matches("sudo "));
    let commands: Vec<_> = lines.filter_map(|line| line.strip_prefix("weir ")).collect();
    assert!(commands.len() > 40);
    for command in commands {
        if RUN.iter().any(|start| command.starts_with(start)) {
            succeeds(&format!("weir {command}"));
        } else {
            let own = command.split(['#', '&', '|', '>']).next().unwrap();
            succeeds(&format!("weir {} --help", own.split(" -- ").next().unwrap()));
        }
    }
}

/// An example that is part of a lab gets a topology with the names that the manual uses.
#[test]
fn examples_pass_the_check() {
    let other_programs = ["scrape_configs", "on"];
    let lab_keys = ["topology", "switch", "host", "traffic", "events", "expect"];
    let examples = blocks("yaml");
    assert!(examples.len() > 10);
    for mut text in
        examples.into_iter().chain(files("packaging/containerlab", "yaml").iter().map(read))
    {
        let document = Node::from_text("example", &text).unwrap();
        let has = |key: &&str| document.get(key).is_some();
        if other_programs.iter().any(has) {
            continue;
        }
        if has(&"lessons") {
            succeeds(&format!("cat > it.yaml <<'END'\n{text}END\nweir learn loss --grade it.yaml"));
            continue;
        }
        if lab_keys.iter().any(has) && !has(&"topology") {
            let leaves = "leaf_spine: {leaves: 2, spines: 2, hosts_per_leaf: 8}";
            text += &format!(
                "topology: {{{}}}\n",
                if text.contains("leaf1") { leaves } else { "star: {hosts: 16}" }
            );
            text += if has(&"traffic") {
                ""
            } else {
                "traffic: {near: {from: h1..h4, to: h5, size: 1MB}}\n"
            };
        }
        succeeds(&format!("cat > it.yaml <<'END'\n{text}END\nweir check it.yaml"));
    }
}

fn collect_keys(schema: &Value, keys: &mut BTreeSet<String>) {
    keys.extend(
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|properties| properties.keys().cloned()),
    );
    let children = schema.as_object().into_iter().flat_map(|object| object.values());
    for child in children.chain(schema.as_array().into_iter().flatten()) {
        collect_keys(child, keys);
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

#[test]
fn the_reference_has_every_key_and_no_other() {
    let mut keys = BTreeSet::new();
    for kind in ["switch", "lab"] {
        let schema = Command::new(WEIR).args(["schema", kind]).output().unwrap().stdout;
        collect_keys(&serde_json::from_slice(&schema).unwrap(), &mut keys);
    }
    let reference = [
        "configuration",
        "routing",
        "ports",
        "labs",
        "algorithms",
        "fabrics",
        "programs",
        "learning",
    ];
    let text = reference.map(|page| read(format!("docs/{page}.md"))).join("\n");
    let code = [quoted(&text).join(" "), blocks("yaml").concat()].join(" ");
    let named: BTreeSet<_> = words(&code).collect();
    let missing: Vec<_> = keys.iter().filter(|key| !named.contains(key.as_str())).collect();
    assert!(keys.len() > 100 && missing.is_empty(), "not in the manual: {missing:?}");

    let tables = text
        .split("\n\n")
        .filter(|paragraph| paragraph.starts_with("| Key |") || paragraph.starts_with("| Under "));
    for row in tables.flat_map(|table| table.lines().skip(2)) {
        for key in quoted(row.split('|').nth(1).unwrap()).into_iter().flat_map(words) {
            assert!(keys.contains(key), "no schema has `{key}`");
        }
    }
}

#[test]
fn the_conformance_table_names_every_such_test_and_only_real_ones() {
    let table = read("docs/conformance.md");
    let cells = table.lines().filter_map(|row| row.split('|').nth(3));
    let named: BTreeSet<_> = cells.flat_map(quoted).collect();
    let listed_in = |folder| {
        let source: String = files(folder, "rs").iter().map(read).collect();
        let lists =
            source.split("crate::tests![").skip(1).filter_map(|rest| rest.split("];").next());
        lists.flat_map(words).map(String::from).collect::<BTreeSet<_>>()
    };
    let all = listed_in("tests/wire");
    assert_eq!(named.iter().find(|name| !all.contains(**name)), None);
    assert_eq!(
        listed_in("tests/wire/conformance").iter().find(|name| !named.contains(name.as_str())),
        None
    );
}
