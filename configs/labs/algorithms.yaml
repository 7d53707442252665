description: Flows of many sizes share a switch, on which to compare congestion controls.
#   weir lab compare algorithms --algorithm dcqcn,dctcp,timely,swift,hpcc,nscc --report algorithms.html
topology: { star: { hosts: 8 } }
link: { speed: 25G, cable: 1us }
switch:
  queueing: output_fifo
  classes:
    roce: { ecn: { min: 100KB, max: 400KB, probability: 20% } }
host: { congestion_control: hpcc }
traffic:
  background:
    load: 60%
    stop: 8ms
    sizes: [[0B, 0], [1KB, 30], [10KB, 60], [100KB, 85], [1MB, 98], [4MB, 100]]
expect:
  - totals.drops == 0
  - totals.unfinished_flows == 0
