apiVersion: apps/v1
kind: Deployment
metadata:
  name: flagline-worker
spec:
  # No `replicas`: worker-scaling.yaml sets them.
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: flagline
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: flagline
          args: [run, --config, /etc/flagline/flagline.toml]
          env:
            - name: FLAGLINE_REDIS__URL
              valueFrom:
                secretKeyRef: { name: flagline, key: redis-url }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          # A worker that waits for Kafka or Redis is live but not ready, so it is not restarted.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 384Mi }
            limits: { cpu: "1", memory: 512Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            # No `subPath`: such a mount never sees a change.
            - { name: config, mountPath: /etc/flagline, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: flagline }
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
