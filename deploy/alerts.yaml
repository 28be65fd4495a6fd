# Prometheus alert rules for `unwedge audit -o prometheus`, run every hour as in cronjob.yaml.
groups:
  - name: unwedge
    rules:
      - alert: UnwedgeNamespaceStuck
        expr: unwedge_namespace_terminating_seconds > 1800
        labels:
          severity: warning
        annotations:
          summary: "Namespace {{ $labels.namespace }} is stuck in Terminating; run: unwedge explain {{ $labels.namespace }}"
      - alert: UnwedgeHighFindings
        expr: sum without (namespace, severity) (unwedge_findings{severity="high"}) > 0
        # Two audits must agree.
        for: 90m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} findings of cause {{ $labels.cause }}; run: unwedge audit"
      - alert: UnwedgeClusterUnread
        expr: unwedge_up == 0
        for: 90m
        labels:
          severity: warning
        annotations:
          summary: "unwedge cannot read {{ $labels.context }}"
      - alert: UnwedgeSeesLess
        expr: unwedge_gaps > unwedge_gaps offset 1d
        for: 90m
        labels:
          severity: info
        annotations:
          summary: unwedge cannot read types that it read yesterday, or that are new; check its ClusterRole
      - alert: UnwedgeNotRunning
        expr: time() - unwedge_last_run_timestamp_seconds > 3 * 3600 or absent(unwedge_last_run_timestamp_seconds)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No audit has reported for three hours
