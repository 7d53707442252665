ports:
  server: { interface: eth1, speed: 100M }
  # Its speed is one that the machines' network can always carry, and its cable the most one-way delay.
  tunnel: { interface: eth2, speed: 50M, cable: 5ms }
