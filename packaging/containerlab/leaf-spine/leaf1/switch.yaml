name: leaf1
control_plane: linux
# The nodes share one machine's cores, so they are slow, and may stall for long.
port_defaults: { speed: 50M, reaction: 200ms }
ports:
  spine1: { interface: eth1, routed: true }
  spine2: { interface: eth2, routed: true }
  h1: { interface: eth3 }
  h2: { interface: eth4 }
gateways: { 1: [10.0.1.254/24] }
