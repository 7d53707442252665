# One lossy class and nothing else: the start for a switch whose classes are all your own.
# Every other profile is laid over this one.
buffer:
  shared: 12MB
  cell: 256B
classes:
  default: { priority: 0 }
