description: One broken NIC pauses without end and stalls a bystander, until the watchdog steps in.
# h1 sends to both h2 and h3. To see the storm spread unchecked:
#   weir lab run pause-storm --set switch.watchdog=off
topology: { star: { hosts: 3 } }
link: { speed: 25G, cable: 5m }
switch:
  watchdog: { detect: 2ms, restore: 2ms, action: drop }
traffic:
  stormed: { from: h1, to: h2, rate: 10G }
  bystander: { from: h1, to: h3, rate: 10G }
events:
  - { at: 1ms, pause_storm: { host: h2 } }
duration: 10ms
measure_from: 4ms
expect:
  - totals.storms_detected == 1
  - totals.drops == totals.drops_by_reason.watchdog
  - flows.stormed.goodput_bps == 0
  - flows.bystander.utilisation within 5% of 2/5
