---
# Example Prometheus rules for reports/verify.prom. They suit a verify.yml that runs every hour.
groups:
  - name: npuops
    rules:
      - alert: NpuopsReportStale
        expr: time() - npuops_report_timestamp_seconds > 3 * 3600 or absent(npuops_report_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: verify.yml has written no report for three hours.

      - alert: NpuopsFault
        expr: npuops_findings{level="fault"} > 0
        labels: {severity: critical}
        annotations:
          summary: Something in the cluster does not work. See verify.html.

      - alert: NpuopsDrift
        expr: npuops_findings{level="drift"} > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The cluster differs from its plan. See verify.html.

      - alert: NpuopsEtcdNearQuota
        expr: npuops_etcd_file_bytes / npuops_etcd_quota_bytes >= 0.8
        labels: {severity: critical}
        annotations:
          summary: An etcd file is near its quota, where all writes stop. Run maintain_etcd.yml.

      - alert: NpuopsBackupOld
        expr: time() - npuops_etcd_backup_timestamp_seconds > 2 * 86400 or npuops_etcd_backup_found == 0
        labels: {severity: warning}
        annotations:
          summary: etcd has no backup from the last two days. Run backup_etcd.yml.

      - alert: NpuopsChipsLost
        expr: npuops_chips_unhealthy + npuops_chips_missing > 0
        labels: {severity: warning}
        annotations:
          summary: NPUs are unhealthy or missing. verify.html names the workers.

      - alert: NpuopsRequestsRejected
        expr: increase(npuops_apiserver_rejected_requests[3h]) > 0
        labels: {severity: warning}
        annotations:
          summary: An API server has rejected requests for load.
