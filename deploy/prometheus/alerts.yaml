# Alerts for txco. Scrape each node's admin listener at least once a minute, under the job name "txco".
groups:
  - name: txco-nodes
    rules:
      - alert: TxcoNodeDown
        expr: up{job="txco"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Prometheus cannot reach this txco node
          description: See whether it runs, and read the end of its log.
      - alert: TxcoNoNodeReady
        expr: sum(txco_ready) == 0 or absent(txco_ready)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No txco node is ready, so no secret is handed over
          description: Check the store. Then run txco doctor on a node.
      - alert: TxcoNodeNotReady
        expr: txco_ready == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: This node is not ready
          description: Run txco doctor on it. A new node may still be catching up.
      - alert: TxcoNodeRestarting
        expr: changes(process_start_time_seconds{job="txco"}[30m]) > 3
        labels: { severity: warning }
        annotations:
          summary: This node keeps restarting
          description: Read the log of its last run, and check its memory limit.
      - alert: TxcoNodeBehind
        expr: txco_lag_events > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: This node stays far behind its store
          description: Give it more CPU, or a faster connection to the store.
      - alert: TxcoFileDescriptorsLow
        expr: process_open_fds{job="txco"} / process_max_fds > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: This node is running out of file descriptors
          description: Raise its limit on open files.

  - name: txco-ledgers
    rules:
      - alert: TxcoLedgerStopped
        expr: txco_ledgers_stopped > 0
        labels: { severity: critical }
        annotations:
          summary: This node has stopped a ledger that it cannot trust
          description: The store may have been altered or put back. The log names the tenant, the position and the cause.
      - alert: TxcoStorageFailing
        expr: increase(txco_storage_failures_total[3m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: This node's store or state files keep failing
          description: Check the database and the disk. The log has the cause under "storage failed".
      - alert: TxcoRequestsUnavailable
        expr: >-
          sum by (job, instance) (rate(txco_presentations_total{outcome="unavailable"}[5m]))
          / sum by (job, instance) (rate(txco_presentations_total[5m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: This node cannot decide over 5% of the requests for secrets
          description: Check the store, and the ops that _grant rules call.
      - alert: TxcoBackgroundJobFailing
        expr: increase(txco_reactor_failures_total{reactor!="leases"}[10m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The background job {{ $labels.reactor }} keeps failing
          description: The node's log has the cause.
      - alert: TxcoBackgroundJobBehind
        expr: txco_reactor_backlog{reactor=~"expiry|erasure|leases"} > 100
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The background job {{ $labels.reactor }} is not keeping up
          description: Check the node's CPU, and the time that its store takes to commit.

  - name: txco-callers
    rules:
      - alert: TxcoForgedTokens
        expr: increase(txco_forged_tokens_total[10m]) > 10
        labels: { severity: warning }
        annotations:
          summary: Run tokens that do not verify are being presented
          description: Someone is guessing, or work is calling the wrong chassis.
      - alert: TxcoCredentialsRefused
        expr: sum by (job, instance) (increase(txco_refused_calls_total[10m])) > 100
        labels: { severity: warning }
        annotations:
          summary: Many API calls are being refused
          description: See whose they are with txco trace --type CredentialRefused.
      - alert: TxcoIssuerKeysUnavailable
        expr: increase(txco_sign_ins_total{outcome="keys_unavailable"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Sign-ins fail because an issuer's keys cannot be fetched
          description: Check the issuer, and --allow-egress.
      - alert: TxcoCallersThrottled
        expr: increase(txco_throttled_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A caller keeps passing the rate for one {{ $labels.rate }}
          description: Find it in the log by the status 429. Slow it down, or raise that rate.

  - name: txco-leases
    rules:
      - alert: TxcoLeaseNotRevoked
        expr: increase(txco_reactor_failures_total{reactor="leases"}[3m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A run's credential cannot be revoked or extended at its source
          description: It may still work after its run has ended. See which and why with txco lease list.
      - alert: TxcoLeasesNotIssued
        expr: increase(txco_leases_total{outcome="failed"}[10m]) > 2
        labels: { severity: warning }
        annotations:
          summary: Credentials for runs cannot be made
          description: See why with txco lease list.
      - alert: TxcoStrayLeaseSwept
        expr: increase(txco_leases_total{outcome="swept"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: A source held a credential that no live lease accounts for
          description: It has been removed. That is expected after a restore; otherwise find out who made it.

  - name: txco-feeds
    rules:
      - alert: TxcoFeedFailing
        expr: txco_feeds_failing > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A feed cannot deliver its events
          description: See which and why with txco feed list.
      - alert: TxcoFeedBehind
        expr: txco_feed_lag_events > 10000
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A feed is far behind its ledger
          description: See which with txco feed list, and check how fast its receiver answers.

  - name: txco-witnesses
    rules:
      - alert: TxcoWitnessDisagrees
        expr: txco_witnesses_disagreeing > 0
        labels: { severity: critical }
        annotations:
          summary: A witness has seen another history than the ledger's
          description: The store may have been put back or altered. See which witness with txco witness list.
      - alert: TxcoWitnessFailing
        expr: txco_witnesses_failing > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A witness is not cosigning
          description: See which and why with txco witness list.
