# Prometheus rules for the metrics of `auditline export prometheus`. Adjust the thresholds to your traffic.
groups:
  - name: auditline
    rules:
      # A tool's series starts at the count of its first runs, which increase() ignores. So a series that some scrape
      # in the range lacks counts in full. After a prune, both metrics get a new `generation` label, so none does.
      - record: auditline:runs:increase10m
        expr: |
          (
            auditline_runs_total
            and
            count_over_time(auditline_runs_total[10m])
              < ignoring (server, tool, outcome) group_left () count_over_time(auditline_evidence_lines[10m])
          )
          or
          (auditline_runs_total - min_over_time(auditline_runs_total[10m]))

      - alert: AuditlineToolBlocked
        expr: time() - auditline_last_blocked_timestamp_seconds < 3600
        labels:
          severity: warning
        annotations:
          summary: "A guard blocked a call of {{ $labels.tool }} in the last hour"

      - alert: AuditlineCallBurst
        expr: sum without (outcome) (auditline:runs:increase10m) >= 500
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} calls of {{ $labels.tool }} in 10 minutes"

      - alert: AuditlineFailureBurst
        expr: sum without (outcome) (auditline:runs:increase10m{outcome=~"failed|timeout"}) >= 20
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} calls of {{ $labels.tool }} failed in 10 minutes"

      - alert: AuditlineEvidenceDamaged
        expr: auditline_evidence_limits{limit=~"damaged_lines|unread_files"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The evidence has {{ $labels.limit }}; run auditline check"

      # The textfile collector keeps serving the last file, so the other alerts would stay silent.
      - alert: AuditlineExportStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?auditline[.]prom"} > 900
        labels:
          severity: warning
        annotations:
          summary: "auditline export prometheus has not succeeded for 15 minutes"
