//! Builds the XDP object. It is kept in the repository, so that users need no BPF toolchain.

use std::fs;
use std::process::Command;

use crate::Result;
use crate::fingerprint::fingerprint;
use crate::shell::{build, cargo, output, root, run};

/// bpf-linker reads the bitcode of one LLVM, so these go together.
const RUST: &str = "1.95";
const LINKER: &str = "0.10.4";

pub(crate) fn rebuild() -> Result {
    let ebpf = root().join("ebpf");
    fs::write(ebpf.join("weir.bpf.o"), compile()?)?;
    fs::write(ebpf.join("weir.bpf.sum"), fingerprint(&ebpf)? + "\n")?;
    println!("Rebuilt ebpf/weir.bpf.o");
    Ok(())
}

pub(crate) fn check() -> Result {
    if compile()? != fs::read(root().join("ebpf/weir.bpf.o"))? {
        return Err(
            "ebpf/weir.bpf.o is not what its source produces; run `cargo xtask ebpf`".into()
        );
    }
    println!("ebpf/weir.bpf.o is what its source produces");
    Ok(())
}

fn compile() -> Result<Vec<u8>> {
    install_tools()?;
    let mut command = cargo("build --locked --package weir-program --profile ebpf");
    command.args(["--target", "bpfel-unknown-none", "-Zbuild-std=core"]);
    // Flags and incremental builds each change the instructions.
    command.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "").env("CARGO_INCREMENTAL", "0");
    let mut object = fs::read(build(&mut command, "weir-program")?)?;
    // Constants are named `anon.HASH.N`, and the hash depends on where the sources are.
    for start in 0..object.len().saturating_sub(38) {
        if object[start..].starts_with(b"\0anon.") {
            object[start + 6..start + 38].fill(b'0');
        }
    }
    Ok(object)
}

fn install_tools() -> Result {
    let rustc = |argument| output(Command::new("rustc").arg(argument)).unwrap_or_default();
    if !rustc("--version").starts_with(&format!("rustc {RUST}.")) {
        return Err(format!(
            "the XDP object is built with Rust {RUST}: `cargo +{RUST} xtask ebpf`"
        )
        .into());
    }
    let sources = format!("{}/lib/rustlib/src/rust/library", rustc("--print=sysroot").trim());
    if !fs::exists(sources)? && std::env::var_os("__CARGO_TESTS_ONLY_SRC_ROOT").is_none() {
        run(Command::new("rustup").args(["component", "add", "rust-src"]))?;
    }
    if !output(Command::new("bpf-linker").arg("--version"))
        .is_some_and(|version| version.contains(LINKER))
    {
        run(&mut cargo(&format!("install bpf-linker --version {LINKER} --locked --debug")))?;
    }
    Ok(())
}
