//! `weir top` in a real terminal, which tmux provides.

use tempfile::TempDir;

use crate::rig::Rig;
use crate::support::frames::{LOSSLESS, pfc, udp};
use crate::support::{PATIENCE, Place, wait_until};

crate::tests![
    a_switch_is_shown_and_tuned_at_any_size[TMUX],
    a_lab_is_played_paused_and_changed[TMUX],
    a_standing_lab_is_found_by_its_name[TMUX],
    it_ends_with_its_terminal[TMUX, "pgrep -V"],
];

const TMUX: &str = "tmux -V";

/// A tmux server of its own, with one window of 80 by 24.
struct Terminal<'a> {
    place: &'a Place,
    folder: TempDir,
}

impl<'a> Terminal<'a> {
    fn run(place: &'a Place, arguments: &str) -> Self {
        let terminal = Self { place, folder: TempDir::new().unwrap() };
        let script =
            format!("$WEIR top {arguments}; echo status $?; stty -a | grep -o ' icanon'; read _");
        terminal.tmux(&format!(
            "-u -f /dev/null new-session -d -x 80 -y 24 \"{}\"",
            script.replace("$?", "\\$?")
        ));
        terminal
    }

    fn tmux(&self, words: &str) -> String {
        self.place
            .sh(&format!("LC_ALL=C.UTF-8 tmux -S {}/tmux {words}", self.folder.path().display()))
    }

    fn keys(&self, keys: &str) {
        self.tmux(&format!("send-keys {keys}"));
    }

    fn resize(&self, columns: usize, rows: usize) {
        self.tmux(&format!("resize-window -x {columns} -y {rows}"));
    }

    #[track_caller]
    fn wait_for(&self, is_right: impl Fn(&str) -> bool) -> String {
        let start = std::time::Instant::now();
        loop {
            let screen = self.tmux("capture-pane -p");
            if is_right(&screen) {
                return screen;
            }
            assert!(start.elapsed() < PATIENCE, "the screen is\n{screen}");
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
    }

    /// Waits for a line that has all of `words`.
    #[track_caller]
    fn line_with(&self, words: &[&str]) -> String {
        self.wait_for(|screen| {
            screen.lines().any(|line| words.iter().all(|word| line.contains(word)))
        })
    }

    /// The boxes reach the right edge, and the keys are on the last row.
    #[track_caller]
    fn wait_until_it_fills(&self, columns: usize, rows: usize) {
        self.wait_for(|screen| {
            let lines: Vec<_> = screen.lines().collect();
            let is_whole = |line: &&str| line.ends_with('┐') && line.chars().count() == columns;
            lines.len() == rows
                && lines.iter().any(is_whole)
                && lines[rows - 1].starts_with("q quit")
        });
    }

    fn quit(&self, key: &str) {
        self.keys(key);
        let screen = self.line_with(&[" icanon"]);
        assert!(screen.contains("status 0") && !screen.contains("Controls"), "{screen}");
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.place.output(&format!("tmux -S {}/tmux kill-server", self.folder.path().display()));
    }
}

fn a_switch_is_shown_and_tuned_at_any_size() {
    let rig = Rig::new(&["speed: 100M", "speed: 10K"], "classes: {roce: {limit: {static: 20KB}}}");
    let top = Terminal::run(&rig.place, "");
    top.line_with(&["No queue has been busy yet"]);
    rig.send(2, &pfc(&[3], u16::MAX), 1);
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 40);
    top.line_with(&[">p2 roce", "40KB", "PAUSED"]);
    top.line_with(&["<p1 roce", "!", "XOFF"]);
    top.wait_until_it_fills(80, 24);

    top.keys("Down Right");
    top.line_with(&["Limit", "40KB"]);
    assert_eq!(rig.place.show("config")["classes"]["roce"]["limit"]["static"], "40KB");
    top.line_with(&["changes", "─^"]);
    top.keys("Tab");
    top.line_with(&["switch>p2", "PAUSED 100%"]);

    top.resize(160, 50);
    top.wait_until_it_fills(160, 50);
    top.resize(60, 18);
    top.wait_until_it_fills(60, 18);
    top.resize(45, 5);
    top.line_with(&["needs 60x18"]);
    top.resize(1, 1);
    top.resize(80, 24);
    top.wait_until_it_fills(80, 24);

    rig.switch.freeze();
    top.line_with(&["NO ANSWER"]);
    rig.switch.signal("CONT");
    top.line_with(&["weir top", "live"]);
    rig.switch.signal("TERM");
    top.line_with(&["NO ANSWER"]);
    top.quit("q");
}

fn a_lab_is_played_paused_and_changed() {
    let place = Place::new();
    let top = Terminal::run(&place, "--lab incast-dcqcn --set host.congestion_control=none");
    top.line_with(&["s1<h1 roce", "XOFF"]);
    top.keys("Space");
    let heading = |screen: &str| screen.lines().next().unwrap_or_default().to_owned();
    let paused = heading(&top.line_with(&["weir top", "paused"]));
    top.keys(".");
    top.wait_for(|screen| heading(screen) != paused && heading(screen).contains("paused"));

    top.keys("Left r Space");
    top.line_with(&["PFC", "off"]);
    top.line_with(&["roce", "DROP"]);
    top.line_with(&["since the last change", "pauses 0"]);
    top.keys("Tab Tab");
    top.line_with(&["fix:"]);
    top.quit("C-c");
}

fn a_standing_lab_is_found_by_its_name() {
    let (place, name) = (Place::new(), format!("--name top-{}", std::process::id()));
    let lab = place.start(&format!("$WEIR lab up iperf --foreground {name}"), "ready");
    let top = Terminal::run(&place, &name);
    top.line_with(&["weir top", "iperf", "live"]);
    top.keys("Down Left");
    top.line_with(&["Limit", "40KB"]);
    top.quit("q");
    lab.signal("TERM");
    assert_eq!(lab.finish().0, Some(0));
}

fn it_ends_with_its_terminal() {
    let place = Place::new();
    let top = Terminal::run(&place, "--lab slow-receiver");
    top.line_with(&["weir top", "playing"]);
    let shell = top.tmux("display-message -p '#{pane_pid}'");
    let id = place.sh(&format!("pgrep -P {}", shell.trim()));
    drop(top);
    let status = || std::fs::read_to_string(format!("/proc/{}/status", id.trim()));
    wait_until("it has ended", || status().ok().is_none_or(|text| text.contains("State:\tZ")));
}
