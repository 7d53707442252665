//! Weir as it is installed, away from the checkout and with the least capabilities.

use crate::rig::LEAST_CAPABILITIES;
use crate::support::{Place, WEIR};
use crate::{CURL, IPERF, PING, Test};

crate::tests![
    the_package_installs_runs_and_is_removed[CURL, "dpkg-shlibdeps --version", "man --version"],
    labs_and_nics_need_one_more_capability[IPERF, PING],
];

/// These need the binary that `cargo xtask test --long` installs first.
pub(crate) fn long_tests() -> Vec<Test> {
    let name = "installation::what_cargo_installs_from_git_runs".into();
    let run = Box::new(|| {
        let folder = std::fs::canonicalize("target/installed/bin").unwrap();
        away_from_the_checkout(&format!("cp {}/weir bin/", folder.display()), "");
    });
    vec![Test { name, needs: &[CURL, "test -x target/installed/bin/weir"], run }]
}

/// Runs the demo and the page between two scripts. Whatever these write to the system goes into
/// overlays, which end with the test.
fn away_from_the_checkout(install: &str, afterwards: &str) {
    let (place, folder) = (Place::new(), tempfile::tempdir().unwrap());
    let script = format!(
        r#"mount -t tmpfs none {folder}; cd {folder}; mkdir bin; PATH=$PWD/bin:/usr/bin:/usr/sbin:/bin:/sbin
        for it in usr etc var; do
            mkdir $it $it.work; mount -t overlay -o lowerdir=/$it,upperdir=$it,workdir=$it.work none /$it
        done
        {install}
        mount -t tmpfs none "{checkout}"; ip link set lo up
        weir lab run incast --wire
        weir learn > learn.log 2>&1 & trap "kill $!" EXIT
        timeout 30 sh -c 'until grep -q http: learn.log; do sleep 0.1; done'
        curl --noproxy '*' -fsSL "$(grep -om1 'http:[^ ]*' learn.log)" | grep -i '<!doctype html>'
        {afterwards}"#,
        folder = folder.path().display(),
        checkout = env!("CARGO_MANIFEST_DIR"),
    );
    let mut shell = std::process::Command::new("unshare");
    let output = place.inside(|| shell.args(["--mount", "sh", "-exc", &script]).output().unwrap());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn the_package_installs_runs_and_is_removed() {
    away_from_the_checkout(
        &format!(
            "'{}/packaging/deb.sh' '{WEIR}' .; dpkg --path-include='*' --install weir_*.deb",
            env!("CARGO_MANIFEST_DIR")
        ),
        "man -l /usr/share/man/man1/weir-lab-run.1.gz | grep -e --wire
        bash -c '. /usr/share/bash-completion/completions/weir; complete -p weir'
        weir check /usr/share/weir/profiles/sonic.yaml
        grep -x 'ExecStart=/usr/bin/weir run.*' /usr/lib/systemd/system/weir.service
        getent passwd weir
        dpkg --purge weir; test ! -e /usr/bin/weir",
    );
}

fn labs_and_nics_need_one_more_capability() {
    let (place, weir) = (Place::new(), format!("{LEAST_CAPABILITIES},+sys_admin $WEIR"));
    let name = format!("--name least-{}", std::process::id());
    place.sh(&format!(
        "{weir} lab run incast --wire
         {weir} lab up iperf {name}; trap '{weir} lab down {name}' EXIT
         {weir} lab exec {name} h1 -- ping -c 1 -w 20 h4
         ip link add wire type veth peer name far"
    ));
    place.start(&format!("{weir} nic wire --address 192.0.2.1/24 --json"), "ready").stop();

    let refused = place.output(&format!("{LEAST_CAPABILITIES} $WEIR lab run incast --wire"));
    assert!(
        refused.status.code() == Some(3)
            && String::from_utf8_lossy(&refused.stderr).contains("CAP_SYS_ADMIN")
    );
}
