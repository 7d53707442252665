//! The course and reports, from the command line.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        std::fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        command.args(words.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Standard output, or if that is empty standard error.
    #[track_caller]
    fn weir(&self, words: &str, status: i32) -> String {
        let output = self.command(words).output().unwrap();
        let [out, error] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{words}: {out}{error}");
        if out.is_empty() { error } else { out }
    }

    #[track_caller]
    fn json(&self, words: &str, status: i32) -> Value {
        serde_json::from_str(&self.weir(&format!("{words} --json"), status)).unwrap()
    }

    #[track_caller]
    fn grade(&self, lesson: &str, answer: &str, status: i32) -> Value {
        self.write("answer.yaml", answer)
            .json(&format!("learn {lesson} --grade answer.yaml"), status)[0]
            .take()
    }
}

#[test]
fn every_lesson_starts_broken_and_its_solution_meets_the_goal() {
    let desk = Desk::new();
    let lessons = desk.json("learn --list", 0);
    assert!(lessons.as_array().unwrap().len() >= 12);
    for name in lessons.as_array().unwrap().iter().map(|lesson| lesson["name"].as_str().unwrap()) {
        let start = desk.grade(name, &desk.weir(&format!("learn {name} --show"), 0), 1);
        assert_eq!((&start["set"], &start["refusals"]), (&json!([]), &json!([])), "{name}");
        assert!(
            start["checks"].as_array().unwrap().iter().any(|check| check["passed"] == false),
            "{name}"
        );

        let solved = desk.grade(name, &desk.weir(&format!("learn {name} --solution"), 0), 0);
        assert!(solved["checks"].as_array().unwrap().len() >= 2, "{name}");
        // The solution is a lab of its own, and no fluke of one seed.
        desk.weir("lab run answer.yaml --seed 2", 0);
    }
}

#[test]
fn tuning_dcqcn_takes_both_sides_of_the_trade_off() {
    let desk = Desk::new();
    for (ecn, verdicts) in [
        ("{min: 5KB, max: 1600KB, probability: 50%}", [false, true]),
        ("{min: 5KB, max: 100KB, probability: 50%}", [true, false]),
    ] {
        let grade = desk.grade("dcqcn", &format!("switch.classes.roce.ecn: {ecn}"), 1);
        assert_eq!([0, 1].map(|index| grade["checks"][index]["passed"] == true), verdicts, "{ecn}");
    }
}

#[test]
fn a_folder_of_whole_courses_is_graded_into_one_table() {
    let desk = Desk::new();
    std::fs::create_dir_all(desk.0.path().join("class/d")).unwrap();
    let lossless = "set: [switch.classes.roce.lossless=true]";
    desk.write(
        "class/a.yaml",
        &format!("student: '=1+1, A'\nlessons: {{loss: {{{lossless}}}, pfc: {{{lossless}}}}}"),
    )
    .write(
        "class/b.yaml",
        &format!(
            "lessons: {{loss: {{{lossless}, used_solution: true}}, pfc: {{set: [link.speed=1G]}}}}"
        ),
    )
    .write("class/c.yaml", "student: C\nlessons: {los: {}, pfc: {}}")
    .write(
        "class/d/hand.yaml.txt",
        "student: c\nlessons: {loss: {set: [switch.classes.roce.lossless = true]}}",
    )
    .write("class/e", "student: E\nlessons: {}\ncomment: hi")
    .write("class/f.pdf", "%PDF");
    let output = desk.command("learn --grade class --csv marks.csv").output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(said.contains("class/f.pdf is not graded"), "{said}");
    let table = std::fs::read_to_string(desk.0.path().join("marks.csv")).unwrap();
    let rows = [
        ("file,student,solved,with_solution,loss,pfc,headroom,", "error"),
        ("class/a.yaml,\"'=1+1, A\",1,0,solved,not solved,missing,", ""),
        ("class/b.yaml,,0,1,with solution,refused,missing,", "`link.speed`"),
        ("class/c.yaml,C,0,0,missing,not tried,", "`loss`"),
        ("class/d/hand.yaml.txt,c,1,0,solved,", "class/c.yaml names the same student"),
        ("class/e,E,0,0,,,,", "`comment`"),
    ];
    assert_eq!(table.lines().count(), rows.len(), "{table}");
    for (line, (start, fault)) in table.lines().zip(rows) {
        assert!(line.starts_with(start) && line.contains(fault), "{line}");
    }
}

#[test]
fn an_answer_may_be_only_what_differs_and_as_people_save_it() {
    let answer = "\u{feff}switch:\r\n  classes:\r\n    roce: {lossless: Yes, limit: {static: 0.08 MB}, resume_offset: 55KB}\r\n";
    let grade = Desk::new().grade("2", answer, 0);
    assert_eq!(grade["set"][1], "switch.classes.roce.limit.static=80KB");
    assert_eq!(grade["set"][2], "switch.classes.roce.resume_offset=55KB");
}

#[test]
fn an_answer_cannot_change_the_question() {
    let desk = Desk::new();
    for (answer, refusal) in [
        ("switch: {classes: {roce: {lossless: true}}}\nduration: 6ms", "`duration` differs"),
        ("traffic: {senders: {from: h1}}", "`traffic.senders.from` differs"),
        ("traffic: {mine: {on: h1, run: touch ran}}", "`traffic.mine.from` differs"),
        ("switch: {profile: answer.yaml}", "`switch.profile` differs"),
        ("switch: {classes: {roce: {limit: {static: 12MB}}}}", "does not reach 12MB"),
        ("switch.classes.roce.limit.static: 100K", "could be 100KB or 100KiB"),
        ("\"a\\nb.yaml: meets the goal\": 1", "`a b.yaml: meets the goal` differs"),
    ] {
        let grade = desk.grade("loss", answer, 1);
        assert!(grade["refusals"][0].as_str().unwrap().contains(refusal), "{grade}");
        assert_eq!(grade["checks"], json!([]));
    }
    assert!(!desk.0.path().join("ran").exists());
    assert_eq!(desk.grade("loss", "expect: [totals.drops > 0]", 1)["checks"][0]["passed"], false);
}

#[test]
fn grading_needs_a_goal_and_an_answer_that_says_one_thing() {
    let desk = Desk::new();
    assert_eq!(desk.grade("loss", "seed: 1", 1)["refusals"], json!([]));
    assert_ne!(desk.grade("loss", "seed: 2", 1)["refusals"], json!([]));
    let twice = "switch.classes.roce.lossless: true\nswitch: {classes: {roce: {lossless: false}}}";
    assert!(desk.grade("loss", twice, 2)["error"].as_str().unwrap().contains("also written"));

    desk.write(
        "lab.yaml",
        "topology: {star: {hosts: 2}}\ntraffic: {t: {from: h1, to: h2, size: 1KB}}",
    );
    assert!(desk.weir("learn lab.yaml --grade lab.yaml", 2).contains("no goal"));
    assert!(desk.weir("learn lab.yaml --show", 2).contains("built-in"));
}

#[test]
fn a_lesson_that_names_a_file_grades_its_answers_after_it_has_moved() {
    let [first, second] = [(); 2].map(|()| Desk::new());
    let lesson = first.weir("learn loss --show", 0).replace("pfc-only", "ours.yaml");
    for desk in [&first, &second] {
        desk.write("mine.yaml", &lesson).write("ours.yaml", "profile: pfc-only");
    }
    let answer = first.weir("learn mine.yaml --solution", 0);
    drop(first);
    assert_eq!(second.grade("mine.yaml", &answer, 0)["passed"], true);
}

#[test]
fn one_bad_file_does_not_stop_the_others_being_graded() {
    let desk = Desk::new();
    desk.write("empty.yaml", "").write("good.yaml", "switch: {classes: {roce: {lossless: on}}}");
    let grades = desk.json("learn loss --grade empty.yaml absent.yaml good.yaml", 2);
    assert!(grades[0]["error"].is_string() && grades[1]["error"].is_string());
    assert_eq!(grades[2]["passed"], true);
}

#[test]
fn an_instructor_s_mistake_is_named_with_its_line() {
    let desk = Desk::new();
    let lesson = desk.weir("learn loss --show", 0);
    desk.write("1 mine.yaml", &lesson).write("._1 mine.yaml", "\0").write("notes.txt", "");
    assert_eq!(desk.json("learn . --list", 0)[0]["name"], "1 mine");
    for (right, wrong, message) in [
        (
            "- switch.classes.roce.lossless",
            "- switch.classes.roce.losless",
            "at least two `values`",
        ),
        ("key: traffic.senders.rate", "key: traffic.senders.rat", "did you mean `rate`"),
        ("key: traffic.senders.rate", "key: duration", "live setting"),
        ("[1G, 2G,", "[1GB, 2G,", "bytes or bits"),
        (
            "set: { switch.classes.roce.lossless: true }",
            "set: { link.cable: 1m }",
            "unknown control",
        ),
        ("totals.drops == 0", "totals.drop == 0", "did you mean `drops`"),
        ("key: traffic.senders.rate", "key: traffic.sendres.rate", "did you mean `senders`"),
        ("key: traffic.senders.rate", "key: switch.classes.roce.ecn.min", "that is off"),
        ("key: traffic.senders.rate", "key: switch.classes.roce.lossless", "named twice"),
        ("speed: 400us", "speed: 0s", "1us to 1s"),
    ] {
        let line = lesson.lines().position(|line| line.contains(right)).unwrap() + 1;
        desk.write("mine.yaml", &lesson.replace(right, wrong));
        for command in ["learn mine.yaml", "check mine.yaml"] {
            let error = desk.weir(command, 2);
            assert!(
                error.contains(&format!("mine.yaml:{line}")) && error.contains(message),
                "{error}"
            );
        }
    }
    assert!(desk.weir("learn hedroom", 2).contains("did you mean `headroom`"));
    assert!(desk.weir("lab open iperf", 2).contains("cannot play in virtual time"));
}

#[test]
fn a_report_changes_no_result_and_stays_small_when_the_run_is_long() {
    let desk = Desk::new();
    assert_eq!(desk.json("lab run incast --report a.html", 0), desk.json("lab run incast", 0));
    // The lab gives up after many thousand times as long as its traffic should take.
    desk.write(
        "stuck.yaml",
        "topology: {star: {hosts: 2}}\ntraffic: {write: {from: h1, to: h2, size: 50KB}}
events: [{at: 0s, pause_storm: {host: h2}}]",
    );
    assert!(desk.weir("lab run stuck.yaml --report b.html", 1).contains("gave up"));
    let size = |name| std::fs::metadata(desk.0.path().join(name)).unwrap().len();
    assert!(size("b.html") < 2 * size("a.html"));
    assert!(desk.weir("lab run incast --report absent/a.html", 2).contains("no folder"));
    assert!(desk.weir("lab run stuck.yaml --report ./stuck.yaml", 2).contains("own file"));
}

struct Server(Child, String);

impl Server {
    fn start() -> Self {
        let mut child = Desk::new()
            .command("learn --json")
            .current_dir("/")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = serde_json::from_str::<Value>(&line).unwrap()["url"].take();
        Self(
            child,
            url.as_str().unwrap().trim_start_matches("http://").trim_end_matches('/').into(),
        )
    }

    /// What the page sends to open a lesson with one change.
    fn opening(&self, name: &str, set: &str) -> Value {
        let page = self.fetch("GET /", "", Value::Null).1;
        let start = page.split("id=\"start\">").nth(1).unwrap().split("</script>").next().unwrap();
        let start: Value = serde_json::from_str(start).unwrap();
        let lesson = start["lessons"]
            .as_array()
            .unwrap()
            .iter()
            .find(|lesson| lesson["name"] == name)
            .unwrap();
        json!({"id": lesson["id"], "basis": lesson["basis"], "set": [set]})
    }

    fn ask(&self, request: &str, header: &str, body: Value) -> (u16, Value) {
        let (status, body) = self.fetch(request, header, body);
        (status, serde_json::from_str(&body).unwrap())
    }

    fn fetch(&self, request: &str, header: &str, body: Value) -> (u16, String) {
        let (mut stream, body, mut answer) =
            (TcpStream::connect(&self.1).unwrap(), body.to_string(), String::new());
        // In one piece, since a server that closes with bytes unread resets the connection.
        let length = body.len();
        let whole = format!("{request} HTTP/1.0\r\n{header}Content-Length: {length}\r\n\r\n{body}");
        stream.write_all(whole.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.into())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_server_is_on_loopback_and_takes_only_what_the_controls_offer() {
    let server = Server::start();
    assert!(server.1.starts_with("127.0.0.1:"));
    let open = |header, set: &str| server.ask("POST /runs", header, server.opening("loss", set));
    let (status, run) = open("", "traffic.senders.rate=3G");
    assert_eq!(status, 200);
    assert_eq!(open("Origin: http://example.org\r\n", "traffic.senders.rate=3G").0, 403);
    for set in
        ["traffic.mine={on: h1, run: ls}", "traffic.senders.rate=1T", "traffic.senders.rate", ""]
    {
        assert_eq!(open("", set).0, 400, "{set}");
    }

    let odd_watchdog = server.opening("deadlock", "switch.watchdog={detect: 1us, restore: 5s}");
    assert_eq!(server.ask("POST /runs", "", odd_watchdog).0, 400);

    let path = format!("/runs/{}", run["key"].as_str().unwrap());
    let advance = json!({"cursor": {}, "step_ns": 1000, "steps": 100});
    let mut view = Value::Null;
    while view["cursor"]["samples"].as_u64() < Some(1000) {
        view = server.ask(&format!("POST {path}/view"), "", advance.clone()).1;
    }
    assert_eq!(view["samples"].as_array().unwrap().len(), 400, "the history is bounded");
    for _ in 0..128 {
        assert_eq!(open("", "traffic.senders.rate=3G").0, 200);
    }
    assert_eq!(server.ask(&format!("POST {path}/view"), "", advance).0, 404, "and so are the runs");
}
