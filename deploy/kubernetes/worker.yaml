# All state is in Kafka, so a worker needs no volume and no identity of its own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamconf
  labels: {app.kubernetes.io/name: streamconf}
spec:
  replicas: 2 # any beyond the number of partitions stand by
  selector:
    matchLabels: {app.kubernetes.io/name: streamconf}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamconf}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # On SIGTERM a worker commits its batch and leaves the group, which hands its partitions on.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Else a Service named streamconf-metrics would set STREAMCONF_METRICS_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # numba reads its cache only from a folder that it can also write to.
        - name: kernels
          image: streamconf
          command: [cp, -R, /var/cache/streamconf/., /kernels]
          volumeMounts:
            - {name: kernels, mountPath: /kernels}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: worker
          image: streamconf
          args: [serve, --config, /etc/streamconf/config.toml]
          envFrom:
            - secretRef: {name: streamconf, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/streamconf, readOnly: true}
            - {name: kernels, mountPath: /var/cache/streamconf}
            - {name: scratch, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: config, configMap: {name: streamconf}}
        - {name: kernels, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
---
# For Prometheus to find every worker, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: streamconf
  labels: {app.kubernetes.io/name: streamconf}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: streamconf}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamconf
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamconf}
