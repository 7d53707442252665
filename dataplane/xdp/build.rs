//! Refuses to build with an XDP object that is older than its source.

#[path = "../../ebpf/fingerprint.rs"]
mod fingerprint;

use std::path::Path;

fn main() -> std::io::Result<()> {
    let ebpf = Path::new("../../ebpf");
    let recorded = ebpf.join("weir.bpf.sum");
    for file in fingerprint::sources(ebpf).iter().chain([&recorded]) {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    if std::fs::read_to_string(recorded)?.trim() != fingerprint::fingerprint(ebpf)? {
        println!("cargo::error=ebpf/weir.bpf.o is older than its source; run `cargo xtask ebpf`");
    }
    Ok(())
}
