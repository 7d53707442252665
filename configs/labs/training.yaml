description: A training job whose ranks are scattered over four leaves, beside lossy front-end traffic.
# weir lab compare training --report training.html
topology: { leaf_spine: { leaves: 4, spines: 4, hosts_per_leaf: 4 } }
link: { speed: 100G, cable: 30m }
host: { path_mtu: 4096 }
traffic:
  train: { collective: all_reduce, size: 8MB, shuffle: true, iterations: 2, compute: 500us }
  front-end: { op: udp, pattern: permutation, class: default, rate: 2G, frame: 1500B, stop: 3ms }
expect:
  - jobs.train.finished == true
  - totals.corrupt_frames == 0
