description: A fabric that sends only what its egress port has granted has no congestion inside to spread.
lesson:
  title: A scheduled fabric
  text: |
    h1 to h3 overrun h5. Their frames cross the spines, pile up at leaf2, and the pauses spread back over links that h4 needs as well.

    A **scheduled** fabric keeps frames at the leaf that they came to, in a queue for each far port. That port **grants** them at its own speed, so nothing crosses that cannot leave. What crosses is cut into **cells**, spread over every link, and put back in order. The hosts notice none of it.

    Give h4 its whole link. Each cell has headers of its own, so the fabric's links may need to be faster than the hosts'.
  goal:
    The bystander gets 95% of its link: flows.bystander.utilisation >= 95%
    The link to h5 stays full: links[from=leaf2, to=h5].utilisation >= 95%
    No spine is paused: sum(switches[spine1|spine2].ports.classes.xoff_received) == 0
  controls:
    - key: switch.scheduled
      label: Scheduling
      help: Frames wait for a grant from their egress port, and cross as cells.
      values: { "off": "off", "on": { cell: 512B } }
    - key: link.speedup
      label: Fabric speed-up
      help: How much faster the links to the spines are than the hosts' links.
      values: [1, 1.1, 1.25, 1.5]
  hints:
    - Faster fabric links alone do not help. Which link is the incast waiting for?
    - Turn scheduling on, and see where the queue goes. Then look at the links to the spines.
    - A frame of 1106 bytes on the line takes 1314 as cells.
  solution:
    set: { switch.scheduled: { cell: 512B }, link.speedup: 1.25 }
    why: >-
      The queue now stands at leaf1, where it pauses only the hosts that cause it, and the spines hold almost nothing.
      That needs no tuning in the hosts. It costs deep buffers in the leaves, faster fabric links,
      a round trip for each first grant, and switches that all speak one protocol.
  speed: 300us
topology: { leaf_spine: { leaves: 2, spines: 2, hosts_per_leaf: 4 } }
link: { speed: 10G, cable: 5m, speedup: 1 }
switch:
  profile: pfc-only
  scheduled: "off"
  classes:
    roce: { limit: { static: 100KB }, resume_offset: 60KB }
traffic:
  incast: { from: h1..h3, to: h5 }
  bystander: { from: h4, to: h6 }
duration: 6ms
measure_from: 2ms
