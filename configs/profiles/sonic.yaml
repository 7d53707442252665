# SONiC's usual QoS: the AZURE maps, with PFC on priorities 3 and 4.
# DSCP 26, which NVIDIA's NICs use for RoCE, is lossy here.
# Buffer sizes differ by platform: `weir import sonic` takes them from a switch's own file.
profile: none
queueing: output_fifo
buffer:
  shared: 12MB
  cell: 256B
x-lossy: &lossy
  limit: { alpha: 8 }         # dynamic_th 3; alpha is 2 to that power
  egress_limit: { alpha: 8 }
  weight: 14
x-lossless: &lossless
  lossless: true
  reserved: 1248B             # as on Trident 2 and Tomahawk
  limit: { alpha: 1 }         # dynamic_th 0
  headroom: auto              # SONiC's `xoff`, which it looks up by speed and cable
  ecn: { min: 1MiB, max: 2MiB, probability: 5% }   # AZURE_LOSSLESS
  weight: 15
classes:
  priority0: { <<: *lossy, priority: 0, match: { dscp: [8] } }
  default: { <<: *lossy, priority: 1 }
  priority2: { <<: *lossy, priority: 2, match: { dscp: [5] } }
  roce: { <<: *lossless, priority: 3, match: { dscp: [3] } }
  priority4: { <<: *lossless, priority: 4, match: { dscp: [4] } }
  priority5: { <<: *lossy, priority: 5, match: { dscp: [46] } }
  priority6: { <<: *lossy, priority: 6, match: { dscp: [48] } }   # CNPs land here, and are not strict
watchdog: { detect: 200ms, restore: 200ms, action: drop }         # SONiC's times for up to 32 ports
