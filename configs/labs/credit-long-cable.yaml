description: With less credit than a round trip holds, the rate is the buffer over the round trip.
# 10km there and back takes 100us, and 500KB in 100us is 40G.
fabric: credit
topology: { star: { hosts: 2 } }
link: { speed: 100G, cable: 10km }
switch: { classes: { roce: { credit: 500KB } } }
traffic:
  bulk: { from: h1, to: h2 }
duration: 5ms
measure_from: 1ms
expect:
  - flows.utilisation within 5% of 40%
  - totals.drops == 0
