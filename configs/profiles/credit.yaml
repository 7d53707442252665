# InfiniBand's style: link credits in place of PFC, and adaptive routing.
# Every peer must give credit too: a Weir switch, a lab's host, or a host behind `weir nic`.
profile: roce
buffer:
  shared: 2MB                 # for the lossy classes alone
  cell: 64B                   # as large as a credit's block
classes:
  roce:
    credit: auto              # a round trip's worth on each port, and no headroom
    multipath: least_loaded   # each flow takes the least loaded link, and keeps to it
    ecn: off
