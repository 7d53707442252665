description: Headroom sized from the speed and the cable loses nothing, even when the way out is shut.
# h3 pauses its port at first, so all that is on its way after each XOFF must fit. Try any speed and
# cable, and the smallest frames, which waste most of each cell:
#   weir lab run headroom-auto --set link.speed=800G --set link.cable=10km --set host.path_mtu=64
topology: { star: { hosts: 3 } }
link: { speed: 100G, cable: 2km }
switch:
  classes:
    roce: { limit: { static: 100KB }, headroom: auto }
traffic:
  incast: { from: [h1, h2], to: h3, size: 12MB }
events:
  - { at: 0ms, for: 2ms, pause_storm: { host: h3 } }
expect:
  - switches.s1.ports[h1|h2].classes.roce.headroom_peak_bytes > 0
  - totals.drops == 0
  - totals.missing_frames == 0
  - totals.unfinished_flows == 0
