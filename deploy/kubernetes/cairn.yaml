# A cluster of three nodes. It needs the Secret "cairn" and an image: see docs/kubernetes.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cairn
data:
  cairn.toml: |
    [cluster]
    listen = ":7672"
    secret-file = "/etc/cairn/secrets/cluster-secret"

    [http]
    metrics-access = "monitoring"

    [log]
    format = "json"

    [[user]]
    name = "prometheus"
    password-file = "/etc/cairn/secrets/prometheus-password"
    tags = ["monitoring"]
---
# Gives each node its name. A node must be found before it can become ready.
apiVersion: v1
kind: Service
metadata:
  name: cairn-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: cairn}
  ports:
    - {name: cluster, port: 7672, targetPort: cluster}
    - {name: http, port: 15672, targetPort: http}
---
# For clients. Any ready node serves them.
apiVersion: v1
kind: Service
metadata:
  name: cairn
spec:
  selector: {app.kubernetes.io/name: cairn}
  ports:
    - {name: amqp, port: 5672, targetPort: amqp}
    - {name: stomp, port: 61613, targetPort: stomp}
    - {name: openwire, port: 61616, targetPort: openwire}
    - {name: http, port: 15672, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cairn
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: cairn}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cairn
spec:
  replicas: 3
  serviceName: cairn-nodes
  # No node is ready alone. Rollouts still go one pod at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: cairn}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cairn}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: cairn}
      containers:
        - name: cairn
          image: cairn:0.2.0
          env:
            - name: CAIRN_NODE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: CAIRN_PEERS
              value: cairn-0=cairn-0.cairn-nodes:7672,cairn-1=cairn-1.cairn-nodes:7672,cairn-2=cairn-2.cairn-nodes:7672
            - {name: CAIRN_CONFIG, value: /etc/cairn/config/cairn.toml}
            - {name: CAIRN_USER, value: admin}
            - {name: CAIRN_PASSWORD_FILE, value: /etc/cairn/secrets/admin-password}
          ports:
            - {name: amqp, containerPort: 5672}
            - {name: stomp, containerPort: 61613}
            - {name: openwire, containerPort: 61616}
            - {name: http, containerPort: 15672}
            - {name: cluster, containerPort: 7672}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            # Long enough that an election takes no node out of the service.
            failureThreshold: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/cairn/config, readOnly: true}
            - {name: secrets, mountPath: /etc/cairn/secrets, readOnly: true}
      volumes:
        - name: config
          configMap: {name: cairn}
        - name: secrets
          secret: {secretName: cairn, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
