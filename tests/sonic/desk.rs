//! Runs `weir` in a folder of its own.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

/// A folder with copies of the fixtures.
pub(crate) struct Desk(pub(crate) TempDir);

impl Desk {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/sonic");
        for fixture in fs::read_dir(fixtures).unwrap().map(Result::unwrap) {
            fs::copy(fixture.path(), folder.path().join(fixture.file_name())).unwrap();
        }
        Self(folder)
    }

    /// A desk that also has `imported.yaml`.
    pub(crate) fn importing(files: &str) -> Self {
        let desk = Self::new();
        desk.write("imported.yaml", &desk.expect(0, &format!("import sonic {files}")).0);
        desk
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Returns standard output and standard error.
    #[track_caller]
    pub(crate) fn expect(&self, status: i32, arguments: &str) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        let Output { status: found, stdout, stderr } = command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{arguments}: {stderr}");
        (stdout, stderr)
    }
}
