description: Headroom that would do for a short cable loses frames on a long one, despite PFC.
# At 100G, 250KB are on their way in the 20us that an XOFF and its effect take over 2km.
topology: { star: { hosts: 3 } }
link: { speed: 100G, cable: 2km }
switch:
  classes:
    roce: { limit: { static: 100KB }, headroom: 40KB }
traffic:
  incast: { from: [h1, h2], to: h3, size: 5MB }
expect:
  - totals.pause_frames > 0
  - totals.drops_by_reason.headroom_full > 0
  - totals.drops == totals.drops_by_reason.headroom_full
  - totals.drops == totals.missing_frames
