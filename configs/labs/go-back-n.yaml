description: With every 256th frame lost, go-back-N resends from the gap and completes its messages.
topology: { star: { hosts: 2 } }
link: { speed: 40G, cable: 5m }
links:
  - { between: [s1, h2], loss: { every: 256 } }
host: { retransmit: go_back_n, path_mtu: 1024 }
traffic:
  write: { from: h1, to: h2, message: 4MB }
duration: 10ms
expect:
  - totals.drops_by_reason.injected > 100
  - links[from=h1].utilisation > 95%
  - totals.messages >= 10
  - totals.corrupt_frames == 0
