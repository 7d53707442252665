description: Mark late and frames wait, mark hard and the link idles. Find the curve that does neither.
lesson:
  title: Tuning DCQCN
  text: |
    A DCQCN sender cuts its rate when CNPs come, and creeps back up when they stop. So the ECN lines decide how long the queue gets. Watch the queue and the flow rates together.

    Here the link is full and nobody is paused, but frames can wait over a millisecond. Marking earlier shortens the queue. But these cables are 5 km long, so news of a mark comes late. The senders cut too far, the queue empties and the link idles.

    Shape the marking to get both a short wait and a full link. The **probability** is the chance of a mark at ECN max.
  goal:
    99 frames in 100 wait under 100 microseconds: switches.s1.ports.h3.classes.roce.delay_p99_ns < 100us
    The link to h3 is at least 99% full: links[from=s1, to=h3].utilisation >= 99%
  controls:
    - { key: switch.classes.roce.ecn.min, values: [5KB, 20KB, 50KB, 100KB, 200KB, 400KB, 800KB] }
    - { key: switch.classes.roce.ecn.max, values: [5KB, 20KB, 50KB, 100KB, 200KB, 400KB, 800KB, 1600KB] }
    - { key: switch.classes.roce.ecn.probability, values: [1%, 2%, 5%, 10%, 20%, 50%, 100%] }
  hints:
    - At 10 Gb/s, each 100KB of queue is 80 microseconds of waiting. Which line sets the queue's level?
    - A steep curve marks many frames at once, and the senders cut again and again before the queue responds.
    - Start early and rise gently. Try the lowest ECN min, a middling ECN max and about 20%. With too few marks the queue reaches ECN max, where all are marked.
  solution:
    set:
      switch.classes.roce.ecn.min: 5KB
      switch.classes.roce.ecn.max: 400KB
      switch.classes.roce.ecn.probability: 20%
    why: >-
      Some queue is the price of a full link, since it feeds the link while the senders recover from a cut.
      Early, gentle marking makes the cuts small, so a short queue is enough.
      The best curve changes with the round trip, the speed and the number of senders, so real networks settle for a compromise.
  speed: 10ms
topology: { star: { hosts: 3 } }
link: { speed: 10G, cable: 5km }          # a round trip of 100us, which makes overreaction plain
switch:
  classes:
    roce: { ecn: { min: 800KB, max: 1600KB, probability: 50% } }
host: { congestion_control: dcqcn, dcqcn: { preset: firmware } }   # as NVIDIA's cards are set
traffic:
  incast: { from: h1..h2, to: h3 }
duration: 150ms
measure_from: 30ms
