description: Flows of many sizes arrive at random on a fat tree, and the short ones suffer most.
topology: { fat_tree: { k: 4 } }
link: { speed: 100G, cable: 100m }
host: { congestion_control: dcqcn, dcqcn: { preset: firmware } }
traffic:
  background:
    load: 50%
    stop: 1ms
    # Rows of a size and the percentage of flows up to it. A simulator's CDF file may be named instead.
    sizes: [[0B, 0], [1KB, 30], [10KB, 60], [100KB, 85], [1MB, 98], [4MB, 100]]
expect:
  - totals.drops == 0
  - totals.missing_frames == 0
  - totals.unfinished_flows == 0
  - totals.slowdown_p50 < 5
