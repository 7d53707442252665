# Two fast senders and a slow receiver on veth, with thresholds small enough to reach by hand.
profile: roce
port_defaults: { reaction: 15ms }    # at 20ms, full headroom would take p3 over 200ms to drain
ports:
  p1: { speed: 1G }
  p2: { speed: 1G }
  p3: { speed: 100M }
classes:
  roce:
    limit: { static: 200KB }
    ecn: { min: 20KB, max: 100KB, probability: 100% }
