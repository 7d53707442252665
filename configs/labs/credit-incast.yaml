description: Eight senders overrun one receiver, and link credits keep every frame with no headroom.
# A host sends only what its switch port has said it has room for, so nothing is left to catch.
fabric: credit
topology: { star: { hosts: 9 } }
link: { speed: 100G, cable: 100m }
traffic:
  incast: { from: h1..h8, to: h9, size: 2MB }
expect:
  - totals.drops == 0
  - totals.missing_frames == 0
  - totals.pause_frames == 0
  - totals.unfinished_flows == 0
  - switches.s1.ports.classes.roce.headroom_bytes == 0
  - totals.buffer_peak_bytes == 0       # of the shared buffer: all stays in the room that was offered
  - links[from=s1, to=h9].utilisation >= 95%
