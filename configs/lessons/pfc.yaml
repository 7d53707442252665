description: Two lines on a buffer decide when a sender stops and when it starts again.
lesson:
  title: Pause and resume
  text: |
    h1 sends at 10 Gb/s, but the link to h2 carries only 5. The tank "from h1" shows the frames that wait in the switch. Turn on PFC and watch it.

    When it fills to the **XOFF** line, the switch sends h1 a pause frame. When it drains to the **XON** line, a second frame tells h1 to resume. The **resume offset** is the gap between the lines.

    h1 is 1 km away, so each order takes 10 microseconds to show in the tank. Place the lines so that pauses are few, the queue is short and the tank never runs dry.
  goal:
    No frame is dropped: totals.drops == 0
    The link to h2 stays full: links[from=s1, to=h2].utilisation >= 99%
    h1 is paused at most 75 times in 10 ms: totals.pause_frames <= 75
    The queue stays under 100KB: totals.queue_peak_bytes < 100KB
  controls:
    - switch.classes.roce.lossless
    - { key: switch.classes.roce.limit.static, values: [20KB, 40KB, 60KB, 80KB, 100KB, 150KB, 200KB] }
    - { key: switch.classes.roce.resume_offset, values: [2KB, 10KB, 20KB, 40KB, 60KB, 80KB, 100KB, 200KB] }
  hints:
    - With PFC on and the lines close together, h1 stops and starts all the time. Widen the gap.
    - If XON is at the bottom of the tank, the link to h2 stands idle until h1's frames arrive.
    - Keep XOFF at 60KB to 100KB, and XON at least 40KB below it but above empty.
  solution:
    set:
      switch.classes.roce.lossless: true
      switch.classes.roce.limit.static: 80KB
      switch.classes.roce.resume_offset: 60KB
    why: >-
      XOFF sets how long the queue grows, and the gap sets how often the sender stops.
      What is left at XON must feed the way out until new frames arrive.
      h1 still gets only 5 Gb/s: PFC adds no capacity, and moves the waiting back to the sender.
  speed: 150us
topology: { star: { hosts: 2 } }
link: { speed: 10G, cable: 1km }          # long, so that the tank visibly overshoots each line
links:
  - { between: [s1, h2], speed: 5G, cable: 5m }
switch:
  profile: pfc-only
  classes:
    # Nothing is reserved, so that XOFF is exactly the limit.
    roce: { lossless: false, reserved: 0, limit: { static: 60KB }, resume_offset: 2KB }
host: { timeout: 400us }      # short, so that a stalled sender recovers while the student watches
traffic:
  write: { from: h1, to: h2 }
duration: 10ms
measure_from: 1ms
