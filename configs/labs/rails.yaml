description: With each NIC of a server on its own rail, a ring for each rail never crosses a spine.
# To send the rings across the spines: --set traffic.train.shuffle=true
topology: { rail: { servers: 4, rails: 4, spines: 4 } }
link: { speed: 100G, cable: 30m }
host: { path_mtu: 4096 }
traffic:
  train: { collective: all_reduce, size: 8MB, stride: 4, iterations: 2, compute: 500us }
expect:
  - jobs.train.bus_bandwidth_bps >= 90G
  - totals.drops == 0
