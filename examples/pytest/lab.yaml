# One switch between two raw hosts, with thresholds that are whole numbers of 1KiB frames.
topology: { star: { hosts: 2 } }
link: { speed: 100M }
host: { raw: true }
switch:
  buffer: { shared: 1MiB }
  classes:
    roce: { reserved: 0, limit: { static: 100KiB }, ecn: off }
    default: { limit: { static: 100KiB } }
