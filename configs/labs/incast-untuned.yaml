description: Default marking lets a 16:1 incast queue for milliseconds. One to tune.
# The hosts have the firmware's DCQCN, and the switch has SONiC's marking, which starts too late and
# too gently for 25G. Nothing is lost and the link is full, yet frames wait and PFC fires. To tune it:
#   weir lab tune incast-untuned --minimize totals.delay_p99_ns \
#     --vary switch.classes.roce.ecn.min=5KB..1MB \
#     --vary switch.classes.roce.ecn.max=20KB..2MB \
#     --vary switch.classes.roce.ecn.probability=1%..100%
topology: { star: { hosts: 17 } }
link: { speed: 25G, cable: 5m }
switch:
  profile: roce
  classes: { roce: { ecn: { min: 1MiB, max: 2MiB, probability: 5% } } }
host: { congestion_control: dcqcn, dcqcn: { preset: firmware } }
traffic:
  incast: { from: h1..h16, to: h17 }
duration: 50ms
measure_from: 10ms
expect:
  - totals.drops == 0
  - totals.missing_frames == 0
  - links[from=s1, to=h17].utilisation >= 95%
  - totals.fairness >= 90%
