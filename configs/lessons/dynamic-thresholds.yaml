description: Ports share one buffer, and alpha decides how much of it the congested ones may take.
lesson:
  title: Dynamic thresholds
  text: |
    All ports share one buffer, here 1MB. So XOFF is seldom fixed. With a **dynamic threshold**, a port may hold **alpha** times the buffer that is still free. As the buffer fills, every XOFF line comes down.

    Four senders overrun h5, which is called an **incast**. They take most of the buffer. h6 and h7 are modest: each keeps only a small queue for h8. h6 shares the incast's alpha. h7 is in another **class** of traffic, whose alpha is fixed at 1.

    Change the number of senders and watch the XOFF lines move. Then find an alpha at which neither modest host is paused.
  goal:
    h6 is never paused: hosts.h6.xoff_received == 0
    h7 is never paused: hosts.h7.xoff_received == 0
    All four incast senders are running: count(flows.incast.goodput_bps) == 4
  controls:
    - { key: switch.classes.roce.limit.alpha, values: [1/64, 1/32, 1/16, 1/8, 1/4, 1/2, 1, 2, 4, 8] }
    - { key: traffic.incast.from, values: { 1: h1, 2: h1..h2, 3: h1..h3, 4: h1..h4 } }
  hints:
    - h7 may hold only as much as is free. How much does the incast leave?
    - A smaller alpha leaves more free, but it lowers h6's XOFF line too.
    - h6 needs about 70KB and h7 about 120KB. Try an alpha near 1/2.
  solution:
    set: { switch.classes.roce.limit.alpha: 1/2 }
    why: >-
      With n ports congested, each gets alpha / (1 + n × alpha) of the buffer, so some is always left free.
      A large alpha lets one incast squeeze the other classes, and a small one pauses harmless senders while most of the buffer stands empty.
      No value suits all traffic, and a new switch with a different default can fill a quiet network with pauses.
  speed: 500us
topology: { star: { hosts: 8 } }
link: { speed: 10G, cable: 5m }
links:
  - { between: [s1, h8], speed: 5G }
switch:
  profile: pfc-only
  buffer: { shared: 1MB }     # small, so that four ports can fill it
  classes:
    roce: { limit: { alpha: 8 }, resume_offset: 10KB }
    storage: { priority: 4, match: { dscp: [34] }, lossless: true, reserved: 4KB, limit: { alpha: 1 } }
hosts:                        # a window caps unacknowledged data, so these queues cannot grow
  h6: { window: 60KB }
  h7: { window: 100KB }
traffic:
  incast: { from: h1..h4, to: h5 }
  modest: { from: h6, to: h8 }
  storage: { from: h7, to: h8, class: storage }
duration: 20ms
measure_from: 5ms
