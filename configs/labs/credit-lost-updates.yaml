description: Every link loses 1% of its credit updates, and the next update makes up for each.
fabric: credit
topology: { star: { hosts: 9 } }
link: { speed: 100G, cable: 100m, loss: { rate: 1%, frames: control } }
traffic:
  incast: { from: h1..h8, to: h9, size: 4MB }
expect:
  - totals.lost_link_messages > 100
  - totals.drops == 0
  - totals.unfinished_flows == 0
  - links[from=s1, to=h9].utilisation >= 95%
