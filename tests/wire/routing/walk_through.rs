//! Runs the commands of `docs/first-fabric.md` as they stand.

use std::path::Path;

use crate::support::{Place, WEIR};

pub(super) fn the_first_fabric_converges_loses_nothing_and_routes_round_a_cut() {
    let blocks = include_str!("../../../docs/first-fabric.md").split("```sh\n").skip(1);
    let mut blocks = blocks.map(|block| block.split("```").next().unwrap());
    let shell = blocks.next().unwrap().trim();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("typed"), blocks.collect::<String>()).unwrap();
    // Whatever happens, all that it starts ends with its PID namespace.
    let output = Place::new().output(&format!(
        "cd {}; export PATH={}:$PATH
         timeout -s KILL 150 unshare --pid --mount-proc --kill-child {shell} -e typed >printed 2>&1 ||
           {{ tail -n 30 printed *.log; exit 1; }}
         cat printed",
        folder.path().display(),
        Path::new(WEIR).parent().unwrap().display(),
    ));
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}");
    let rows = |start: &str| {
        let lines = printed.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        Vec::from_iter(lines.filter(|words| words.join(" ").starts_with(start)))
    };
    // After the cut, the kernel may still send a hello or two to the dead link.
    let (before, after) = printed.rsplit_once("Connections established").unwrap();
    assert_eq!(before.matches("No frame has been dropped.").count(), 4, "{printed}");
    let hellos =
        after.lines().filter(|line| line.contains(" default ") && line.contains(" link_down "));
    assert_eq!(
        after.matches("No frame has been dropped.").count() + hellos.count(),
        4,
        "{printed}"
    );
    assert!(!after.contains(" roce "), "{printed}");
    assert_eq!(rows("Connections established 1; dropped 0").len(), 4, "{printed}");
    let mut ways = Vec::from_iter(rows("10.0.2.0/24 fe80::").iter().map(|row| row[2]));
    ways[..2].sort();
    assert_eq!(ways, ["spine1", "spine2", "spine2"], "{printed}");
    let paused = |port: &str| rows(&format!("{port} roce 3"))[0][10] != "0";
    assert!(paused("spine1") || paused("spine2"), "{printed}");
}
