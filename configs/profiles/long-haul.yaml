# RoCEv2 over tens of kilometres, sized for 100G over 80km: a round trip of 800us, which holds 10MB.
# Give each long port its `cable`, as in `wan: { cable: 80km }`; a lab takes it from the link.
profile: roce
buffer:
  shared: 64MB
classes:
  roce:
    limit: { alpha: 1/2 }     # XON comes with 21MB queued, which keeps the way out busy until data returns
    resume_offset: 100KB      # fewer, longer pauses, since each takes a round trip to act
    headroom: auto            # the round trip, in the frames that waste most of a cell
    ecn: { min: 2MB, max: 16MB, probability: 20% }   # gentle, since a sender hears of a mark late
