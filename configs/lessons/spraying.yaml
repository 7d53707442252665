description: A few large flows collide on their hashed paths. Spraying evens them out, and trims report each loss.
lesson:
  title: Spraying and trimming
  text: |
    Four flows cross four spines, so there is room for all. But a switch picks each flow's path by a **hash**, and some flows get the same one while other spines idle.

    **Spraying** sends each frame its own way. Frames then overtake each other, so these hosts place them in any order and resend only what is missing. There is no PFC. But now a gap may be a loss, or only a frame on a slower path, and the sender must wait to see which.

    A switch with no room can **trim** a frame: it drops the payload and rushes the headers on. Fill every path, and have the bursts from h9 to h12 learn of each loss at once.
  goal:
    Each large flow gets 85% of its link: flows.pairs.utilisation >= 85%
    There are as many trims as drops: totals.trims == totals.drops
    No sender times out: totals.timeouts == 0
  controls:
    - { key: switch.classes.roce.multipath, values: { by hash: hash, spray: spray, spray by load: spray_by_load } }
    - switch.classes.roce.discard
  hints:
    - Look at the links to the spines. How many of them are in use?
    - With each frame on its own path, no two flows can collide for long.
    - A burst overflows the queue to h13. Have the switch trim what does not fit.
  solution:
    set: { switch.classes.roce.multipath: spray_by_load, switch.classes.roce.discard: trim }
    why: >-
      Spraying uses every path, and trimming turns a silent loss into a message that takes one round trip.
      Queues can then be short and nobody is paused. The price is in the hosts, which need a new transport:
      that is Ultra Ethernet's bargain.
  speed: 200us
fabric: spray
topology:
  leaf_spine: { leaves: 2, spines: 4, hosts_per_leaf: 4 }
  hosts: [h9, h10, h11, h12, h13]
  links: [[h9, leaf2], [h10, leaf2], [h11, leaf2], [h12, leaf2], [h13, leaf2]]
link: { speed: 10G, cable: 5m }
switch:
  classes:
    roce: { multipath: hash, discard: drop, egress_limit: { static: 40KB }, ecn: { min: 10KB, max: 35KB } }
traffic:
  pairs: { from: h1..h4, to: h5..h8 }
  bursts: { from: h9..h12, to: h13, load: 20%, sizes: [[100KB, 0], [200KB, 100]], stop: 1s }
duration: 6ms
measure_from: 1ms
