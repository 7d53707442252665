description: DCQCN slows only the incast's senders, so the pauses end and the victim recovers.
topology:
  switches: [s1, s2]
  hosts: [h1, h2, h3, h4, h5, h6, h7, h8]
  links: [[h1, s1], [h2, s1], [s1, s2], [h3, s2], [h4, s2], [h5, s2], [h6, s2], [s2, h7], [s2, h8]]
link: { speed: 40G, cable: 5m }
switch: { profile: dcqcn-paper }
host: { congestion_control: dcqcn }
traffic:
  incast: { from: h2..h6, to: h7 }
  victim: { from: h1, to: h8, rate: 20G }
duration: 130ms
measure_from: 30ms
expect:
  - totals.drops == 0
  - flows.victim.utilisation within 5% of 1/2
