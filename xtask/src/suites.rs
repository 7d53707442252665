//! The tests, the benchmark and the linters. Only what needs namespaces runs as root.

use std::process::Command;

use crate::shell::{Elevation, build, cargo, root, run};
use crate::{Result, dist, fuzz, guest, packages, page};

const RELEASE: &str = "test --locked --release -p weir";
const SCRIPTS: &[&str] = &[
    ".ci/run",
    "packaging/deb.sh",
    "packaging/postinst",
    "packaging/postrm",
    "packaging/prerm",
    "tests/wire/guest/image.sh",
    "tests/wire/guest/init.sh",
    "tests/wire/guest/qemu.sh",
    "tests/wire/guest/suite.sh",
    "tests/wire/packaging/debian.sh",
];

fn set_up() -> Result {
    if !packages::ensure(&[packages::BUILD, packages::LIBXDP].concat())? {
        return Err("cannot build without them".into());
    }
    // Tests that lack their program are reported as skipped.
    packages::ensure(packages::TEST).map(drop)
}

pub(crate) fn test(long: bool, filters: &[&str]) -> Result {
    set_up()?;
    guest::prepare(guest::OLDEST);
    if long {
        packages::ensure(packages::CLUSTER)?;
    }
    let is_whole_and_long = long && filters.is_empty();
    if is_whole_and_long {
        fuzz::require_tool()?;
        dist::install_from_git()?;
    }
    let cases = if long { "10000" } else { "256" };

    let mut libraries = cargo("test --locked --no-fail-fast --");
    let libraries = run(libraries.args(filters).env("PROPTEST_CASES", cases));

    let unprivileged = run(cargo(&format!(
        "{RELEASE} --no-fail-fast --test check --test cli --test explore --test export --test import --test labs --test learn --test manual --test sonic --"
    ))
    .args(filters));
    let wire = wire(&long_form(long), filters);
    let fuzzing = if is_whole_and_long { fuzz::run(60) } else { Ok(()) };
    libraries.and(unprivileged).and(wire).and(fuzzing)
}

/// `filter` is the start of the tests' names, such as `the_layout`.
pub(crate) fn page(filter: &str) -> Result {
    set_up()?;
    page::prepare();
    wire("WEIR_PAGE=1", &[&format!("page::{filter}")])
}

pub(crate) fn interop(long: bool) -> Result {
    set_up()?;
    guest::prepare(guest::OLDEST);
    wire(&long_form(long), &["interop::", "--nocapture"])
}

/// `filter` is the start of the tests' names, such as `trixie::igb`.
pub(crate) fn nics(short: bool, filter: &str) -> Result {
    set_up()?;
    guest::prepare(guest::ALL);
    let form = if short { "WEIR_NICS=short" } else { "WEIR_NICS=whole" };
    wire(form, &[&format!("nics::{filter}"), "--nocapture"])
}

/// `filter` is the start of the tests' names, such as `service`. No test here depends on speed.
pub(crate) fn packaging(filter: &str) -> Result {
    set_up()?;
    guest::prepare(&[]);
    dist::bootstrap_debian()?;
    let tests = format!("packaging::{filter}");
    wire_by("test --locked -p weir", "WEIR_PACKAGING=1", &[&tests])
}

fn long_form(long: bool) -> String {
    format!("WEIR_LONG={}", u8::from(long))
}

/// `form` is the variable that tells the tests how much to do.
fn wire(form: &str, arguments: &[&str]) -> Result {
    wire_by(RELEASE, form, arguments)
}

fn wire_by(test_command: &str, form: &str, arguments: &[&str]) -> Result {
    let mut variables = vec![form.to_owned()];
    for name in ["CI", "WEIR_CUT_THROUGH"] {
        variables.extend(std::env::var(name).map(|value| format!("{name}={value}")));
    }
    let wire = build(&mut cargo(&format!("{test_command} --test wire --no-run")), "wire")?;
    let elevation = Elevation::find("to run the tests that use network namespaces");
    run(elevation.command(wire, &variables).args(arguments))
}

pub(crate) fn bench(sections: &[&str]) -> Result {
    set_up()?;
    packages::ensure(packages::BENCH)?;
    page::prepare();
    let bench = build(&mut cargo("bench --locked --bench peers --no-run"), "peers")?;
    match Elevation::find("to run the benchmark in a network namespace") {
        Elevation::Unavailable => Err("the benchmark needs root".into()),
        elevation => run(elevation.command(bench, &[]).args(sections)),
    }
}

pub(crate) fn lint() -> Result {
    packages::ensure(
        &[packages::BUILD, packages::LIBXDP, &["shellcheck", "flake8", "mypy"]].concat(),
    )?;
    run(Command::new("shellcheck").current_dir(root()).args(SCRIPTS))?;
    let example = root().join("examples/pytest");
    run(Command::new("flake8").current_dir(&example))?;
    let strictly = ["--strict", "--cache-dir=/dev/null", "weir_lab.py"];
    run(Command::new("mypy").current_dir(&example).args(strictly))?;
    page::install_tools()?;
    run(&mut page::npm("run lint"))?;
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("clippy --locked --workspace --all-targets --test * -- -D warnings"))?;
    run(&mut cargo("clippy --locked --package weir --no-default-features -- -D warnings"))
}
