//! A sweep as a job array on Slurm, whose one node is this machine.

use std::fs;

use crate::support::{Place, wait_until};

crate::tests![a_job_array_gives_the_table_of_one_machine["which slurmctld slurmd sbatch"]];

const SWEEP: &str = "lab sweep incast-untuned --vary link.speed=10G,25G --seeds 5";

fn a_job_array_gives_the_table_of_one_machine() {
    let (place, folder) = (Place::new(), tempfile::tempdir().unwrap());
    let (path, host) = (folder.path().display(), place.sh("hostname -s"));
    let settings = format!(
        "ClusterName=weir\nSlurmctldHost={}(127.0.0.1)\nSlurmUser=root
AuthType=auth/none\nCredType=cred/none\nCommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={path}\nSlurmdSpoolDir={path}/node
SlurmctldPidFile={path}/controller.pid\nSlurmdPidFile={path}/node.pid
ProctrackType=proctrack/pgid\nMpiDefault=none\nMailProg=/bin/true
NodeName=node NodeAddr=127.0.0.1\nPartitionName=all Nodes=node Default=YES\n",
        host.trim()
    );
    fs::write(folder.path().join("slurm.conf"), settings).unwrap();
    let job = format!(
        "#!/bin/sh\n$WEIR {SWEEP} --shard $SLURM_ARRAY_TASK_ID/4 > $SLURM_ARRAY_TASK_ID.json"
    );
    fs::write(folder.path().join("job.sh"), job).unwrap();
    // Slurm's resolver gives no IPv4 address to a machine that has only 127.0.0.1.
    place.sh("ip link set lo up; ip address add 127.0.0.2/8 dev lo");

    let slurm = format!("env -C {path} SLURM_CONF={path}/slurm.conf");
    let _controller = place.start(&format!("{slurm} slurmctld -D"), "Running as primary");
    let _node = place.start(&format!("{slurm} slurmd -D -N node"), "slurmd started");
    wait_until("the node is idle", || place.sh(&format!("{slurm} sinfo -ho %t")).trim() == "idle");
    place.sh(&format!("{slurm} timeout 300 sbatch --wait --array=1-4 job.sh"));
    let merged = place.sh(&format!("$WEIR lab merge {path}/?.json"));
    assert!(merged.contains('±'), "{merged}");
    assert_eq!(merged, place.sh(&format!("$WEIR {SWEEP}")));
}
