description: RoCE and ordinary traffic share one link, and the scheduler decides who gets how much.
lesson:
  title: Sharing a link
  text: |
    RoCE seldom has a network to itself. Here h1 sends RoCE to h3, while h2 floods h3 with a backup over UDP. The backup's class is **lossy**: when its room is full, the switch drops its frames and pauses nobody. So those drops are expected.

    Being lossless wins RoCE no bandwidth. The port's **scheduler** serves the busy classes in proportion to their **weights**. The backup's weight is 30. A **strict** class ignores weights and always goes first.

    Watch the two flow rates. Give RoCE about 7 Gb/s and keep the backup alive, even when h1 sends flat out.
  goal:
    RoCE gets at least 65% of the link: flows.roce.utilisation >= 65%
    The backup gets at least 25%: flows.backup.utilisation >= 25%
    h1 offers more than it gets, and is paused: hosts.h1.xoff_received > 0
  controls:
    - { key: switch.classes.roce.weight, label: RoCE's weight, values: [5, 10, 20, 30, 40, 50, 60, 70, 80, 100] }
    - key: switch.classes.roce.strict
      label: RoCE goes first
      help: Strict priority. Other classes get only what RoCE leaves.
      values: { by weight: false, strict: true }
    - { key: traffic.roce.rate, label: h1 offers, values: [1G, 2G, 4G, 6G, 8G, 10G] }
  hints:
    - RoCE's weight is 10 against 30. What share of the link is that?
    - Strict priority looks fine until h1 sends at 10G. Then what is left for the backup?
    - Go by weight, and make RoCE's 70% of the two together. Then slow h1, and see who takes the spare room.
  solution:
    set: { switch.classes.roce.weight: 70 }
    why: >-
      A weight guarantees a share under load, and lends what goes unused to the other classes.
      PFC decides only what happens to the excess: RoCE's waits at h1, and the backup's is dropped.
      Strict priority can starve everything else, so real networks keep it for light traffic such as CNPs.
  speed: 500us
topology: { star: { hosts: 3 } }
link: { speed: 10G, cable: 5m }
switch:
  profile: pfc-only
  classes:
    # The wide resume_offset makes each pause long enough to see.
    roce: { weight: 10, strict: false, limit: { static: 100KB }, resume_offset: 60KB }
    default: { weight: 30, limit: { static: 200KB } }
traffic:
  roce: { from: h1, to: h3, rate: 10G }
  backup: { from: h2, to: h3, op: udp, frame: 1500B }
duration: 20ms
measure_from: 5ms
