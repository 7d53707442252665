description: The flows of ecmp-collisions, as cells of 512B on fabric links that are 1.25 times as fast.
fabric: scheduled
topology: { leaf_spine: { leaves: 2, spines: 8, hosts_per_leaf: 8 } }
link: { speed: 100G, cable: 5m }
traffic:
  pairs: { from: h1..h8, to: h9..h16 }
duration: 400us
measure_from: 100us
expect:
  - flows.utilisation >= 90%
  - totals.drops == 0
  - totals.naks == 0
