//! What another process needs to enter a lab that runs in real time.

use std::net::IpAddr;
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
    #[serde(rename = "hosts")]
    pub(crate) networks: Vec<NodeNamespace>,
    #[serde(default)]
    pub descriptions: Vec<HostDescription>,
}

/// Where a host's or a switch's programs run.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct NodeNamespace {
    pub(crate) name: String,
    pub(crate) descriptor: i32,
}

/// What `weir lab up` says of a host.
#[derive(Debug, Deserialize, Serialize)]
pub struct HostDescription {
    pub name: String,
    pub addresses: Vec<IpAddr>,
    pub mac: String,
    /// That of its switch's router.
    pub gateway_mac: String,
    pub raw: bool,
}

/// As a shell reports it: 128 and the signal for a program that one ended.
pub fn exit_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
