description: Ultra Ethernet's NSCC ends a 15:1 incast in little more than the time that its bytes take.
# The limit is the one that the Ultra Ethernet Consortium's simulator is validated against.
fabric: spray
topology: { fat_tree: { k: 4 } }
link: { speed: 100G, cable: 1us, overhead: 64B }
switch:
  queueing: output_fifo
  classes:
    roce:                     # a round trip's bytes of queue, marked from a fifth to four fifths
      egress_limit: { static: 175KB }
      ecn: { min: 35KB, max: 140KB, probability: 100% }
host:
  path_mtu: 4086
  congestion_control: nscc
  nscc: { base_round_trip: 14us }
traffic:
  incast: { from: h2..h16, to: h1, size: 2MB }
expect:
  - totals.unfinished_flows == 0
  - max(flows.completion_ns) <= 2550us
  - totals.timeouts == 0
