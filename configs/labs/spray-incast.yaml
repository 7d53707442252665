description: In a 32:1 incast the switches trim what does not fit, and senders resend it with no timeout.
fabric: spray
topology: { leaf_spine: { leaves: 2, spines: 4, hosts_per_leaf: 33 } }
link: { speed: 100G, cable: 5m }
traffic:
  incast: { from: h1..h32, to: h34, size: 500KB }
  bystander: { from: h33, to: h35, size: 10MB }
expect:
  - totals.unfinished_flows == 0
  - totals.trims > 0
  - totals.trims == totals.drops
  - totals.timeouts == 0
  - totals.pause_frames == 0
