//! What another process needs to enter a lab that runs in real time.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

/// A lab's namespaces, as descriptors in its process that others open through `/proc`.
#[derive(Debug, Deserialize, Serialize)]
pub struct Namespaces {
    pub(crate) process: u32,
    pub(crate) process_space: i32,
    pub(crate) hosts_file: PathBuf,
    pub hosts: Vec<HostNamespace>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct HostNamespace {
    pub name: String,
    pub addresses: Vec<String>,
    #[serde(default)]
    pub mac: String,
    /// That of its switch's router.
    #[serde(default)]
    pub gateway_mac: String,
    #[serde(default)]
    pub is_raw: bool,
    pub(crate) descriptor: i32,
}

/// As a shell reports it: 128 and the signal for a program that one ended.
pub fn exit_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
