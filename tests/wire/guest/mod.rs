//! A QEMU guest with one of Debian's kernels, whose NICs are taps in a namespace of the test's.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::TempDir;

use crate::support::{Place, WEIR, wait_until};

pub(crate) const QEMU: &str = "target/guest/qemu --version";
pub(crate) const IMAGE: &str = "test -e target/guest/bookworm/initrd";

pub(crate) struct Nic {
    pub(crate) tap: String,
    /// QEMU's name for it, with any options.
    pub(crate) device: String,
    pub(crate) queues: u32,
    pub(crate) has_carrier: bool,
}

pub(crate) struct Machine<'a> {
    /// The Debian suite whose kernel it boots.
    pub(crate) suite: &'a str,
    pub(crate) cpus: u32,
    pub(crate) mebibytes: u32,
    /// They become `eth0` and so on.
    pub(crate) nics: Vec<Nic>,
    /// Whether it gets `$WEIR`, and these tests as `$TESTS`.
    pub(crate) has_weir: bool,
}

/// QEMU 10.0 now and then fails an assertion of its own (`iotlb_to_section`) in a guest with two cores.
struct EmulatorAborted;

/// Runs a test, and once more if it was QEMU itself that crashed.
pub(crate) fn despite_the_emulator(test: &dyn Fn()) {
    match catch_unwind(AssertUnwindSafe(test)) {
        Err(cause) if cause.is::<EmulatorAborted>() => {
            println!("QEMU aborted, so the test starts again");
            test();
        }
        Err(cause) => resume_unwind(cause),
        Ok(()) => {}
    }
}

pub(crate) struct Guest {
    qemu: Child,
    output: BufReader<ChildStdout>,
    monitor: UnixStream,
    folder: TempDir,
    is_booting: bool,
}

impl Guest {
    /// Returns at once. The first command waits for it to boot.
    pub(crate) fn boot(place: &Place, machine: &Machine) -> Self {
        let Machine { suite, cpus, mebibytes, nics, has_weir } = machine;
        let folder = tempfile::tempdir().unwrap();
        let (own, tests) = (folder.path().display(), std::env::current_exe().unwrap());
        let programs =
            if *has_weir { format!("'{WEIR}' '{}'", tests.display()) } else { "/bin/true".into() };
        place.sh(&format!(
            "mkdir {own}/root; cp --parents {programs} {own}/root
             ldd {programs} | grep -o '\\s/[^ ]*' | sort -u | xargs cp --parents --dereference -t {own}/root
             (cat target/guest/{suite}/initrd; cd {own}/root; find . | cpio -o -H newc --quiet) >{own}/initrd"
        ));

        // Emulated, since nested KVM may hang.
        let mut options = format!(
            "-accel tcg -machine q35 -smp {cpus} -m {mebibytes} -nodefaults -display none -no-reboot -S \
             -serial file:{own}/console -serial stdio -monitor unix:{own}/monitor,server=on,wait=off \
             -kernel target/guest/{suite}/kernel -initrd {own}/initrd"
        );
        for (n, Nic { tap, device, queues, .. }) in nics.iter().enumerate() {
            let (several, queues) = match queues {
                1 => ("", String::new()),
                _ => ("multi_queue", format!(",queues={queues}")),
            };
            // The tap's long queue stands for the cable: it holds what the NIC is not ready for.
            place.sh(&format!(
                "ip tuntap add {tap} mode tap {several}; ip link set {tap} mtu 9500 txqueuelen 30000 up"
            ));
            // `vnet_hdr=off` keeps the guest from offloading anything.
            options += &format!(
                " -netdev tap,id={tap},ifname={tap},script=no,downscript=no,vnet_hdr=off{queues} \
                 -device pcie-root-port,id=slot{n},chassis={n} \
                 -device {device},id=nic-{tap},bus=slot{n},netdev={tap},romfile="
            );
        }
        // Not `mitigations=off`, with which the verifier is less strict than users' are.
        let kernel = format!(
            "console=ttyS0 quiet panic=-1 nospectre_v2 nopti cryptomgr.notests no_timer_check \
             WEIR=\"{WEIR}\" TESTS=\"{}\"",
            tests.display()
        );
        let mut command = Command::new("target/guest/qemu");
        command.args(options.split_whitespace()).args(["-append", &kernel]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut qemu = place.inside(|| command.spawn().unwrap());

        let connect = || UnixStream::connect(folder.path().join("monitor"));
        let mut monitor = None;
        wait_until("QEMU listens", || {
            assert!(qemu.try_wait().unwrap().is_none(), "QEMU did not start");
            monitor = connect().ok();
            monitor.is_some()
        });
        let output = BufReader::new(qemu.stdout.take().unwrap());
        let mut guest = Self { qemu, output, monitor: monitor.unwrap(), folder, is_booting: true };
        for nic in nics.iter().filter(|nic| !nic.has_carrier) {
            guest.set_carrier(&nic.tap, false);
        }
        writeln!(guest.monitor, "cont").unwrap();
        guest
    }

    /// Plugs or unplugs the cable of the NIC on `tap`.
    pub(crate) fn set_carrier(&mut self, tap: &str, is_plugged: bool) {
        writeln!(self.monitor, "set_link nic-{tap} {}", if is_plugged { "on" } else { "off" })
            .unwrap();
    }

    /// Runs one line of shell, which must succeed, and returns what it prints.
    #[track_caller]
    pub(crate) fn sh(&mut self, line: &str) -> String {
        let (status, printed) = self.output(line);
        assert_eq!(status, 0, "in the guest, `{line}`: {printed}");
        printed
    }

    /// Runs one line of shell, and returns its status and what it prints.
    pub(crate) fn output(&mut self, line: &str) -> (i32, String) {
        assert!(!line.contains('\n'), "{line}");
        if std::mem::take(&mut self.is_booting) {
            self.finish();
        }
        writeln!(self.qemu.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.finish()
    }

    fn finish(&mut self) -> (i32, String) {
        let mut printed = String::new();
        for line in (&mut self.output).lines().map(Result::unwrap) {
            if let Some(status) = line.strip_prefix("status ") {
                return (status.parse().unwrap(), printed);
            }
            printed += &(line + "\n");
        }
        if self.qemu.wait().is_ok_and(|status| status.signal() == Some(libc::SIGABRT)) {
            std::panic::panic_any(EmulatorAborted);
        }
        let console = std::fs::read_to_string(self.folder.path().join("console"));
        panic!("the guest ended: {printed}{}", console.unwrap_or_default());
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.qemu.kill();
        let _ = self.qemu.wait();
    }
}
