name: spine2
control_plane: linux
port_defaults: { speed: 50M, reaction: 200ms }
ports:
  leaf1: { interface: eth1, routed: true }
  leaf2: { interface: eth2, routed: true }
