# RoCEv2 with PFC, and ECMP by each flow's hash. These are a lab's defaults anyway.
switch: { profile: roce }
host: { retransmit: go_back_n, congestion_control: none }
link: { speedup: 1 }
