description: One of two parallel links fails and returns, and ECMP moves its flows to the other.
# What was on the link or queued for it is lost, and go-back-N sends it again.
topology:
  switches: [s1, s2]
  hosts: [h1, h2, h3, h4]
  links: [[h1, s1], [h2, s1], [s1, s2], [s1, s2], [s2, h3], [s2, h4]]
link: { speed: 100G, cable: 200m }
traffic:
  pairs: { from: [h1, h2], to: [h3, h4], size: 20MB, qps: 8 }
events:
  - { at: 500us, for: 1ms, link_down: [s1, "s2#2"] }
expect:
  - totals.drops > 0
  - totals.drops == totals.drops_by_reason.link_down
  - totals.unfinished_flows == 0
  - totals.corrupt_frames == 0
