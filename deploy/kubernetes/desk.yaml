apiVersion: apps/v1
kind: Deployment
metadata:
  name: flagline-desk
spec:
  # One pod owns the SQLite file. On PostgreSQL, drop the volume and run as many as you like.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: flagline
      app.kubernetes.io/component: desk
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: desk
          image: flagline
          args: [desk, --config, /etc/flagline/flagline.toml]
          ports:
            - { name: http, containerPort: 8090 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150  # a migration may take minutes
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { cpu: "1", memory: 768Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/flagline, readOnly: true }
            - { name: data, mountPath: /var/lib/flagline }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: flagline }
        - name: data
          persistentVolumeClaim: { claimName: flagline-desk }
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: flagline-desk
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: flagline-desk
spec:
  selector:
    app.kubernetes.io/name: flagline
    app.kubernetes.io/component: desk
  ports:
    - { name: http, port: 8090, targetPort: http }
