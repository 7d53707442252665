description: Routes that go one way round a ring make every switch wait for the next, for good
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
host: { timeout: 1ms }
traffic:
  ring: { pattern: pairs, from: [h1, h2, h3, h4], to: [h4, h1, h2, h3], size: 1MB }
duration: 100ms
measure_from: 5ms
expect:
  - totals.goodput_bps == 0
  - totals.unfinished_flows == 4
  - totals.drops == 0         # nothing is lost, and nothing moves
