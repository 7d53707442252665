//! Ties `weir.bpf.o` to its source. `cargo xtask ebpf` records this, and the build checks it.

use std::path::{Path, PathBuf};

/// The files that the XDP object is built from.
pub(crate) fn sources(ebpf: &Path) -> Vec<PathBuf> {
    let classifier = ["lib", "maps", "flow", "cut_through", "word"]
        .map(|module| ebpf.join(format!("classifier/src/{module}.rs")));
    let program = ["program/src/main.rs", "program/Cargo.toml"].map(|file| ebpf.join(file));
    [&classifier[..], &program].concat()
}

/// A hash of their contents (FNV-1a). File times say nothing after a checkout.
pub(crate) fn fingerprint(ebpf: &Path) -> std::io::Result<String> {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for file in sources(ebpf) {
        for byte in std::fs::read(file)?.into_iter().filter(|&byte| byte != b'\r') {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }
    Ok(format!("{hash:016x}"))
}
