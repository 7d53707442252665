# The switch of "Congestion Control for Large-Scale RDMA Deployments" (Zhu et al., SIGCOMM 2015).
# Its marking suits 40G links and the hosts' `dcqcn` with the `paper` preset.
profile: roce
queueing: output_fifo
buffer:
  shared: 6.27MB              # the paper's 12MB, less 22.4KB of headroom for 8 priorities on 32 ports
classes:
  roce:
    limit: { alpha: 1 }       # the paper's beta of 8, over its 8 priorities
    resume_offset: 3KB        # two frames
    ecn: { min: 5KB, max: 200KB, probability: 1% }   # every frame is marked above `max`
