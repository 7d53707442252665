//! Podman with a store of the test's own, in which a bootstrapped Debian stands in for the registry's images.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{DEBIAN, pack};
use crate::support::Place;

const BASE: &str = "docker.io/library/debian:bookworm-slim";
const RUST: &str = "docker.io/library/rust:1.95-bookworm";
const CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

pub(super) struct Podman {
    store: TempDir,
    /// The network of the machine that the containers are on.
    pub(super) machine: Place,
}

impl Podman {
    /// Builds all of the Containerfile, with the toolchain that built this test and no optimisation.
    pub(super) fn with_image_from_source() -> Self {
        let podman = Self::with_base();
        let recipe = format!(
            "FROM {BASE}\nENV PATH=/toolchain/bin:$PATH CARGO_PROFILE_RELEASE_OPT_LEVEL=0
             RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev"
        );
        std::fs::write(podman.store.path().join("Rust"), recipe).unwrap();
        let store = podman.store.path().display();
        podman.build(&format!("-f {store}/Rust -t {RUST} packaging"));

        let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap().display();
        podman.build(&format!(
            "-v '{toolchain}:/toolchain:ro' -v {CERTIFICATES}:{CERTIFICATES}:ro \
             -f packaging/Containerfile -t weir ."
        ));
        podman
    }

    /// Builds its last stage, around the binary under test.
    pub(super) fn with_image() -> Self {
        let podman = Self::with_base();
        let built = podman.store.path().join("built");
        pack(&built.join("weir/target/dist"));
        podman.build(&format!(
            "--build-context build={} -f packaging/Containerfile -t weir packaging",
            built.display()
        ));
        podman
    }

    fn with_base() -> Self {
        let podman = Self { store: tempfile::tempdir().unwrap(), machine: Place::new() };
        podman.sh(&format!("podman import --quiet {DEBIAN}/base.tar {BASE}"));
        podman
    }

    /// Only a build has the machine's network, from which apt and Cargo fetch.
    fn build(&self, arguments: &str) {
        let script = self.script(&format!("podman build --pull=never --network host {arguments}"));
        let output = Command::new("sh").args(["-ec", &script]).output().unwrap();
        let printed = [output.stdout, output.stderr].concat();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&printed));
    }

    /// Defines `podman`, and `docker` as the manual has it.
    fn script(&self, script: &str) -> String {
        // crun fails where both versions of cgroups are mounted. A relative parent keeps containers
        // under the test's own limits, and Podman's default ulimits are more than some machines allow.
        format!(
            r#"podman() {{
                verb=$1; shift
                test $verb != run || set -- --network none --pull never --cgroups no-conmon \
                    --cgroup-parent . --ulimit nofile=4096 --ulimit nproc=4096 "$@"
                command podman --root {0}/root --runroot {0}/run --tmpdir {0}/tmp \
                    --runtime runc --cgroup-manager cgroupfs --events-backend none \
                    --storage-driver overlay --storage-opt overlay.skip_mount_home=true $verb "$@"
            }}
            docker() {{ podman "$@"; }}
            {script}"#,
            self.store.path().display()
        )
    }

    pub(super) fn sh(&self, script: &str) -> String {
        self.machine.sh(&self.script(script))
    }

    pub(super) fn succeeds(&self, script: &str) -> bool {
        self.machine.output(&self.script(script)).status.success()
    }

    /// Starts a container with no link, and returns its first process's ID.
    pub(super) fn start(&self, name: &str, arguments: &str) -> u32 {
        let id = self.sh(&format!(
            "podman run --detach --name {name} {arguments} >/dev/null
             podman inspect --format '{{{{.State.Pid}}}}' {name}"
        ));
        id.trim().parse().unwrap()
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = "for it in $(podman ps --all --format '{{.Names}}'); do
                            echo \"$it:\"; podman logs --tail 20 $it 2>&1
                        done";
            println!(
                "{}",
                String::from_utf8_lossy(&self.machine.output(&self.script(logs)).stdout)
            );
        }
        self.succeeds("podman rm --all --force --time 0");
    }
}
