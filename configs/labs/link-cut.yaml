description: A fabric link dies in mid-job with its carrier up, and missed keepalives move its traffic.
# Keepalives go every 25ms. For the other fabrics: weir lab compare link-cut
topology: { leaf_spine: { leaves: 2, spines: 4, hosts_per_leaf: 2 } }
link: { speed: 10G, cable: 5m }
host: { timeout: 2ms }
traffic:
  train: { collective: all_reduce, from: [h1, h3, h2, h4], size: 2MB, qps: 4, iterations: 4, compute: 20ms }
events:
  - { at: 21ms, link_cut: [leaf2, spine1] }
expect:
  - totals.drops_by_reason.link_cut > 0
  - totals.last_cut_loss_ns <= 96ms     # three intervals after the cut
  - switches.leaf2.ports.spine1.keepalive_failures == 1
  - jobs.train.finished == true
  - totals.corrupt_frames == 0
