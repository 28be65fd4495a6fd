# Tears a namespace down from inside the cluster. Set the image and the target below, then:
#   kubectl create namespace unwedge
#   kubectl apply -f deploy/rbac-repair.yaml -f deploy/job.yaml
#   kubectl logs -n unwedge -f job/unwedge-teardown
# The Job must not run in a namespace that it deletes. The binding is as powerful as
# cluster-admin, so remove it afterwards: kubectl delete clusterrolebinding unwedge-repair
# The claim holds the only audit log and backups. Keep it, and its namespace, until you have copied them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: unwedge-log
  namespace: unwedge
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unwedge
  namespace: unwedge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unwedge-repair
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unwedge-repair
subjects:
  - kind: ServiceAccount
    name: unwedge
    namespace: unwedge
---
apiVersion: batch/v1
kind: Job
metadata:
  name: unwedge-teardown
  namespace: unwedge
spec:
  # A refusal needs a decision, not a retry.
  backoffLimit: 0
  # Longer than --timeout, so that unwedge ends by itself and prints its report.
  activeDeadlineSeconds: 900
  template:
    spec:
      serviceAccountName: unwedge
      restartPolicy: Never
      # Time to take back temporary changes after SIGTERM.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: unwedge
          # A placeholder: build the Dockerfile and push it to your own registry.
          image: REPLACE_WITH_YOUR_IMAGE
          args:
            - teardown
            - REPLACE_WITH_THE_NAMESPACE
            - --in-cluster
            - --yes
            - -o
            - json
            - --timeout=10m
            - --audit-log=/var/log/unwedge/audit.jsonl
          env:
            # A public key of age. Without one, the backups lack Secret and environment values.
            - name: UNWEDGE_BACKUP_RECIPIENT
              value: ""
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - name: audit-log
              mountPath: /var/log/unwedge
      volumes:
        - name: audit-log
          persistentVolumeClaim:
            claimName: unwedge-log
