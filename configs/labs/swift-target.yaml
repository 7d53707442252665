description: Swift holds the round trip of a hundred flows at its target, and keeps the link full.
# As in figure 17 of its paper, which gives no value for the increase. Each window is under one
# packet here, so the default of a whole packet overshoots the target. Try other targets:
#   weir lab sweep swift-target --vary host.swift.base_target=15us,25us,50us,70us \
#     --metric 'mean(flows.round_trip_ns)' --set expect=[]
topology: { star: { hosts: 11 } }
link: { speed: 50G, cable: 1us }
switch: { profile: lossy, queueing: output_fifo }
host:
  path_mtu: 4096
  congestion_control: swift
  swift: { base_target: 25us, per_hop: 0s, flow_scaling: 0s, additive_increase: 0.1 }
traffic:
  incast: { from: h1..h10, to: h11, qps: 10 }
duration: 20ms
measure_from: 5ms
expect:
  - totals.drops == 0
  - mean(flows.round_trip_ns) within 10% of 25us
  - links[from=s1, to=h11].utilisation >= 95%
