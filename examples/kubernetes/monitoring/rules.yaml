# Put it in the Deployment's namespace, with the labels that your Prometheus's ruleSelector asks for.
# Page for `critical` only. docs/service.md#alerts says what to do about each alert.
# The times suit --interval=5m: `for: 10m` waits until a second round has seen the same.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: moorings
spec:
  groups:
    - name: moorings-network
      rules:
        - alert: MooringsLinkDown
          expr: |
            max by (namespace, link, key, stack, requester, accepter, peering) (moorings_link_info)
            and on (namespace, key, stack) (moorings_link_down == 1 unless moorings_link_held == 1)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Link {{ $labels.link }} between {{ $labels.requester }} and {{ $labels.accepter }} is down.
            description: Its peering connection, a route or a rule is missing or diverted. Run `moorings drift --who`.

        # Anyone can ask for a peering, so a request that nobody has accepted does not page.
        - alert: MooringsLinkUnmanaged
          expr: |
            max by (namespace, link, key, requester, accepter, peering) (moorings_link_info{stack=""})
            and on (namespace, key) moorings_link_state{state="unmanaged"} == 1
            unless on (namespace, key) moorings_link_state{state="pending"} == 1
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Unmanaged peering {{ $labels.peering }} joins {{ $labels.requester }} and {{ $labels.accepter }}.
            description: No file declares it. `moorings drift --who` tells who made it. Delete it, or declare it.

        - alert: MooringsFlowBroken
          expr: |
            max without (instance, pod) (moorings_flow_holds == 0 unless moorings_flow_untold == 1)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: >-
              Traffic from {{ $labels.from }} to {{ $labels.to }} is not {{ $labels.expect }},
              as {{ $labels.flows }} promises.
            description: Run `moorings check` to see the hop.

        - alert: MooringsLinkUnknown
          expr: |
            max by (namespace, link, key, stack) (moorings_link_state{state="unknown"} == 1)
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: The state of link {{ $labels.link }} is not known.
            description: It may be down without a page. Mend the round's errors.

        - alert: MooringsFlowUntold
          expr: |
            max without (instance, pod) (moorings_flow_untold == 1)
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: The flow from {{ $labels.from }} to {{ $labels.to }} in {{ $labels.flows }} cannot be judged.
            description: It may be broken without a page. Run `moorings check` to see why.

        # All that the alerts above leave out.
        - alert: MooringsLinkNotHealthy
          expr: |
            max by (namespace, link, key, stack, state) (moorings_link_state{state!="healthy"} == 1)
            unless on (namespace, key, stack) (
              moorings_link_down == 1
              or moorings_link_held == 1
              or moorings_link_state{state="unknown"} == 1
              or (
                moorings_link_state{state="unmanaged", stack=""} == 1
                unless ignoring (state) moorings_link_state{state="pending"} == 1
              )
            )
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Link {{ $labels.link }} has been {{ $labels.state }} for an hour.
            description: Run `moorings status` to see why.

    - name: moorings-rounds
      rules:
        - alert: MooringsRepairFailed
          expr: |
            max by (namespace, stack, item) (moorings_round_errors{cause="repair"})
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ or $labels.item "An item" }} in {{ $labels.stack }} was changed outside, and the repair failed.
            description: The log lines with the cause `repair` have the cloud's answer.

        - alert: MooringsInventoryInvalid
          expr: |
            max by (namespace, code, file) (moorings_round_errors{cause="inventory"})
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.file }} has the error {{ $labels.code }}."
            description: What depends on it is neither applied nor repaired. Run `moorings validate`.

        - alert: MooringsRoundsFailing
          expr: |
            max by (namespace, code, cause, stack) (moorings_round_errors{cause=~"change|other"})
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Rounds keep meeting the error {{ $labels.code }}{{ with $labels.stack }} in {{ . }}{{ end }}.
            description: The log lines with this code have the item and the remedy.

        - alert: MooringsStackRefused
          expr: |
            max by (namespace, stack) (moorings_stack_result{result="refused"} == 1)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Stack {{ $labels.stack }} is refused.
            description: Nothing in it is applied or repaired. `moorings preview` shows what would allow it.

        - alert: MooringsDriftPersists
          expr: |
            max by (namespace, stack) (moorings_stack_drifted_resources > 0)
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Each round of the last hour has found outside changes in {{ $labels.stack }}.
            description: Nothing repairs them, or another tool makes them again. Run `moorings drift --who`.

    - name: moorings-service
      rules:
        # It also fires if git-sync has died, or is not scraped.
        - alert: MooringsInventoryStale
          expr: |
            max by (namespace, pod, commit) (moorings_info)
            unless on (namespace, pod) increase(git_sync_count_total{status=~"success|noop"}[10m]) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: git-sync has stalled, and Moorings stays at commit {{ or $labels.commit "unknown" }}.
            description: Merged changes and holds do not reach it. Read the log of the container git-sync.

        - alert: MooringsRoundsStalled
          expr: |
            sum by (namespace, pod) (increase(moorings_rounds_total[15m])) == 0
          for: 45m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} has not finished a round for 45 minutes or more."
            description: Its metrics are that old. The log's last lines show the step that it waits for.

        - alert: MooringsDown
          expr: |
            up{job="moorings", container="moorings"} == 0 or absent(up{job="moorings", container="moorings"})
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: Moorings is not running, or cannot be scraped.
            description: No link is watched. Look at the Deployment's pod and the PodMonitor.
