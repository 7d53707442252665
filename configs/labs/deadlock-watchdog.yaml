description: The watchdog breaks that deadlock, at the price of the frames that it drops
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
  watchdog: { detect: 200us, restore: 200us, action: drop }
host: { timeout: 1ms }
traffic:
  ring: { pattern: pairs, from: [h1, h2, h3, h4], to: [h4, h1, h2, h3], size: 1MB }
duration: 100ms
expect:
  - totals.unfinished_flows == 0
  - totals.storms_detected > 0
  - totals.drops == totals.drops_by_reason.watchdog
