description: RoCE and a UDP flood share a link by their weights, and only the flood loses frames.
topology: { star: { hosts: 3 } }
link: { speed: 25G, cable: 5m }
switch:
  classes:
    roce: { weight: 70 }
    default: { weight: 30, egress_limit: { static: 500KB } }
traffic:
  roce: { from: h1, to: h3 }
  flood: { from: h2, to: h3, op: udp, frame: 1500B }
duration: 10ms
measure_from: 2ms
expect:
  - flows.roce.utilisation within 2% of 70%
  - flows.flood.utilisation within 2% of 30%
  - flows.roce.retransmitted_frames == 0
  - totals.drops > 0
  - totals.drops == totals.drops_by_reason.egress_limit
  - hosts.h2.xoff_received == 0
