# One half of a lab on two machines: a server behind a NIC, and a switch with a tunnel to the other half.
# On each machine, with HOST as 1 or 2 and PEER as the other machine's address:
#   sudo HOST=1 PEER=198.51.100.2 containerlab deploy -t site.clab.yml
name: site
topology:
  # The image is the one that packaging/Containerfile builds, and no registry's.
  defaults: { kind: linux, image: weir, image-pull-policy: never }
  # Containerlab makes the links after it starts the nodes, so each tries until its own are there.
  nodes:
    switch:
      # The whole folder, since `weir save` cannot replace a file that is mounted by itself.
      binds: ["site:/etc/weir"]
      cmd: sh -c 'until weir run /etc/weir/switch.yaml; do sleep 1; done'
    server:
      cmd: sh -c 'until weir nic eth1 --speed 100M --address 192.0.2.${HOST}/24; do sleep 1; done'
  links:
    - { endpoints: ["server:eth1", "switch:eth1"], mtu: 1400 }
    - type: vxlan
      endpoint: { node: switch, interface: eth2 }
      remote: ${PEER}
      vni: 26
      dst-port: 4789
      mtu: 1400               # the machines' network needs 50 more
