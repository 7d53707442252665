description: Three unmodified iperf3 senders overrun a receiver and are paused. Needs root and iperf3.
# A host that runs programs is the kernel's own stack behind `weir nic`, and the lab runs in real time.
topology: { star: { hosts: 4 } }
link: { speed: 100M }
switch:
  classes:
    roce: { limit: { static: 50KB }, ecn: off }
traffic:
  servers: { on: h4, background: true, run: "for port in 5201 5202 5203; do iperf3 -s -p $port & done; wait" }
  first: { on: h1, start: 1s, run: "iperf3 -c h4 -p 5201 --dscp 26 -t 2" }
  second: { on: h2, start: 1s, run: "iperf3 -c h4 -p 5202 --dscp 26 -t 2" }
  third: { on: h3, start: 1s, run: "iperf3 -c h4 -p 5203 --dscp 26 -t 2" }
duration: 60s
expect:
  - commands[background=false].exit_status == 0
  - sum(hosts[h1|h2|h3].xoff_received) > 0
  - totals.drops == 0
