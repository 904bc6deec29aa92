# Alert rules for executord. List this file under rule_files in prometheus.yml.
groups:
  - name: executord
    rules:
      - alert: ExecutorRejecting
        expr: sum without (cause) (increase(executord_rejected_total{cause!="shutdown"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.executor }} is refusing tasks"
          description: "On {{ $labels.instance }}, run: executorctl doctor {{ $labels.executor }}"

      - alert: ExecutorDroppingTasks
        expr: >-
          sum without (state) (increase(executord_finished_total{state=~"discarded|expired"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.executor }} keeps discarding tasks, or letting them expire"
          description: "On {{ $labels.instance }}, run: executorctl doctor {{ $labels.executor }}"

      - alert: ExecutorBackedUp
        expr: executord_oldest_wait_seconds > 60 and executord_paused == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A task of {{ $labels.executor }} has waited {{ $value | humanizeDuration }}"
          description: "On {{ $labels.instance }}, run: executorctl doctor {{ $labels.executor }}"

      - alert: ExecutorNeverGrows
        expr: >-
          executord_oldest_wait_seconds > 10
          and executord_threads < executord_max_threads
          and executord_active_threads == executord_threads > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.executor }} has tasks waiting, yet stays below max"
          description: "On {{ $labels.instance }}, run: executorctl doctor {{ $labels.executor }}"

      - alert: ExecutorBacklogNearlyFull
        expr: executord_backlog_tasks > 0.8 * executord_backlog_limit_tasks
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The backlog of {{ $labels.executor }} is over 80% of its limit"
          description: "On {{ $labels.instance }}, run: executorctl doctor {{ $labels.executor }}"

      - alert: ExecutorTaskRunningLong
        expr: executord_longest_run_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "A task of {{ $labels.executor }} has run for {{ $value | humanizeDuration }}"
          description: "On {{ $labels.instance }}, run: executorctl running {{ $labels.executor }}"

      - alert: ExecutorFailedTasks
        expr: >-
          executord_failed_tasks > 0
          or sum without (state) (increase(executord_finished_total{state="failed"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.executor }} has tasks that failed for good"
          description: >-
            On {{ $labels.instance }}, run: executorctl tasks {{ $labels.executor }} --state failed

      - alert: ExecutorHandlerDown
        expr: executord_handler_down == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The handler of {{ $labels.executor }} cannot start, or its breaker is open"
          description: "On {{ $labels.instance }}, run: executorctl doctor {{ $labels.executor }}"

      - alert: ExecutordConfigRefused
        expr: executord_config_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The config file on disk is not in force
          description: "On {{ $labels.instance }}, run: executorctl reload"

      - alert: ExecutordStoreFailing
        expr: executord_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The database cannot be written, so durable tasks are refused
          description: "On {{ $labels.instance }}, run: executorctl doctor"
