description: PFC is fair to ports and not to flows, so the sender nearest the receiver gets half.
#   h1 h2 h3 - s1 - s2 - h5       s2 shares its link to h5 between two ports,
#                   h4            and three flows come by one of them.
topology:
  switches: [s1, s2]
  hosts: [h1, h2, h3, h4, h5]
  links: [[h1, s1], [h2, s1], [h3, s1], [s1, s2], [h4, s2], [s2, h5]]
link: { speed: 40G, cable: 5m }
switch: { profile: dcqcn-paper }
host: { congestion_control: none }
traffic:
  far: { from: [h1, h2, h3], to: h5 }
  near: { from: h4, to: h5 }
duration: 130ms
measure_from: 30ms
expect:
  - totals.drops == 0
  - flows.near.utilisation within 5% of 1/2
  - flows.far.utilisation within 5% of 1/6
