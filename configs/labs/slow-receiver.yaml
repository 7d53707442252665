description: A receiver that cannot keep up pauses the switch, which pauses the sender in turn.
topology: { star: { hosts: 2 } }
link: { speed: 100G, cable: 5m }
traffic:
  write: { from: h1, to: h2 }
events:
  - { at: 1ms, slow_receiver: { host: h2, rate: 25G } }
duration: 5ms
measure_from: 2ms
expect:
  - totals.drops == 0
  - hosts.h2.xoff_sent > 0
  - hosts.h1.xoff_received > 0
  - flows.write.utilisation within 5% of 1/4
