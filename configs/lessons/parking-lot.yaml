description: PFC is fair to ports and not to flows, so the nearest sender takes half.
lesson:
  title: The parking lot
  text: |
    Four senders want h5. The near one gets half the link, and the three far ones a sixth each. s2 serves its two inputs in turn, as cars merge at a car park's exit, and three flows share one input. Change the number of far senders and watch the rates.

    PFC sees only ports. **Congestion control** acts on flows. A switch with a long queue marks passing frames, which is **ECN** (explicit congestion notification). The receiver answers marks with a **CNP** (congestion notification packet), and that flow's sender slows down. RoCE's usual rules for this are called **DCQCN**.
  goal:
    Every sender gets at least a fifth of the link: min(flows.utilisation) >= 20%
    The link to h5 stays full: links[from=s2, to=h5].utilisation >= 95%
    All three far senders are running: count(flows.far.goodput_bps) == 3
  controls:
    - { key: traffic.far.from, values: { 1: h1, 2: h1..h2, 3: h1..h3 } }
    - { key: switch.classes.roce.limit.static, values: [300KB, 400KB, 500KB, 600KB, 800KB, 1MB] }
    - host.congestion_control
  hints:
    - Does the near sender's half change with the number of far senders, or with XOFF?
    - The switches already mark frames, as the ECN plot shows. Nobody is acting on the marks.
    - Turn congestion control on, with three far senders.
  solution:
    set: { host.congestion_control: dcqcn }
    why: >-
      Under PFC alone, a flow's share is divided again at every merge, so it depends on where the sender is plugged in.
      With DCQCN a faster flow collects more marks and is slowed more often, so each ends near a quarter and the pauses stop.
      The price is a feedback loop that must be tuned, in every switch and every card.
  speed: 5ms
#   h1 h2 h3 - s1 - s2 - h5
#                   h4
topology:
  switches: [s1, s2]
  hosts: [h1, h2, h3, h4, h5]
  links: [[h1, s1], [h2, s1], [h3, s1], [s1, s2], [h4, s2], [s2, h5]]
link: { speed: 10G, cable: 5m }
switch:
  classes:
    roce:
      limit: { static: 300KB }
      resume_offset: 30KB
      ecn: { min: 5KB, max: 200KB, probability: 1% }     # the DCQCN paper's marking
host: { congestion_control: none }
traffic:
  far: { from: h1..h3, to: h5 }
  near: { from: h4, to: h5 }
duration: 120ms
measure_from: 30ms            # DCQCN has settled by then
