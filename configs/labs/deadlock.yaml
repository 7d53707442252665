description: Routes that go one way round a ring turn a short pause into a deadlock
topology:
  switches: [s1, s2, s3, s4]
  hosts: [h1, h2, h3, h4]
  links: [[h1, s1], [h2, s2], [h3, s3], [h4, s4], [s1, s2], [s2, s3], [s3, s4], [s4, s1]]
link: { speed: 10G }
routes:                       # always clockwise, even where the other way is shorter
  s1: { s3: [s2], s4: [s2] }
  s2: { s4: [s3], s1: [s3] }
  s3: { s1: [s4], s2: [s4] }
  s4: { s2: [s1], s3: [s1] }
switch:
  classes: { roce: { limit: { static: 50KB } } }
traffic:                      # three flows share each link of the ring, and fill 90% of it
  ring: { pattern: pairs, from: [h1, h2, h3, h4], to: [h4, h1, h2, h3], rate: 3G }
events:
  - { at: 1ms, for: 500us, pause_storm: { host: h4 } }
duration: 30ms
measure_from: 20ms
expect:
  - totals.goodput_bps == 0   # every switch waits for the next, long after the cause has gone
  - totals.drops == 0
