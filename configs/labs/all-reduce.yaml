description: A ring all-reduce with the network to itself takes 2(n-1)/n of its size over the goodput.
# 1024B of payload takes 1106B of line, so 100G carries 92.6G, and 14/8 of 8MB takes 1210us.
# Each of the 14 steps adds two cables and a switch, 5us in all.
topology: { star: { hosts: 8 } }
link: { speed: 100G, cable: 5m }
traffic:
  train: { collective: all_reduce, size: 8MB }
expect:
  - jobs.train.time_ns within 5% of 1215us
  - jobs.train.bus_bandwidth_bps within 5% of 92.6G
  - totals.drops == 0
