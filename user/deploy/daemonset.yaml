# One agent on each node. It watches every container, and serves `bursar run` to the pods that
# mount the host's /run/bursar. The namespace must allow host PIDs and host paths.
apiVersion: v1
kind: ConfigMap
metadata:
  name: bursar
data:
  agent.ini: |
    [watch containers]
    cgroup = cri-containerd-*.scope
    cgroup = crio-[0-9a-f][0-9a-f]*.scope
    warm-up = 5m
    settle = 10m
    every = 2m

    [maximum]
    cpu = 4h
    max-threads = 4000
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bursar
spec:
  # The new agent takes the socket before the old one is told to drain, so no job finds none.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: bursar}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bursar}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9749"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # On TERM the agent waits for the running jobs.
      terminationGracePeriodSeconds: 7200
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      containers:
        - name: bursar
          image: bursar:0.1.0
          args: [serve, --take-over, --policy, /etc/bursar/agent.ini, --listen, "0.0.0.0:9749"]
          ports:
            - name: metrics
              containerPort: 9749
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          # No liveness probe: a restart would end the jobs that are under a budget.
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 15
            periodSeconds: 30
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, KILL, SYS_PTRACE]
          volumeMounts:
            - {name: policy, mountPath: /etc/bursar, readOnly: true}
            - {name: socket, mountPath: /run/bursar}
      volumes:
        - name: policy
          configMap:
            name: bursar
        - name: socket
          hostPath: {path: /run/bursar, type: DirectoryOrCreate}
