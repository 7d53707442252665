description: The same flows under five congestion controls, and what each does for the short ones.
lesson:
  title: Choosing a congestion control
  text: |
    Flows of all sizes arrive at random. A flow's **slowdown** is its time, divided by the time that it would take alone. Short flows suffer most, since for them the wait in a queue is nearly all of it.

    Each congestion control hears of a queue in its own way. **DCQCN** and **DCTCP** see ECN marks, which begin only once the queue is long. **TIMELY** and **Swift** time their packets. With **HPCC**, each switch writes its load into the packet.

    Find one under which the short flows stay fast. To see them all side by side, with slowdown plotted by flow size, run `weir lab compare algorithms --algorithm dcqcn,dctcp,timely,swift,hpcc --report algorithms.html`.
  goal:
    Of the flows up to 1KB, 19 in 20 have a slowdown under 3: slowdown[0].p95 < 3
    No frame is dropped: totals.drops == 0
  controls:
    - key: host.congestion_control
      label: Algorithm
      help: How a sender answers congestion.
      values: { DCQCN: dcqcn, DCTCP: dctcp, TIMELY: timely, Swift: swift, HPCC: hpcc }
  hints:
    - An algorithm that needs a queue as its signal cannot keep the queue empty.
    - HPCC aims for a link that is 95% full, so it acts before any queue forms.
  solution:
    set: { host.congestion_control: hpcc }
    why: >-
      HPCC leaves a twentieth of each link unused, and so its queues are almost empty.
      The long flows pay for that and for the telemetry in each packet, and every switch on the path has to take part.
  speed: 1ms
topology: { star: { hosts: 8 } }
link: { speed: 25G, cable: 1us }
switch:
  queueing: output_fifo
  classes:
    roce: { ecn: { min: 100KB, max: 400KB, probability: 20% } }
host: { congestion_control: dcqcn }
traffic:
  background:
    load: 60%
    stop: 8ms
    sizes: [[0B, 0], [1KB, 30], [10KB, 60], [100KB, 85], [1MB, 98], [4MB, 100]]
