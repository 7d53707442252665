description: DCQCN slows an incast's senders before PFC has to.
# Try 2 to 16 senders, and compare the pauses with those of PFC alone:
#   weir lab run incast-dcqcn --set traffic.incast.from=h1..h16
#   weir lab run incast-dcqcn --set host.congestion_control=none
topology: { star: { hosts: 17 } }
link: { speed: 40G, cable: 5m }
switch: { profile: dcqcn-paper }
host: { congestion_control: dcqcn }
traffic:
  incast: { from: h1..h8, to: h17 }
duration: 130ms
measure_from: 30ms
expect:
  - totals.drops == 0
  - totals.missing_frames == 0
  - totals.cnps > 0
  - totals.pause_frames < 500
  - links[from=s1, to=h17].utilisation >= 95%
