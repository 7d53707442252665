# Ultra Ethernet's style: no PFC, short queues, each frame on its own path, and trims for drops.
# The hosts must take frames out of order: in a lab, `retransmit: selective`.
profile: roce
classes:
  roce:
    lossless: false
    multipath: spray          # or spray_by_load
    limit: { alpha: 1 }
    egress_limit: { static: 100KB }
    ecn: { min: 20KB, max: 80KB, probability: 100% }
    discard: trim             # with `drop`, this is the lossy, multipath style of SRD and Falcon
  trimmed:                    # it passes the queue, but in a wide incast takes only a sixth of the line
    priority: 5
    match: { dscp: [45] }
    weight: 10
trimming: { size: 128B, dscp: 45 }
