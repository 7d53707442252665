description: Eight flows hash onto eight spines, and those that collide share a link while others idle.
# Over many seeds, 1 - (7/8)^8 = 65.6% of the spines are in use:
#   weir lab compare ecmp-collisions --fabric roce --seeds 200
topology: { leaf_spine: { leaves: 2, spines: 8, hosts_per_leaf: 8 } }
link: { speed: 100G, cable: 5m }
traffic:
  pairs: { from: h1..h8, to: h9..h16 }
duration: 400us
measure_from: 100us
expect:
  - totals.drops == 0
  - totals.utilisation >= 95%
