# Alerts for `gameable run --prometheus FILE`. List this file under `rule_files` in prometheus.yml.
groups:
  - name: gameable
    rules:
      - alert: GameableRed
        expr: gameable_determiner_state{state="red"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.determiner }} is red. `gameable run {{ $labels.determiner }}` shows the bad rows."

      # A lock or a restart passes by itself. If runs are rare, one such run is enough to fire this.
      - alert: GameableCouldNotVerify
        expr: gameable_determiner_state{state="cnv"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.determiner }} could not be verified, so nobody knows whether it is healthy."

      # An invalid file or an unset variable stops a run before any determiner has a state.
      - alert: GameableRunStopped
        expr: gameable_run_exit_code != 0 unless ignoring (determiner, state) gameable_determiner_state
        labels: {severity: warning}
        annotations:
          summary: "The run {{ $labels.run }} stopped with exit {{ $value }}, and checked nothing."

      # The file keeps its last answer for ever. Allow a little more than the time between two runs.
      - alert: GameableNotRunning
        expr: time() - gameable_run_timestamp_seconds > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.run }} was {{ $value | humanizeDuration }} ago."

      - alert: GameableAbsent
        expr: absent(gameable_run_timestamp_seconds)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No file of gameable's is being collected.
