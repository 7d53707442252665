# Two leaves and two spines, each a Weir switch with FRR, and two servers on each leaf.
# The switches find their routes by unnumbered BGP.
#   sudo containerlab deploy -t leaf-spine.clab.yml
name: leaf-spine
topology:
  # The image is the one that packaging/Containerfile builds, and no registry's.
  defaults: { kind: linux, image: weir, image-pull-policy: never }
  groups:
    switches:
      binds:
        # The whole folder, since `weir save` cannot replace a file that is mounted by itself.
        - leaf-spine/__clabNodeName__:/etc/weir
        - leaf-spine/__clabNodeName__/frr.conf:/etc/frr/frr.conf:ro
        - leaf-spine/daemons:/etc/frr/daemons:ro
      # Containerlab makes the links after it starts the nodes, so each tries until its own are there.
      cmd: sh -c 'until weir run /etc/weir/switch.yaml; do sleep 1; done'
      exec: [weir wait, /usr/lib/frr/frrinit.sh start]
  nodes:
    spine1: { group: switches }
    spine2: { group: switches }
    leaf1: { group: switches }
    leaf2: { group: switches }
    h1:
      cmd: sh -c 'until weir nic eth1 --speed 50M --address 10.0.1.1/24; do sleep 1; done'
      exec: [weir wait, ip route add 10.0.0.0/16 via 10.0.1.254]
    h2:
      cmd: sh -c 'until weir nic eth1 --speed 50M --address 10.0.1.2/24; do sleep 1; done'
      exec: [weir wait, ip route add 10.0.0.0/16 via 10.0.1.254]
    h3:
      cmd: sh -c 'until weir nic eth1 --speed 50M --address 10.0.2.3/24; do sleep 1; done'
      exec: [weir wait, ip route add 10.0.0.0/16 via 10.0.2.254]
    h4:
      cmd: sh -c 'until weir nic eth1 --speed 50M --address 10.0.2.4/24; do sleep 1; done'
      exec: [weir wait, ip route add 10.0.0.0/16 via 10.0.2.254]
  # Containerlab's own MTU of 9500 would need Linux 6.6.
  links:
    - { endpoints: ["leaf1:eth1", "spine1:eth1"], mtu: 1500 }
    - { endpoints: ["leaf1:eth2", "spine2:eth1"], mtu: 1500 }
    - { endpoints: ["leaf2:eth1", "spine1:eth2"], mtu: 1500 }
    - { endpoints: ["leaf2:eth2", "spine2:eth2"], mtu: 1500 }
    - { endpoints: ["leaf1:eth3", "h1:eth1"], mtu: 1500 }
    - { endpoints: ["leaf1:eth4", "h2:eth1"], mtu: 1500 }
    - { endpoints: ["leaf2:eth3", "h3:eth1"], mtu: 1500 }
    - { endpoints: ["leaf2:eth4", "h4:eth1"], mtu: 1500 }
