# Audits the cluster every hour with read-only rights, and hands the metrics to a Prometheus Pushgateway.
# Set the image and the Pushgateway's address below, then:
#   kubectl create namespace unwedge
#   kubectl apply -f deploy/rbac-read.yaml -f deploy/cronjob.yaml
# deploy/alerts.yaml has alert rules for them.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unwedge-audit
  namespace: unwedge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unwedge-audit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unwedge-read
subjects:
  - kind: ServiceAccount
    name: unwedge-audit
    namespace: unwedge
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: unwedge-audit
  namespace: unwedge
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 900
      template:
        spec:
          serviceAccountName: unwedge-audit
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          initContainers:
            - name: audit
              # A placeholder: build the Dockerfile and push it to your own registry.
              image: REPLACE_WITH_YOUR_IMAGE
              args:
                - audit
                - --in-cluster
                - --output=prometheus
                - --output-file=/report/metrics
                # Findings and gaps are for the alerts to judge. After an error nothing is pushed, which they also notice.
                - --fail-on=never
                - --ignore-gap=*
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
                - name: report
                  mountPath: /report
          containers:
            - name: push
              image: curlimages/curl:8.11.1
              args:
                - --fail
                - --silent
                - --show-error
                # PUT replaces all metrics of the last run, so that a finding which has gone stops alerting.
                - --request
                - PUT
                - --data-binary
                - "@/report/metrics"
                - http://REPLACE_WITH_THE_PUSHGATEWAY/metrics/job/unwedge/cluster/REPLACE_WITH_THE_CLUSTER
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              resources:
                requests:
                  cpu: 10m
                  memory: 16Mi
                limits:
                  memory: 64Mi
              volumeMounts:
                - name: report
                  mountPath: /report
                  readOnly: true
          volumes:
            - name: report
              emptyDir: {}
