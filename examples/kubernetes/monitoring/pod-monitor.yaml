# Put it in the Deployment's namespace, with the labels that your Prometheus's podMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: moorings
spec:
  jobLabel: app # The rules look for job="moorings".
  selector:
    matchLabels: {app: moorings}
  podMetricsEndpoints:
    - {port: metrics, path: /metrics, interval: 30s}
    - {port: git-metrics, path: /metrics, interval: 30s}
