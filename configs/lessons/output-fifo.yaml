description: A short message waits behind an incast's whole queue, unless inputs take turns.
lesson:
  title: One queue for each output
  text: |
    Three hosts flood h5, and PFC holds their queue at nearly a megabyte. Meanwhile h4 keeps sending h5 a **probe** of one packet. Look at the queueing delay: each probe waits for everything that came before it.

    This switch has one first-in, first-out queue for each output, as most switch chips and the ns-3 and htsim simulators have. Weir's own default gives each input a queue, and serves those in turn.

    Make the probes fast, and keep the link full. There are two ways: try both.
  goal:
    A probe's round trip is under 100 microseconds: flows.probe.round_trip_ns < 100us
    The link to h5 is at least 99% full: links[from=s1, to=h5].utilisation >= 99%
  controls:
    - { key: switch.queueing, values: { One FIFO: output_fifo, In turn: voq } }
    - { key: switch.classes.roce.limit.static, values: [20KB, 50KB, 100KB, 200KB, 300KB] }
  hints:
    - At 10 Gb/s, each 100KB ahead of a probe is 80 microseconds of waiting.
    - With one FIFO, only a shorter queue helps. When inputs take turns, a probe waits for a few frames, however long their queues are.
  solution:
    set: { switch.queueing: voq }
    why: >-
      With one FIFO, a short flow's delay is the queue's depth, so congestion control has to keep that short.
      When inputs take turns, a flow that has an input to itself hardly notices the queue.
      To predict what a switch with one FIFO will do, tune it under `queueing: output_fifo`.
  speed: 1ms
topology: { star: { hosts: 5 } }
link: { speed: 10G, cable: 5m }
switch:
  profile: pfc-only
  queueing: output_fifo
  classes:
    roce: { limit: { static: 300KB } }
host: { ack_every: 1 }
traffic:
  flood: { from: h1..h3, to: h5 }
  probe: { from: h4, to: h5, message: 1KB, rate: 10M }
duration: 12ms
measure_from: 2ms
