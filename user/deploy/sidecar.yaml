# bursar as a native sidecar (Kubernetes 1.29 or later). Put in your image, command and policy.
apiVersion: v1
kind: ConfigMap
metadata:
  name: bursar-sidecar
data:
  agent.ini: |
    [watch app]
    command = my-server
    warm-up = 2m
    # A breach is logged and counted. Add `enforce = kill` to have it end the container.
    max-fds = 5000
---
apiVersion: v1
kind: Pod
metadata:
  name: my-server
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9749"
spec:
  shareProcessNamespace: true
  initContainers:
    - name: bursar
      image: bursar:0.1.0
      restartPolicy: Always
      args: [serve, --sidecar, --policy, /etc/bursar/agent.ini, --listen, "0.0.0.0:9749"]
      ports:
        - name: metrics
          containerPort: 9749
      startupProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 1
        failureThreshold: 60
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        timeoutSeconds: 15
        periodSeconds: 30
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 512Mi}
      securityContext:
        # Only root's process gets the capabilities that are added.
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          add: [BPF, PERFMON, KILL, SYS_PTRACE]
      volumeMounts:
        - {name: policy, mountPath: /etc/bursar, readOnly: true}
  containers:
    - name: app
      image: my-server:1.0
  volumes:
    - name: policy
      configMap:
        name: bursar-sidecar
