description: Link credits lose nothing and need no headroom, but too few of them leave a long cable idle.
lesson:
  title: Credits in place of pauses
  text: |
    PFC says "stop" when it is almost too late, and needs headroom for what is already on its way. InfiniBand turns that round. Each port tells its sender how much **room** it has, and the sender never sends more.

    Nothing is dropped here, and no pause is sent. Yet the link to h3 is mostly idle. Watch the "No credit" plot: the senders spend their credit, and then wait for more to come back along 2 km of cable.

    Fill the link. The cables stay as long as they are, and memory is dear.
  goal:
    The link to h3 is full: links[from=s1, to=h3].utilisation >= 95%
    No frame is dropped: totals.drops == 0
    Each port offers at most 400KB: switches.s1.ports.classes.roce.credit_buffer_bytes <= 400KB
  controls:
    - { key: switch.classes.roce.credit, values: [25KB, 50KB, 100KB, 150KB, 200KB, 300KB, 400KB, 1MB, 2MB] }
  hints:
    - A byte's credit cannot be used again until the byte has crossed the cable and the news has come back.
    - That takes 20 microseconds. So the rate is the credit divided by 20 microseconds.
    - 100 Gb/s for 20 microseconds is 250KB. Choose a little more.
  solution:
    set: { switch.classes.roce.credit: 300KB }
    why: >-
      Credits need a round trip of buffer, just as PFC's headroom does. But that buffer is in use and not held back,
      and too little of it costs speed, where too little headroom costs frames.
      A link that has no credit still stops every flow on it, so there are victim flows here too.
  speed: 60us
fabric: credit
topology: { star: { hosts: 3 } }
link: { speed: 100G, cable: 2km }
switch:
  classes:
    roce: { credit: 50KB }
traffic:
  incast: { from: h1..h2, to: h3 }
duration: 2ms
measure_from: 500us
