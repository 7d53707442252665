# A leaf: two hosts in a VLAN, and two routed uplinks that share the traffic by ECMP.
# `fabric_link` has the spines report the routes that they lose. Remove it if they are not Weir.
profile: roce
port_defaults: { speed: 1G, mtu: 4200 }
ports:
  host1: { vlan: { access: 10 } }
  host2: { vlan: { access: 10 } }
  up1: { addresses: [10.9.0.0/31], cable: 100m, fabric_link: true }
  up2: { addresses: [10.9.0.2/31], cable: 100m, fabric_link: true }
gateways: { 10: [10.0.1.254/24] }
routes: { default: [10.9.0.1, 10.9.0.3] }
ecmp: { destination_qp: true }
classes:
  roce: { unknown_unicast: drop }
watchdog: { detect: 200ms, restore: 200ms, action: drop }
