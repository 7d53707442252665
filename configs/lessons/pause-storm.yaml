description: A broken card pauses without end and stalls a bystander, until the watchdog steps in.
lesson:
  title: Pause storms and the watchdog
  text: |
    A few seconds in, h2's network card hangs and sends pause frames without end: a **pause storm**. Frames for h2 fill the tank "from h1", so the switch pauses h1. That also stops the bystander, h1's flow to the healthy h3.

    The **watchdog** looks for a queue that has been paused without a break for its **detection time**. It can then raise an alert, or drop that port's lossless frames until the pauses stop.

    h5 is healthy but slow, and rightly pauses the switch for a while at a time. Rescue the bystander without harming h5. Restart to see the storm begin again.
  goal:
    The bystander has its 40% of a link back within 5 ms: flows.bystander.utilisation >= 39%
    The flow to h5 never has to send a frame again: flows.slow.retransmitted_frames == 0
  controls:
    - key: switch.watchdog.action
      label: When the watchdog fires
      help: An alert only reports the storm.
      values: { alert: alert, drop frames: drop }
    - key: switch.watchdog.detect
      label: Detection time
      help: How long an unbroken pause must last to count as a storm.
      values: [100us, 200us, 400us, 1ms, 2ms, 4ms, 10ms, 20ms, 50ms]
  hints:
    - An alert frees no room. The frames for h2 have to go.
    - The bystander waits as long as the watchdog does. But too hasty a watchdog takes h5 for broken.
    - Each of h5's pauses lasts about half a millisecond. Drop frames, after somewhat longer than that.
  solution:
    set: { switch.watchdog.action: drop, switch.watchdog.detect: 2ms }
    why: >-
      The watchdog gives up losslessness on one port to save the rest of the network.
      Its time must be longer than any honest pause, and the bystanders stall for all of it.
      Real switches wait far longer, often 200 ms, and somebody must still mend the card.
  speed: 2ms
topology: { star: { hosts: 5 } }
link: { speed: 10G, cable: 5m }
switch:
  profile: pfc-only
  classes:
    roce: { limit: { static: 200KB }, resume_offset: 30KB }
  watchdog: { detect: 20ms, restore: 2ms, action: alert }   # far quicker than a real one, to fit the plots
hosts:
  h5: { receive_rate: 1G }    # it pauses while it works off 64KB
traffic:
  stormed: { from: h1, to: h2, rate: 4G }
  bystander: { from: h1, to: h3, rate: 4G }
  slow: { from: h4, to: h5 }
events:
  - { at: 5ms, pause_storm: { host: h2 } }
duration: 20ms
measure_from: 10ms            # 5ms into the storm
