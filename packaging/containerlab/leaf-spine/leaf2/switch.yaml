name: leaf2
control_plane: linux
# The nodes share one machine's cores, so they are slow, and may stall for long.
port_defaults: { speed: 50M, reaction: 200ms }
ports:
  spine1: { interface: eth1, routed: true }
  spine2: { interface: eth2, routed: true }
  h3: { interface: eth3 }
  h4: { interface: eth4 }
gateways: { 1: [10.0.2.254/24] }
