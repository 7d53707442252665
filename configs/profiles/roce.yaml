# RoCEv2 with PFC and ECN, marked as NVIDIA's switches and NICs expect.
buffer:
  shared: 12MB                # reserved space and headroom come on top
  cell: 256B
classes:
  roce:
    priority: 3
    match: { dscp: [26], pcp: [3] }
    lossless: true
    reserved: 4KB
    limit: { alpha: 1/8 }     # XOFF at reserved + an eighth of the free shared buffer
    resume_offset: 3KB        # XON this far below
    headroom: auto            # from the port's speed, cable and reaction
    ecn: { min: 150KB, max: 1500KB, probability: 100% }
    weight: 50
  cnp:                        # congestion notices must not wait behind the congestion
    priority: 6
    match: { dscp: [48] }
    strict: true
  default:
    priority: 0
    weight: 50
    limit: { alpha: 1 }
watchdog: off                 # it ends pause storms and deadlocks by dropping lossless frames
