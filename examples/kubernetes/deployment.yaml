apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorings
spec:
  replicas: 1
  strategy: {type: Recreate} # Two would fight for the stacks' locks.
  selector:
    matchLabels: {app: moorings}
  template:
    metadata:
      labels: {app: moorings}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: moorings
      # On SIGTERM the steps in flight finish. A kill in mid-step leaves a lock behind.
      terminationGracePeriodSeconds: 3600
      # No user or group id: OpenShift assigns them, and elsewhere each image has its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: git, emptyDir: {}}
        - {name: tmp, emptyDir: {medium: Memory}} # Holds the keys during a run.
      initContainers:
        - name: clone
          image: registry.example.com/git-sync:v4 # Your copy of the Kubernetes project's git-sync.
          args: [--one-time]
          envFrom:
            - configMapRef: {name: moorings}
            - secretRef: {name: moorings-git}
          volumeMounts:
            - {name: git, mountPath: /git}
            - {name: tmp, mountPath: /tmp, subPath: git}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: moorings
          image: registry.example.com/moorings:latest
          args: [watch, --interval=5m, "--listen=0.0.0.0:9090"]
          envFrom:
            - configMapRef: {name: moorings}
            - secretRef: {name: moorings}
          resources:
            # Stacks run at once as far as this allows: 400 MB for each, and for each AWS account in it.
            requests: {cpu: "1", memory: 8Gi}
            limits: {memory: 8Gi}
          volumeMounts:
            - {name: git, mountPath: /git, readOnly: true}
            - {name: tmp, mountPath: /tmp, subPath: moorings}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: metrics, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
        - name: git-sync
          image: registry.example.com/git-sync:v4 # Your copy of the Kubernetes project's git-sync.
          args:
            - --period=30s
            - --stale-worktree-timeout=4h # A round keeps reading the commit that it began with.
            - --max-failures=-1
            - --http-bind=:9091
            - --http-metrics # Only these tell a stalled sync from a quiet repository.
          ports:
            - {name: git-metrics, containerPort: 9091}
          envFrom:
            - configMapRef: {name: moorings}
            - secretRef: {name: moorings-git}
          volumeMounts:
            - {name: git, mountPath: /git}
            - {name: tmp, mountPath: /tmp, subPath: git}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
