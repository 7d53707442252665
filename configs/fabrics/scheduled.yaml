switch: { profile: scheduled }
host: { retransmit: go_back_n, congestion_control: none }
link: { speedup: 1.25 }       # cells of 512B carry a sixth of that in headers
