# Prometheus's alerting rules for Weir. Only WeirUnreachable needs the job to be called `weir`.
groups:
  - name: weir
    rules:
      - alert: WeirUnreachable
        expr: up{job="weir"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot scrape the switch.
          description: See `systemctl status weir`, and that it runs with `--listen`.

      # Frames for the switch itself, and a mirror's copies, were never promised to be lossless.
      # The side of a NIC that faces its host has no lossless class, and a reason of its own instead.
      - alert: WeirLosslessDrops
        expr: >
          increase(weir_class_dropped_frames_total{reason!~"cpu_.+|mirror_.+|kernel_forwarded"}[5m]) > 0
          and ignoring (reason) weir_class_lossless == 1
          or increase(weir_class_dropped_frames_total{reason="nic_overflow"}[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.port }} drops lossless frames of {{ $labels.class }}, as {{ $labels.reason }}."
          description: "`weir show findings` has the cause and a fix."

      - alert: WeirDropsOutsidePipeline
        expr: increase(weir_port_dropped_frames_total{reason=~"rx_.+|device_.+"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The kernel or the device drops frames on {{ $labels.port }}, as {{ $labels.reason }}."
          description: They may be of any class. `weir show findings` says whether the machine, the peer or the device is the cause.

      - alert: WeirControlPlaneDrops
        expr: increase(weir_port_dropped_frames_total{reason=~"cpu_.+"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Frames for the switch itself are dropped on {{ $labels.port }}, as {{ $labels.reason }}."
          description: "`weir capture` can show who sends them."

      # A storm can start and end between two scrapes.
      - alert: WeirPauseStorm
        expr: weir_class_stormed == 1 or increase(weir_class_storms_detected_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The watchdog has found a pause storm in {{ $labels.class }} on {{ $labels.port }}."
          description: Look for a stalled receiver behind the port, or for a deadlock.

      - alert: WeirQueueStuck
        expr: weir_port_findings{kind=~"stuck_in_pause|no_credit"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Frames of {{ $labels.class }} cannot leave {{ $labels.port }}: {{ $labels.kind }}."
          description: "`weir show findings` has the cause and a fix."

      - alert: WeirMostlyPaused
        expr: >
          rate(weir_class_paused_seconds_total[5m]) + rate(weir_class_starved_seconds_total[5m]) > 0.5
          and rate(weir_class_tx_frames_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The peer of {{ $labels.port }} holds {{ $labels.class }} back {{ $value | humanizePercentage }} of the time."
          description: Look for a slow receiver or a congested port behind it.

      - alert: WeirLinkDown
        expr: weir_port_up == 0 and weir_port_enabled == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The link of {{ $labels.port }} is down."
          description: "See `weir show ports`. Give a port that is not in use `enabled: false`."

      - alert: WeirLinkFlapping
        expr: changes(weir_port_up[10m]) >= 4 and weir_port_enabled == 1
        labels: { severity: warning }
        annotations:
          summary: "The link of {{ $labels.port }} has gone down or up {{ $value }} times in 10 minutes."
          description: Look at the cable and the peer.

      # The wait lets an operator change one end of a link after the other.
      - alert: WeirDcbxMismatch
        expr: weir_port_dcbx_mismatches > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The neighbour on {{ $labels.port }} has other {{ $labels.feature }} settings."
          description: "`weir show neighbors` has both ends' values."

      # It leaves out the kinds that the rules above cover, and `drops`, which any congested lossy class has.
      - alert: WeirFinding
        expr: >
          weir_port_findings{kind!~"drops|lossless_drops|headroom_short|device_drops|pause_storm|stuck_in_pause|no_credit|mostly_paused|neighbor_mismatch"} > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.port }} has the finding {{ $labels.kind }}."
          description: "`weir show findings` has the cause and a fix. After the fix, run `weir clear`."
