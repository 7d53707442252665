# RoCEv2 with ECN and no PFC: the switch never pauses, and drops what does not fit.
# The hosts need congestion control, since each drop costs a go-back-N resend.
profile: roce
classes:
  roce:
    lossless: false           # sends no pauses, obeys none, and needs no headroom
    limit: { alpha: 1 }       # with no headroom to fall back on, a burst may take half the buffer
    ecn: { min: 50KB, max: 500KB, probability: 100% }   # early, so that senders slow before a drop
