# For `promtool test rules`: each alert is silent at first, fires, and ends.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series: [{series: 'hubd_actions_total{result="failed"}', values: 0x4 1x30}]
    alert_rule_test:
      - {alertname: HubdActionFailed, eval_time: 4m}
      - alertname: HubdActionFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, result: failed}
            exp_annotations:
              summary: "A write failed or was interrupted"
              description: "See `hubtui log 'type:job outcome:failed,interrupted'`."
      - {alertname: HubdActionFailed, eval_time: 20m}
  - interval: 1m
    input_series: [{series: 'hubd_upstream_up{upstream="n8n"}', values: 1 0 0 1 0x9 1x9}]
    alert_rule_test:
      - {alertname: HubdUpstreamDown, eval_time: 7m}
      - alertname: HubdUpstreamDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: n8n}
            exp_annotations:
              summary: "Upstream n8n is down"
              description: "`hubtui status` has its last error."
      - {alertname: HubdUpstreamDown, eval_time: 16m}
  - interval: 1m
    input_series: [{series: 'hubd_pending_requests', values: 0 1x14 0x9}]
    alert_rule_test:
      - {alertname: HubdRequestWaiting, eval_time: 9m}
      - alertname: HubdRequestWaiting
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Requests have been waiting for ten minutes"
              description: "Decide them in hubtui before they expire."
      - {alertname: HubdRequestWaiting, eval_time: 18m}
  - interval: 1m
    input_series: [{series: 'hubd_journal_failing', values: 0 0 1x4 0x4}]
    alert_rule_test:
      - {alertname: HubdJournalFailing, eval_time: 2m}
      - alertname: HubdJournalFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The journal cannot be written, so calls are refused"
              description: "`hubtui status` says why; check the disk or the database."
      - {alertname: HubdJournalFailing, eval_time: 9m}
  - interval: 1m
    input_series: [{series: 'up{job="hubd"}', values: 1 1 0x4 1x4}]
    alert_rule_test:
      - {alertname: HubdDown, eval_time: 3m}
      - alertname: HubdDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: hubd}
            exp_annotations:
              summary: "hubd does not answer"
              description: "See its log, and run `hubd doctor`."
      - {alertname: HubdDown, eval_time: 9m}
  - interval: 1m
    input_series: [{series: 'hubd_config_failing', values: 0 1x14 0x9}]
    alert_rule_test:
      - {alertname: HubdConfigRefused, eval_time: 9m}
      - alertname: HubdConfigRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The config file is refused, and the next start will fail"
              description: "`hubd check` names the line."
      - {alertname: HubdConfigRefused, eval_time: 18m}
  - interval: 1m
    input_series: [{series: 'hubd_output_failing{output="telegram 1"}', values: 0 1x19 0x9}]
    alert_rule_test:
      - {alertname: HubdOutputFailing, eval_time: 14m}
      - alertname: HubdOutputFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, output: telegram 1}
            exp_annotations:
              summary: "Nothing reaches telegram 1"
              description: "`hubtui status` has its last error."
      - {alertname: HubdOutputFailing, eval_time: 23m}
