//! `weir check` and `weir schema`.

#[path = "check/files.rs"]
mod files;
#[path = "check/labs.rs"]
mod labs;
#[path = "check/schemas.rs"]
mod schemas;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder with one file, `it.yaml`.
struct Desk(TempDir);

impl Desk {
    fn with(text: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        fs::write(desk.0.path().join("it.yaml"), text).unwrap();
        desk
    }

    /// Returns standard output and standard error.
    #[track_caller]
    fn expect(&self, status: i32, arguments: &[&str]) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        let output = command.current_dir(&self.0).args(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{arguments:?}: {out}{err}");
        (out, err)
    }

    #[track_caller]
    fn json(&self, command: &[&str], settings: &[&str]) -> Value {
        let settings = settings.iter().flat_map(|&setting| ["--set", setting]);
        let arguments: Vec<_> =
            command.iter().copied().chain(["it.yaml", "--json"]).chain(settings).collect();
        serde_json::from_str(&self.expect(0, &arguments).0).unwrap()
    }

    #[track_caller]
    fn check(&self, settings: &[&str]) -> Value {
        self.json(&["check"], settings)
    }
}

fn configs(folder: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "configs", folder].iter().collect()
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let files: Vec<_> =
        fs::read_dir(configs(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty(), "configs/{folder} is empty");
    files
}

#[test]
fn a_warning_fails_only_with_strict() {
    let desk = Desk::with("ports: {a: {}, b: {}}\nclasses: {roce: {headroom: 1KB}}");
    let (text, _) = desk.expect(0, &["check", "it.yaml"]);
    assert!(text.contains("warning: [headroom-short] a, b, class roce"), "{text}");
    assert!(text.contains("--set classes.roce.headroom=auto"), "{text}");
    desk.expect(1, &["check", "it.yaml", "--strict"]);
    desk.expect(0, &["check", "it.yaml", "--strict", "--set", "classes.roce.headroom=auto"]);
}

#[test]
fn a_profile_is_checked_on_two_ports_with_its_arithmetic() {
    let (text, _) = Desk::with("").expect(0, &["check", "roce", "--strict"]);
    for words in [
        "two are assumed",
        "2500000  20ms x 1G",
        "8395520  32795 frames of 60B x 256B",
        "12MB x 1/8 / (1 + 2 x 1/8)",
        "chunks x (2048B",
    ] {
        assert!(text.contains(words), "no `{words}` in {text}");
    }
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    let (_, message) = Desk::with("").expect(2, &["check", "long-hual"]);
    assert!(message.contains("did you mean `long-haul`"), "{message}");
}

#[test]
fn everything_that_is_built_in_is_valid() {
    let desk = Desk::with("");
    for file in ["labs", "profiles"].into_iter().flat_map(files_in) {
        desk.expect(0, &["check", file.file_stem().unwrap().to_str().unwrap()]);
    }
    for file in files_in("switches") {
        desk.expect(0, &["check", file.to_str().unwrap()]);
    }
}
