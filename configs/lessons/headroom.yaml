description: PFC is on and frames are still lost, because a pause takes time to cross a long cable.
lesson:
  title: Headroom and cable length
  text: |
    PFC is on, and the switch still drops frames. A pause takes time to reach the sender, and the frames already on the cable cannot be called back.

    **Headroom** is the room above the XOFF line that is kept for those late frames. Watch a "from" tank: it passes XOFF, the headroom fills, and the rest is dropped.

    Shorten the cables and see how little headroom is used. Then put them back to 2 km, which is how far away these senders are, and size the headroom for that. These links run at 100 Gb/s, and a signal takes 5 microseconds to go a kilometre.
  goal:
    No frame is dropped: totals.drops == 0
    # No result gives a cable's length, but frames arrive for one round trip after a pause.
    The cables are 2 km or more, a round trip of 20 microseconds: switches.s1.ports.h1.classes.roce.overrun_peak_ns >= 20us
    Each port sets aside at most 1MB: switches.s1.ports.h1.classes.roce.headroom_bytes <= 1MB
  controls:
    - { key: switch.classes.roce.headroom, values: [25KB, 50KB, 100KB, 150KB, 300KB, 600KB, 900KB, 1500KB, 3MB] }
    - { key: link.cable, values: [5m, 100m, 300m, 500m, 1km, 2km, 3km, 5km] }
  hints:
    - The pause must go to the sender, and the last frame must come back. How long does that take?
    - The round trip is 20 microseconds. At 100 Gb/s, 12.5KB arrive in each one.
    - That makes 250KB. Choose a little more, since the switch stores frames in whole cells of 256 bytes.
  solution:
    set: { switch.classes.roce.headroom: 300KB }
    why: >-
      Headroom must hold a round trip of data, so it grows with both the speed and the cable.
      300KB does for these large frames; the warning asks for 853KB, because small frames waste more of each cell.
      Every lossless priority on every port needs its own, and that memory is mostly idle, so switches can afford few long lossless links.
  speed: 60us
topology: { star: { hosts: 4 } }
link: { speed: 100G, cable: 2km }
switch:
  profile: pfc-only
  classes:
    roce: { limit: { static: 300KB }, headroom: 50KB }
host: { timeout: 200us }      # short, so that a stalled sender recovers while the student watches
traffic:
  incast: { from: h1..h3, to: h4 }
duration: 3ms
measure_from: 500us
