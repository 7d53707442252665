# Run it with `sudo weir lab run --root examples/bgp.yaml`. It needs Debian's frr and iputils-ping.
description: FRR runs unnumbered BGP on two leaves and two spines
topology: { leaf_spine: { leaves: 2, spines: 2, hosts_per_leaf: 1 } }
link: { speed: 100M }
switch:
  control_plane: linux
  routes: null                    # leaves out the lab's static routes
duration: 60s
traffic:
  frr:
    on: leaf1..spine2
    background: true
    run: |
      set -e
      # Each command has its own mounts, so the four FRRs share no files.
      mount -t tmpfs tmpfs /run
      mount -t tmpfs tmpfs /var/tmp
      install -d -o frr -g frr /run/frr
      n=${WEIR_HOST##*[a-z]}
      case $WEIR_HOST in
        leaf*) as=6500$n id=10.255.0.$n peers="w-spine1 w-spine2" ;;
        spine*) as=65000 id=10.255.1.$n peers="w-leaf1 w-leaf2" ;;
      esac
      {
        echo "router bgp $as"
        echo " bgp router-id $id"
        echo " no bgp ebgp-requires-policy"
        for peer in $peers; do
          echo " neighbor $peer interface v6only remote-as external"
          echo " neighbor $peer timers connect 1"
        done
        echo " address-family ipv4 unicast"
        echo "  redistribute connected"
      } > /run/frr/bgpd.conf
      /usr/lib/frr/zebra -f /dev/null -d
      exec /usr/lib/frr/bgpd -f /run/frr/bgpd.conf
  converge:
    on: leaf1
    run: until ip route show 10.0.2.0/24 proto bgp | grep -c nexthop | grep -qx 2; do sleep 0.2; done
  ping:
    on: [h1, h2]
    run: until ping -c 1 -W 1 h1 && ping -c 1 -W 1 h2; do sleep 0.2; done > /dev/null
expect:
  - commands.converge.exit_status == 0
  - max(commands.ping.exit_status) == 0
