# One PostgreSQL server to start with. It has no standby and no TLS, and txco is its superuser.
# In production, leave this file out and point TXCO_STORE at a server that has all three put right.
apiVersion: v1
kind: Service
metadata:
  name: txco-postgres
spec:
  selector: { app.kubernetes.io/name: txco-postgres }
  ports:
    - { name: postgres, port: 5432, targetPort: postgres }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: txco-postgres
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: txco-postgres }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: txco }
      ports:
        - port: 5432
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: txco-postgres
spec:
  replicas: 1
  serviceName: txco-postgres
  selector:
    matchLabels: { app.kubernetes.io/name: txco-postgres }
  template:
    metadata:
      labels: { app.kubernetes.io/name: txco-postgres }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        # Otherwise every start would open each file on the volume to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: postgres
          image: docker.io/library/postgres:17-bookworm
          env:
            - { name: POSTGRES_USER, value: txco }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: txco-postgres, key: password }
            - { name: PGDATA, value: /var/lib/postgresql/data/pgdata }
          ports:
            - { name: postgres, containerPort: 5432 }
          readinessProbe:
            exec: { command: [pg_isready, --host=127.0.0.1, --username=txco] }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql/data }
            - { name: socket, mountPath: /var/run/postgresql }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: socket
          emptyDir: {}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
