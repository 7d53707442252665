# Leaves and spines as one switch: frames wait at the leaf that they came to until their egress
# port grants them, and then cross as cells, over every link. Hosts need nothing but PFC.
profile: roce
buffer:
  shared: 32MB                # for the VoQs
classes:
  roce: { ecn: off }
scheduled: { cell: 512B, grant: 4KiB, watchdog: 500ms }
