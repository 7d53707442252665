description: DCQCN acts on each flow, and so gives the parking lot's four senders a quarter each.
topology:
  switches: [s1, s2]
  hosts: [h1, h2, h3, h4, h5]
  links: [[h1, s1], [h2, s1], [h3, s1], [s1, s2], [h4, s2], [s2, h5]]
link: { speed: 40G, cable: 5m }
switch: { profile: dcqcn-paper }
host: { congestion_control: dcqcn }
traffic:
  far: { from: [h1, h2, h3], to: h5 }
  near: { from: h4, to: h5 }
duration: 130ms
measure_from: 30ms
expect:
  - totals.drops == 0
  - flows.utilisation within 15% of 1/4
