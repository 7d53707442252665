description: A 32:1 incast waits in its own leaf's VoQ, so the spines stay empty and a bystander is unharmed.
fabric: scheduled
topology: { leaf_spine: { leaves: 2, spines: 4, hosts_per_leaf: 33 } }
link: { speed: 100G, cable: 5m }
traffic:
  incast: { from: h1..h32, to: h34, size: 500KB }
  bystander: { from: h33, to: h35, size: 10MB }
expect:
  - totals.unfinished_flows == 0
  - totals.drops == 0
  - totals.naks == 0                    # a host NAKs any frame that is out of order
  - switches[spine1|spine2|spine3|spine4].ports.classes.depth_peak_bytes <= 5KB
  - flows.bystander.utilisation >= 95%
