# For `promtool test rules`. Each rule has a series that must fire it and one that must not.
rule_files: [../../user/deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="bursar",instance="a"}', values: 1 1 0x10}
      - {series: 'up{job="bursar",instance="restarted"}', values: 1x7 0 0 1 1}
      - {series: 'bursar_policy_stale{instance="a"}', values: 0 1x10}
      - {series: 'bursar_policy_stale{instance="b"}', values: 0 1 0x10}
      - {series: 'bursar_lost_events_total{instance="a",cause="fds"}', values: 0x5 7x5}
      - {series: 'bursar_lost_events_total{instance="a",cause="tasks"}', values: 3x11}
      - {series: 'bursar_lost_events_total{instance="a",cause="details"}', values: 0+9x11}
      - {series: 'bursar_watch_breaches_total{watch="app",command="web"}', values: 0x5 1x5}
      - {series: 'bursar_watch_breaches_total{watch="app",command="db"}', values: 2x11}
    alert_rule_test:
      - eval_time: 9m
        alertname: BursarDown
        exp_alerts:
          - exp_labels: {severity: warning, job: bursar, instance: a}
            exp_annotations: {summary: bursar on a does not answer.}
      - eval_time: 9m
        alertname: BursarPolicyStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "bursar on a refused its new policy, and keeps the old one."}
      - eval_time: 9m
        alertname: BursarBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cause: fds}
            exp_annotations: {summary: bursar on a had no room for some fds.}
      - eval_time: 9m
        alertname: BursarBudgetExceeded
        exp_alerts:
          - exp_labels: {severity: warning, watch: app, command: web}
            exp_annotations: {summary: web exceeded a budget of the watch app.}

  - interval: 1m
    input_series:
      - {series: 'bursar_watch_growth{command="leaks",kind="fds"}', values: 0+1x120}
      - {series: 'bursar_watch_growth{command="pool",kind="fds"}', values: 0+2x10 20x110}
      - {series: 'bursar_watch_growth{command="busy",kind="fds"}', values: 0x70 500x50}
      - {series: 'bursar_watch_wait_seconds_total{command="starved"}', values: 0+40x120}
      - {series: 'bursar_watch_cpu_seconds_total{command="starved"}', values: 0+10x120}
      - {series: 'bursar_watch_wait_seconds_total{command="idle"}', values: 0+2x120}
      - {series: 'bursar_watch_cpu_seconds_total{command="idle"}', values: 0+1x120}
      - {series: 'bursar_watch_accounts{watch="typo"}', values: 0x120}
      - {series: 'bursar_watch_accounts{watch="app",command="old"}', values: 0x120}
      - {series: 'bursar_watch_accounts{watch="app",command="new"}', values: 1x120}
    alert_rule_test:
      - eval_time: 115m
        alertname: BursarLeak
        exp_alerts:
          - exp_labels: {severity: warning, command: leaks, kind: fds}
            exp_annotations:
              summary: leaks keeps gaining fds; the growth lines in bursar's log have the stacks.
      - eval_time: 60m
        alertname: BursarStarved
        exp_alerts:
          - exp_labels: {severity: info, command: starved}
            exp_annotations: {summary: starved waits for a CPU longer than it runs.}
      - eval_time: 60m
        alertname: BursarWatchEmpty
        exp_alerts:
          - exp_labels: {severity: warning, watch: typo}
            exp_annotations: {summary: The watch typo matches no process.}
