# Alert rules for hubd. HubdDown expects the scrape job to be called "hubd".
groups:
  - name: hubd
    rules:
      - alert: HubdActionFailed
        expr: increase(hubd_actions_total{result="failed"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A write failed or was interrupted"
          description: "See `hubtui log 'type:job outcome:failed,interrupted'`."
      - alert: HubdUpstreamDown
        expr: hubd_upstream_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Upstream {{ $labels.upstream }} is down"
          description: "`hubtui status` has its last error."
      - alert: HubdRequestWaiting
        expr: hubd_pending_requests > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests have been waiting for ten minutes"
          description: "Decide them in hubtui before they expire."
      - alert: HubdJournalFailing
        expr: hubd_journal_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The journal cannot be written, so calls are refused"
          description: "`hubtui status` says why; check the disk or the database."
      - alert: HubdDown
        expr: up{job="hubd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "hubd does not answer"
          description: "See its log, and run `hubd doctor`."
      - alert: HubdConfigRefused
        expr: hubd_config_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The config file is refused, and the next start will fail"
          description: "`hubd check` names the line."
      - alert: HubdOutputFailing
        expr: hubd_output_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nothing reaches {{ $labels.output }}"
          description: "`hubtui status` has its last error."
