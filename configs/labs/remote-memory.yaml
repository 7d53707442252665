description: Small READs of another leaf's memory, first alone and then beside an incast to the reader.
# The data goes from `from` to `to`, so h5 is the reader.
topology: { leaf_spine: { leaves: 2, spines: 4, hosts_per_leaf: 4 } }
link: { speed: 100G, cable: 5m }
traffic:
  alone-64: { op: read, from: h1, to: h5, message: 64B, every: 2us, size: 16000B }
  alone-256: { op: read, from: h1, to: h5, message: 256B, every: 2us, size: 64000B }
  bulk: { from: h2..h4, to: h5, size: 5MB, start: 600us }
  beside-64: { op: read, from: h1, to: h5, message: 64B, every: 4us, size: 16000B, start: 700us }
  beside-256: { op: read, from: h1, to: h5, message: 256B, every: 4us, size: 64000B, start: 700us }
expect:
  - reads.reads == 250
  - reads[alone-64|alone-256].p99_ns <= 2us
  - reads.beside-64.p99_ns > reads.alone-64.p99_ns
