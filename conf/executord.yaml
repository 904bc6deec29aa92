# An example config. Check it with `executord -c FILE --check`, and see every resolved value with
# `--print`. Saving the file reloads it. docs/configuration.md lists all keys.

# Without these two, root uses /run/executord/ and /var/lib/executord/, and other users their
# XDG folders. Relative paths start at this file's folder.
# socket: executord.sock
# database: executord.db      # or postgresql://user@host/name, shared by many hosts

# socket_group: executord     # who may connect
# admins: ["@ops"]            # who may change executors and read every task
# listen: 127.0.0.1:9470      # the web console, the JSON API and /metrics

shutdown_timeout: 30s         # how long a stop waits for running tasks

# Rejections, failed tasks, long runs and a refused config are logged by default.
# docs/monitoring.md lists every alert.
# alerts:
#   deliver_to: notify        # an executor, which gets each alert as a JSON task
#   queue_use: 80%
#   wait: 30s

# Concurrency limits that executors share.
resources:
  orders-db: 20

# Business types: a service names one, and the numbers stay here. Three are built in:
#   cpu     N+1 threads; when the queue is full, the caller waits     (N = usable CPUs)
#   io      2N threads, growing to 4N once a task has waited 100ms
#   burst   0 to 8N threads, a short queue that drops its oldest task, nothing stored
types:
  payments:
    type: io
    timeout: 30s
    retry: {attempts: 10, backoff: 2s, max_backoff: 10m}
    breaker: {failures: 20, probe: 5s}
    uses: [orders-db]

executors:
  # A process per task: the payload is its stdin, and its stdout the result. Tasks are stored
  # before they run, and survive a crash.
  #   executorctl submit checksums hello --wait
  checksums:
    type: cpu
    command: [sha256sum]

  # Tasks that may be lost under load stay in memory.
  word-counts:
    core: 1
    max: N+1
    durable: false
    queue: 100
    reject: discard_oldest
    command: [wc, -w]

  # No handler: the pool lives in the services that open it, and only its settings are here.
  search-fanout:
    type: io
    # autoscale: {min: 2, target_wait: 50ms}    # core follows the load, up to max

  # A long-lived process for each thread.
  # thumbnails:
  #   type: cpu
  #   worker: [python3, thumbs.py]
  #   max_tasks: 10_000
  #   max_memory: 512MiB
  #   env_file: thumbs.env

  # A POST per task.
  # charges:
  #   type: payments
  #   max: 16
  #   rate: 100/s
  #   http: https://billing.example.com/charge
  #   headers:
  #     Content-Type: application/json
  #     Authorization: {file: billing.token, prefix: "Bearer "}
