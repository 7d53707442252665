description: Pauses spread to another switch and slow a flow that goes nowhere near the congestion.
lesson:
  title: The victim flow
  text: |
    h2 to h5 overrun h6. h1 offers 5 Gb/s to h7, and every link on its way has room for that. Yet it gets half. It is a **victim flow**.

    Follow the stripes backwards from s2. To slow h2, s2 pauses the link from s1. That stops h1's frames too. They pile up in s1, which then pauses h1.

    A pause frame cannot name a flow. It names one or more of eight **priorities**, and each priority has its own queues. A sender picks one by marking its frames. Free the victim without losing a frame.
  goal:
    The victim gets its 50% of a link: flows.victim.utilisation >= 48%
    The link to h6 stays full: links[from=s2, to=h6].utilisation >= 95%
    No frame is dropped: totals.drops == 0
  controls:
    - { key: switch.classes.roce.limit.static, values: [75KB, 100KB, 150KB, 200KB, 300KB, 500KB] }
    - switch.classes.roce.lossless
    - key: traffic.victim.class
      label: The victim's priority
      help: The incast uses priority 3. Priority 4 is lossless too.
      values: { priority 3: roce, priority 4: spare }
  hints:
    - Compare the victim's rate with h2's. What do the two flows share?
    - A higher XOFF only delays the pause, and without PFC the flows lose frames.
    - Keep PFC on, and move the victim to a priority that s2 is not pausing.
  solution:
    set: { traffic.victim.class: spare }
    why: >-
      A pause stops a whole priority on a link, so congestion spreads backwards to flows that did not cause it.
      Another priority escapes, but there are only eight, and each lossless one needs its own headroom.
      That can separate kinds of traffic, never thousands of flows: for those, the guilty senders must slow down.
  speed: 500us
#   h1 h2 - s1 - s2 - h6
#        h3 h4 h5  \ h7
topology:
  switches: [s1, s2]
  hosts: [h1, h2, h3, h4, h5, h6, h7]
  links: [[h1, s1], [h2, s1], [s1, s2], [h3, s2], [h4, s2], [h5, s2], [s2, h6], [s2, h7]]
link: { speed: 10G, cable: 5m }
switch:
  profile: pfc-only
  classes:
    # The wide resume_offset makes each pause long enough to see.
    roce: { limit: { static: 100KB }, resume_offset: 60KB }
    spare: { priority: 4, match: { dscp: [34] }, lossless: true, reserved: 4KB, limit: { static: 100KB } }
traffic:
  incast: { from: h2..h5, to: h6 }
  victim: { from: h1, to: h7, rate: 5G, class: roce }
duration: 20ms
measure_from: 5ms
