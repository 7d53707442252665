description: A full link delivers almost nothing, until the switch pauses senders instead of dropping.
lesson:
  title: Why RoCE hates loss
  text: |
    **RoCE** lets a network card write straight into another computer's memory, over Ethernet. The receiver takes frames only in order. After one is lost, it discards the rest until the sender goes back and sends them all again. This is **go-back-N**.

    Three senders are overrunning h4, so the switch drops frames. The link to h4 is full, yet the flow rates show almost no useful data.

    Try slower senders, or more room. Then turn on **PFC** (priority flow control): a switch that is short of room sends a **pause frame**, which tells the sender to wait. A paused link turns striped.
  goal:
    No frame is dropped: totals.drops == 0
    At least 9 Gb/s of useful data arrives: totals.goodput_bps >= 9G
    The switch tells the senders when to wait: totals.pause_frames > 0
  controls:
    - switch.classes.roce.lossless
    - { key: traffic.senders.rate, label: Each sender, values: [1G, 2G, 3G, 4G, 6G, 8G, 10G] }
    - key: switch.classes.roce.limit.static
      label: Room for each sender
      help: How much of one sender's data the switch will hold.
      values: [75KB, 100KB, 150KB, 200KB, 250KB, 300KB]
  hints:
    - Set each sender to 3G, then to 4G. How much useful data does that small overload cost?
    - More room only delays the first drop. The senders must be told when to stop.
    - Turn PFC on, with the senders at 4G or more.
  solution:
    set: { switch.classes.roce.lossless: true }
    why: >-
      One lost frame wastes every frame behind it, so a link can be full of frames that the receiver throws away.
      With PFC the senders wait instead, and the same link delivers 9.26 Gb/s, the rest being headers.
      The price is that a pause stops innocent traffic too, as later lessons show.
  speed: 400us
topology: { star: { hosts: 4 } }
link: { speed: 10G, cable: 5m }
switch:
  profile: pfc-only
  classes:
    # The wide resume_offset makes each pause long enough to see.
    roce: { lossless: false, limit: { static: 100KB }, resume_offset: 60KB }
host: { timeout: 1ms }        # short, so that a stalled sender recovers while the student watches
traffic:
  senders: { from: h1..h3, to: h4, rate: 10G }
duration: 30ms
measure_from: 5ms
