description: Congestion control is on and does nothing, because PFC stops the queue short of the ECN line.
lesson:
  title: ECN before PFC
  text: |
    DCQCN is on, yet the senders are paused all the time. Look at the plots: no marks, and no CNPs.

    ECN watches the queue for an output, the tank "to h4". Below the **ECN min** line, no frame is marked. From there to **ECN max** the chance rises to 5%, and above that every frame is marked.

    PFC watches each input, the "from" tanks. The same frames are counted in both. Once all three inputs are paused, the queue to h4 can grow no more. Make ECN act first, so that PFC is only a safety net.
  goal:
    At most 20 pause frames are sent: totals.pause_frames <= 20
    The link to h4 stays full: links[from=s1, to=h4].utilisation >= 95%
    The queue stays under 350KB: totals.queue_peak_bytes < 350KB
  controls:
    - { key: switch.classes.roce.ecn.min, values: [1KB, 5KB, 10KB, 20KB, 50KB, 100KB, 200KB, 400KB, 800KB] }
    - { key: switch.classes.roce.ecn.max, values: [1KB, 10KB, 20KB, 50KB, 100KB, 200KB, 400KB, 800KB] }
    - { key: switch.classes.roce.limit.static, values: [25KB, 50KB, 100KB, 200KB, 400KB, 800KB] }
  hints:
    - How high does the tank "to h4" get, and where is its ECN min line?
    - Raising XOFF lets the queue reach the line, but makes it long. Bring the ECN lines down instead.
    - Senders take time to slow, so leave a margin. Put both ECN lines well under XOFF, but above a frame or two.
  solution:
    set: { switch.classes.roce.ecn.min: 10KB, switch.classes.roce.ecn.max: 50KB }
    why: >-
      Marking must begin well below the queue at which PFC pauses, with room for what arrives while the senders react.
      Then ECN slows the guilty flows, and PFC catches only sudden bursts.
      The two watch different counters and are set apart, so a switch can have both turned on and never mark a frame.
  speed: 3ms
topology: { star: { hosts: 4 } }
link: { speed: 10G, cable: 5m }
switch:
  classes:
    roce:
      limit: { static: 100KB }
      resume_offset: 20KB
      ecn: { min: 400KB, max: 800KB, probability: 5% }   # above all that three paused inputs hold
host: { congestion_control: dcqcn }
traffic:
  incast: { from: h1..h3, to: h4 }
duration: 80ms
measure_from: 30ms            # DCQCN has settled by then
