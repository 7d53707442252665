switch: { profile: spray }
host: { retransmit: selective, congestion_control: window }
link: { speedup: 1 }
