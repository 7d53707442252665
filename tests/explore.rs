//! `weir lab sweep`, `compare` and `tune`, through the binary.

#[path = "explore/compare.rs"]
mod compare;
#[path = "explore/refusals.rs"]
mod refusals;
#[path = "explore/sweep.rs"]
mod sweep;
#[path = "explore/tune.rs"]
mod tune;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const ECN: &str = "switch.classes.roce.ecn";
const DELAY: &str = "totals.delay_p99_ns";
/// A run takes a few thousand frame-hops.
const SMALL: &str = "topology: { star: { hosts: 5 } }
link: { speed: 10G }
host: { congestion_control: dcqcn }
traffic: { incast: { from: h1..h4, to: h5, size: 500KB } }
expect: [totals.drops == 0]";

/// A folder with one lab, `it.yaml`.
struct Desk(TempDir);

impl Desk {
    fn with(lab: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("it.yaml", lab);
        desk
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn has(&self, file: &str) -> bool {
        self.0.path().join(file).exists()
    }

    /// `weir lab`, with arguments in which `~` stands for a space.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        let arguments = arguments.split_whitespace().map(|word| word.replace('~', " "));
        command.current_dir(&self.0).arg("lab").args(arguments);
        command
    }

    /// Returns standard output and standard error.
    #[track_caller]
    fn expect(&self, status: i32, arguments: &str) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{arguments}: {out}{err}");
        (out, err)
    }

    #[track_caller]
    fn json(&self, status: i32, arguments: &str) -> Value {
        serde_json::from_str(&self.expect(status, &format!("{arguments} --json")).0).unwrap()
    }

    /// Presses Ctrl-C once the command's progress says that some runs are done.
    #[cfg(unix)]
    fn interrupt(&self, arguments: &str) -> Value {
        use std::io::{BufRead, BufReader};
        use std::process::Stdio;
        let mut command = self.command(&format!("{arguments} --json --jobs 1"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(progress.any(|line| line.contains(" runs;") && !line.contains(": 0 of")));
        let kill = format!("kill -INT {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

#[track_caller]
fn mean(summary: &Value, metric: &str) -> f64 {
    summary["metrics"][metric]["mean"].as_f64().unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
}
