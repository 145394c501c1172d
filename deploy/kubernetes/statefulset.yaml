apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir
spec:
  replicas: 2
  serviceName: weir-replicas
  podManagementPolicy: Parallel
  minReadySeconds: 5
  # A volume may hold points that were acknowledged and not yet delivered.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/name: weir}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8187"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 8186
        runAsGroup: 8186
        fsGroup: 8186
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: weir}
      containers:
        - name: weir
          image: weir
          ports:
            - {name: write, containerPort: 8186}
            - {name: admin, containerPort: 8187}
          envFrom:
            - secretRef: {name: weir}
          volumeMounts:
            - {name: config, mountPath: /etc/weir, readOnly: true}
            - {name: spool, mountPath: /var/lib/weir}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi} # Above max_in_flight plus rollup_memory, with room to spare.
          readinessProbe:
            httpGet: {path: /ready, port: write}
            periodSeconds: 2
            failureThreshold: 2
          # Not /health: it fails on a full spool and during a drain, which no restart mends.
          livenessProbe:
            httpGet: {path: /metrics, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          startupProbe:
            httpGet: {path: /metrics, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          lifecycle:
            # Go on serving until the Service has stopped sending here.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: weir}
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # Above max_size + dead_letter_size + rollup_state_size + min_free.
          requests: {storage: 16Gi}
