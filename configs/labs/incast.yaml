description: Eight senders overrun one receiver, and PFC alone keeps every frame.
# Each ingress port fills to its limit and pauses its sender. To see what PFC prevents:
#   weir lab run incast --set switch.classes.roce.lossless=false
topology: { star: { hosts: 9 } }
link: { speed: 100G, cable: 5m }
switch: { profile: roce }
host: { congestion_control: none }
traffic:
  incast: { from: h1..h8, to: h9, size: 10MB }
expect:
  - totals.drops == 0
  - totals.missing_frames == 0
  - totals.pause_frames > 0
  - totals.unfinished_flows == 0
  - links[from=s1, to=h9].utilisation >= 95%
  - flows.utilisation within 5% of 1/8
