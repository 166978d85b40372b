# Two nodes on one PostgreSQL store. docs/guides/deploying.md makes the three secrets that they need.
apiVersion: v1
kind: Service
metadata:
  name: txco
spec:
  selector: { app.kubernetes.io/name: txco }
  ports:
    - { name: admin, port: 8081, targetPort: admin }
    - { name: web, port: 8080, targetPort: web }
---
# It lists the nodes that are not ready too, so that Prometheus still finds them.
apiVersion: v1
kind: Service
metadata:
  name: txco-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: txco }
  ports:
    - { name: admin, port: 8081, targetPort: admin }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: txco
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: txco }
---
# Each node keeps a volume, since only its heads/ lets it notice a database that was put back or cut short.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: txco
spec:
  replicas: 2
  serviceName: txco-nodes
  podManagementPolicy: Parallel
  # Two versions must not serve one store at once, so a new image replaces no pod by itself. See docs/guides/upgrading.md.
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: { app.kubernetes.io/name: txco }
  template:
    metadata:
      labels: { app.kubernetes.io/name: txco }
    spec:
      automountServiceAccountToken: false
      # Links would set variables that start with TXCO_, as settings do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise every start would open each file on the volume to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: txco }
      containers:
        - name: txco
          image: txco-ledger
          env:
            - { name: TXCO_STORE, value: "postgres://txco@txco-postgres/txco" }
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: txco-postgres, key: password }
            - { name: TXCO_SECRET_MASTER_KEY, value: /etc/txco/master/master.key }
            - { name: TXCO_TLS_CERT, value: /etc/txco/tls/tls.crt }
            - { name: TXCO_TLS_KEY, value: /etc/txco/tls/tls.key }
            # For the commands that you run in the pod.
            - { name: TXCO_CA_FILE, value: /etc/txco/tls/ca.crt }
          ports:
            - { name: admin, containerPort: 8081 }
            - { name: web, containerPort: 8080 }
          # /healthz answers while a node catches up, and while its store is down. A restart would help neither.
          startupProbe:
            httpGet: { path: /healthz, port: admin, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: admin, scheme: HTTPS }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: admin, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 8
            failureThreshold: 2
          lifecycle:
            # The service needs a moment to stop sending requests here.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/txco }
            - { name: master-key, mountPath: /etc/txco/master, readOnly: true }
            - { name: tls, mountPath: /etc/txco/tls, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: master-key
          secret: { secretName: txco-master-key, defaultMode: 288 } # 0440
        - name: tls
          secret: { secretName: txco-tls, defaultMode: 288 }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
