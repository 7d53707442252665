//! What the wire tests and the benchmark share: private networks, raw sockets and the binary.

pub(crate) mod frames;
pub(crate) mod labs;
pub(crate) mod socket;

use std::io::{BufRead, BufReader, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
pub(crate) use socket::RawSocket;
use weir_linux::host::Namespace;

pub(crate) const WEIR: &str = env!("CARGO_BIN_EXE_weir");
/// How long to wait for what must happen, on a machine that may be very busy.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// A network namespace with no link to the machine's own network.
pub(crate) struct Place(Namespace);

impl Place {
    pub(crate) fn new() -> Self {
        Self(Namespace::new().unwrap())
    }

    pub(crate) fn inside<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.enter(|| Ok(work())).unwrap()
    }

    /// A path by which other programs can name the namespace.
    pub(crate) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_fd().as_raw_fd())
    }

    pub(crate) fn output(&self, script: &str) -> Output {
        self.inside(|| Command::new("sh").args(["-ec", script]).env("WEIR", WEIR).output().unwrap())
    }

    /// Runs a shell script that must succeed, and returns what it prints. `$WEIR` is the binary.
    pub(crate) fn sh(&self, script: &str) -> String {
        let output = self.output(script);
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "`{script}`: {text}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        text.into()
    }

    /// Starts one command, and waits until it prints a line that has `sign`.
    pub(crate) fn start(&self, command: &str, sign: &str) -> Process {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("exec {command} 2>&1")])
            .env("WEIR", WEIR)
            .stdout(Stdio::piped());
        let mut child = self.inside(|| shell.spawn().unwrap());
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut process = Process { child, output, printed: String::new() };
        process.expect(sign);
        process
    }

    /// Starts a process that only stays, by which a switch can find the namespace.
    pub(crate) fn occupy(&self) -> Process {
        self.start("sh -c 'echo here; exec sleep 3600'", "here")
    }

    /// Runs a switch with this document.
    pub(crate) fn switch(&self, yaml: &str) -> Process {
        self.switch_by("$WEIR run", yaml)
    }

    pub(crate) fn switch_by(&self, command: &str, yaml: &str) -> Process {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, yaml).unwrap();
        self.start(&format!("{command} --json {} {}", file.path().display(), variant()), "ready:")
    }

    /// What `weir show` says of this namespace's switch.
    pub(crate) fn show(&self, topic: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("$WEIR show --json {topic}"))).unwrap()
    }

    pub(crate) fn socket(&self, interface: &str) -> RawSocket {
        self.inside(|| RawSocket::open(interface))
    }

    /// Keeps the kernel from sending IPv6 on interfaces made from now on.
    pub(crate) fn silenced(self) -> Self {
        self.sh("echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6");
        self
    }
}

/// The flag with which `WEIR_CUT_THROUGH=off` has the tests start each switch.
pub(crate) fn variant() -> String {
    let flag = |value| format!("--set dataplane.cut_through={value}");
    std::env::var("WEIR_CUT_THROUGH").map(flag).unwrap_or_default()
}

/// A child that is killed if the test ends first.
pub(crate) struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
    pub(crate) printed: String,
}

impl Process {
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for a new line that has `sign`.
    pub(crate) fn expect(&mut self, sign: &str) {
        let seen = self.printed.len();
        while !self.printed[seen..].contains(sign) {
            let length = self.output.read_line(&mut self.printed).unwrap();
            assert!(length > 0, "it ended without `{sign}`: {}", self.printed);
        }
    }

    pub(crate) fn resident_bytes(&self) -> u64 {
        let pages = std::fs::read_to_string(format!("/proc/{}/statm", self.id())).unwrap();
        4096 * pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap()
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Stops the process until `CONT`. Waits for its threads, which outrun the signal for a while.
    pub(crate) fn freeze(&self) {
        self.signal("STOP");
        wait_until("every thread has stopped", || {
            let threads = std::fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().flatten();
            threads
                .filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok())
                .all(|status| status.contains("State:\tT"))
        });
    }

    /// Waits for the end, and returns the exit status and what was printed since the start's sign.
    pub(crate) fn finish(mut self) -> (Option<i32>, String) {
        let mut rest = String::new();
        self.output.read_to_string(&mut rest).unwrap();
        (self.child.wait().unwrap().code(), rest)
    }

    /// Stops a switch, and returns its summary.
    pub(crate) fn stop(self) -> Value {
        self.signal("TERM");
        let (status, text) = self.finish();
        assert_eq!(status, Some(0), "{text}");
        // The log has a thread of its own, so its lines can come among the summary's.
        let lines = text.lines().filter(|line| !line.starts_with(|c: char| c.is_ascii_digit()));
        let text = Vec::from_iter(lines).join("\n");
        serde_json::from_str(&text[text.find("{\n  ").unwrap()..]).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A switch's namespace with ports `p1`.., each cabled to `eth0` of a host at 192.0.2.N and
/// 2001:db8::N. Every offload is as the kernel set it.
pub(crate) fn hosts(count: usize, mtu: u32) -> (Place, Vec<Place>) {
    let middle = Place::new();
    let hosts = (1..=count).map(|n| {
        let host = Place::new();
        middle.sh(&format!(
            "ip link add p{n} mtu {mtu} type veth peer name eth0 mtu {mtu} netns {}",
            host.path()
        ));
        host.sh(&format!(
            "ip link set lo up; ip link set eth0 up
             ip address add 192.0.2.{n}/24 dev eth0; ip address add 2001:db8::{n}/64 dev eth0 nodad"
        ));
        host
    });
    let hosts = hosts.collect();
    (middle, hosts)
}

/// Runs iperf3 from `client` to `server`, and returns the `end` of its report.
pub(crate) fn iperf(client: &Place, server: &Place, options: &str) -> Value {
    let _server = server.start("iperf3 --server --one-off --forceflush", "listening");
    let report: Value =
        serde_json::from_str(&client.sh(&format!("timeout 100 iperf3 --json {options}"))).unwrap();
    assert!(report["error"].is_null(), "{}", report["error"]);
    report["end"].clone()
}
