description: A flow to an idle receiver collapses, because it shares a link that an incast has paused.
#   h1 h2 - s1 - s2 - h7      h2 to h6 overrun h7, so s2 pauses the link from s1. That stops h1
#         h3..h6    \ h8      too, which offers half a link to h8, and it gets what h2 gets.
topology:
  switches: [s1, s2]
  hosts: [h1, h2, h3, h4, h5, h6, h7, h8]
  links: [[h1, s1], [h2, s1], [s1, s2], [h3, s2], [h4, s2], [h5, s2], [h6, s2], [s2, h7], [s2, h8]]
link: { speed: 40G, cable: 5m }
switch: { profile: dcqcn-paper }
host: { congestion_control: none }
traffic:
  incast: { from: h2..h6, to: h7 }
  victim: { from: h1, to: h8, rate: 20G }
duration: 130ms
measure_from: 30ms
expect:
  - totals.drops == 0
  - flows.victim.utilisation < 25%
  - flows.victim.goodput_bps within 10% of flows[from=h2].goodput_bps
