description: With ABM, eight congested queues hold no more of the buffer than one would.
# Its paper bounds a priority's steady share by alpha / (1 + alpha), which is a third. A dynamic threshold
# alone lets n queues take n alpha / (1 + n alpha), which is four fifths:
#   weir lab run abm-isolation --set switch.buffer.policy=thresholds
topology: { star: { hosts: 24 } }
link: { speed: 10G }
switch:
  profile: none
  buffer: { shared: 3MB, policy: abm }
  classes:
    default: { limit: { alpha: 64 }, egress_limit: { alpha: 1/2 } }
traffic:
  first: { from: h1..h8, to: h17..h24, pattern: pairs, op: udp }
  second: { from: h9..h16, to: h17..h24, pattern: pairs, op: udp }
duration: 2ms
expect:
  - switches.s1.buffer.shared_used_bytes within 5% of 1MB
  - links[from=s1, to=h17].utilisation >= 99%
