# Prometheus rules. The first expects the scrape job to be called `bursar`.
groups:
  - name: bursar
    rules:
      - alert: BursarDown
        expr: up{job="bursar"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: bursar on {{ $labels.instance }} does not answer.

      # A pool that replaces its connections has growth too, but its floor does not rise.
      - alert: BursarLeak
        expr: >
          min_over_time(bursar_watch_growth[30m])
            > min_over_time(bursar_watch_growth[30m] offset 30m)
          and min_over_time(bursar_watch_growth[30m] offset 30m)
            > min_over_time(bursar_watch_growth[30m] offset 1h)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.command }} keeps gaining {{ $labels.kind }};
            the growth lines in bursar's log have the stacks.

      - alert: BursarBudgetExceeded
        expr: increase(bursar_watch_breaches_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.command }} exceeded a budget of the watch {{ $labels.watch }}."

      - alert: BursarStarved
        expr: >
          rate(bursar_watch_wait_seconds_total[10m]) > 0.1
          and rate(bursar_watch_wait_seconds_total[10m]) > rate(bursar_watch_cpu_seconds_total[10m])
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.command }} waits for a CPU longer than it runs."

      - alert: BursarWatchEmpty
        expr: sum without (command) (bursar_watch_accounts) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The watch {{ $labels.watch }} matches no process.

      - alert: BursarBlind
        expr: increase(bursar_lost_events_total{cause=~"tasks|fds|leaks"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: bursar on {{ $labels.instance }} had no room for some {{ $labels.cause }}.

      - alert: BursarPolicyStale
        expr: bursar_policy_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: bursar on {{ $labels.instance }} refused its new policy, and keeps the old one.
