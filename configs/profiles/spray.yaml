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
trimming: { size: 128B, dscp: 48 }   # what is left goes in the strict class, ahead of the queue
