# For `promtool test rules`. The cluster `well` must set off nothing.
rule_files: [../deploy/alerts.yaml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - {series: 'unwedge_namespace_terminating_seconds{context="ill",namespace="shop"}', values: 7200+0x400}
      - {series: 'unwedge_namespace_terminating_seconds{context="well",namespace="cart"}', values: 90+0x400}
      - {series: 'unwedge_findings{context="ill",namespace="shop",cause="finalizer",severity="high"}', values: 2+0x400}
      - {series: 'unwedge_findings{context="ill",namespace="cart",cause="finalizer",severity="high"}', values: 1+0x400}
      - {series: 'unwedge_findings{context="well",namespace="",cause="webhook-down",severity="low"}', values: 1+0x400}
      - {series: 'unwedge_up{context="ill"}', values: 0+0x400}
      - {series: 'unwedge_up{context="well"}', values: 1+0x400}
      - {series: 'unwedge_gaps{context="ill"}', values: 1+0x290 3+0x100}
      - {series: 'unwedge_gaps{context="well"}', values: 1+0x400}
      - {series: 'unwedge_last_run_timestamp_seconds{context="ill"}', values: 0+0x400}
      - {series: 'unwedge_last_run_timestamp_seconds{context="well"}', values: 0+300x400}
    alert_rule_test:
      - eval_time: 10m
        alertname: UnwedgeNamespaceStuck
        exp_alerts:
          - exp_labels: {context: ill, namespace: shop, severity: warning}
            exp_annotations: {summary: "Namespace shop is stuck in Terminating; run: unwedge explain shop"}
      - {eval_time: 1h, alertname: UnwedgeHighFindings, exp_alerts: []}
      - eval_time: 2h
        alertname: UnwedgeHighFindings
        exp_alerts:
          - exp_labels: {context: ill, cause: finalizer, severity: warning}
            exp_annotations: {summary: "3 findings of cause finalizer; run: unwedge audit"}
      - eval_time: 2h
        alertname: UnwedgeClusterUnread
        exp_alerts:
          - exp_labels: {context: ill, severity: warning}
            exp_annotations: {summary: unwedge cannot read ill}
      - eval_time: 27h
        alertname: UnwedgeSeesLess
        exp_alerts:
          - exp_labels: {context: ill, severity: info}
            exp_annotations: {summary: "unwedge cannot read types that it read yesterday, or that are new; check its ClusterRole"}
      - {eval_time: 2h, alertname: UnwedgeNotRunning, exp_alerts: []}
      - eval_time: 4h
        alertname: UnwedgeNotRunning
        exp_alerts:
          - exp_labels: {context: ill, severity: warning}
            exp_annotations: {summary: No audit has reported for three hours}
  - interval: 5m
    input_series: []
    alert_rule_test:
      - eval_time: 1h
        alertname: UnwedgeNotRunning
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No audit has reported for three hours}
