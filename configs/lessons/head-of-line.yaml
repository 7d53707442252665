description: Frames for an idle port wait behind frames for a busy one, until each has its own queue.
lesson:
  title: Head-of-line blocking
  text: |
    h1 sends two flows. The **hot** one goes to h5, which three other hosts keep busy. The **cold** one offers 7 Gb/s to h6, which nobody else wants. Look at its rate: it gets well under that.

    This switch keeps one first-in, first-out (**FIFO**) queue for each input. While a hot frame at the front waits for its turn, the cold frames behind it wait too. This is **head-of-line blocking**.

    With **virtual output queues** (VoQs), each input keeps a separate queue for each output. Choose them, and watch the tank "from h1". If h1 is still paused, ask which flow is filling it.
  goal:
    The cold flow gets its 70% of a link: flows.cold.utilisation >= 68%
    The hot flow gets about 20% or more: flows.hot.utilisation >= 19%
  controls:
    - { key: switch.queueing, values: { FIFO: input_fifo, VoQ: voq } }
    - { key: traffic.hot.rate, label: The hot flow, values: [500M, 1G, 1.5G, 2G, 2.5G, 3G] }
    - { key: switch.classes.roce.limit.static, values: [50KB, 75KB, 100KB, 150KB, 200KB, 300KB] }
  hints:
    - A higher XOFF only makes the line longer. Its front is still stuck.
    - VoQs let cold frames pass. But four inputs take turns at h5, so the hot flow can leave at only 2.5 Gb/s.
    - Choose VoQs, and keep the hot flow at 2G so that it never fills the tank.
  solution:
    set: { switch.queueing: voq, traffic.hot.rate: 2G }
    why: >-
      VoQs end the blocking inside the switch, at the price of a queue for every pair of input and output.
      They cannot end it on the cable: once the hot flow fills the tank, the pause stops both of h1's flows.
      PFC brings head-of-line blocking back, one hop earlier.
  speed: 1ms
topology: { star: { hosts: 6 } }
link: { speed: 10G, cable: 5m }
switch:
  profile: pfc-only
  queueing: input_fifo
  classes:
    roce: { limit: { static: 100KB }, resume_offset: 30KB }
traffic:
  crowd: { from: h2..h4, to: h5 }
  hot: { from: h1, to: h5, rate: 3G }     # over its share of h5, so that VoQs alone are not enough
  cold: { from: h1, to: h6, rate: 7G }
duration: 30ms
measure_from: 15ms            # after the largest tank has filled
