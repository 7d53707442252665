# Hosts take their credits from their switch port's class.
switch: { profile: credit }
host: { retransmit: go_back_n, congestion_control: none }
link: { speedup: 1 }
