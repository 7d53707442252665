description: One detour closes a circle of pauses, and a short stall stops the network for good.
lesson:
  title: Deadlock
  text: |
    Four flows run clockwise round a ring of switches. One is on a detour: s1 reaches its neighbour s4 the long way round. All is well until, a few seconds in, h4 pauses its link for one millisecond.

    Watch the stripes spread backwards round the ring until they meet. Now each switch waits for the next to make room. h4 recovers, but nothing moves again. This is a **PFC deadlock**.

    The watchdog can break the circle by dropping frames. Can you keep it from forming? New routes do not move frames that are already stuck, so press **Restart** after each change.
  goal:
    Every flow has its 30% of a link again: min(flows.utilisation) >= 29%
    No frame is dropped: totals.drops == 0
  controls:
    - { key: switch.classes.roce.limit.static, values: [20KB, 30KB, 40KB, 50KB, 75KB, 100KB] }
    - key: switch.watchdog
      values: { off: off, on: { detect: 2ms, restore: 1ms, action: drop } }
    - key: routes.s1.s4
      label: From s1, reach s4
      help: The way that h1's frames take to h4.
      values: { the long way round: [s2], directly: [s4] }
  hints:
    - Find the four full tanks on the ring. Which link is each one waiting for?
    - A circle needs a flow that passes through each switch from one ring link to the next. Which one does so at s2?
    - Send h1's frames directly to s4, and restart.
  solution:
    set: { routes.s1.s4: [s4] }
    why: >-
      A deadlock needs a circle of buffers that each wait for the next, and routes with no such circle cannot have one.
      More buffer only means that it takes a longer stall, and the watchdog cures it by losing frames.
      Data centres route up their tiers and then down to avoid circles, but a failure can make a detour, so they keep the watchdog too.
  speed: 1ms
topology:
  switches: [s1, s2, s3, s4]
  hosts: [h1, h2, h3, h4]
  links: [[h1, s1], [h2, s2], [h3, s3], [h4, s4], [s1, s2], [s2, s3], [s3, s4], [s4, s1]]
link: { speed: 10G, cable: 5m }
routes:                       # opposite corners have two shortest paths, so these pick one
  s1: { s4: [s2], s3: [s4] }  # s4 is the detour; s3 keeps h1's ACKs from closing the circle
  s2: { s4: [s3] }
  s3: { s1: [s4] }
  s4: { s2: [s1] }
switch:
  profile: pfc-only
  watchdog: off
  classes:
    roce: { limit: { static: 50KB } }     # small, so that one millisecond fills the ring
host: { timeout: 4ms }        # short, so that senders soon recover from the watchdog's drops
traffic:                      # no link is over 90% full
  detour: { from: h1, to: h4, rate: 3G }
  second: { from: h2, to: h4, rate: 3G }
  third: { from: h3, to: h1, rate: 3G }
  fourth: { from: h4, to: h2, rate: 3G }
events:
  - { at: 2.5ms, for: 1ms, pause_storm: { host: h4 } }
duration: 25ms
measure_from: 15ms
