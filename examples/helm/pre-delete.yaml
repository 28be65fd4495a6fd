# Empties the release before Helm removes it. It needs deploy/rbac-repair.yaml in the cluster, and these values:
#   unwedge.image: build the Dockerfile and push it to your own registry.
#   unwedge.provisioned: keep or delete, for the databases, buckets, snapshots and disks behind the operator's objects.
#   unwedge.logClaim: a claim in the release's namespace for the audit log and the backups. Make it outside the chart, so
#     that it outlives the release.
#   unwedge.recipient (optional): a public key of age. Without one, the backups lack Secret and environment values.
{{- $name := printf "%s-empty" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "-2"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
# It is as powerful as cluster-admin. If the hook fails, check that this binding has gone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Namespace }}-{{ $name }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unwedge-repair
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  # A refusal needs a decision, not a retry.
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      securityContext:
        # The image's user must be able to write to the claim.
        fsGroup: 65532
      containers:
        - name: unwedge
          image: {{ required "set unwedge.image" .Values.unwedge.image }}
          args:
            - empty
            - release/{{ .Release.Name }}
            - --namespace={{ .Release.Namespace }}
            - --in-cluster
            - --yes
            - --managed=keep
            - --provisioned={{ required "set unwedge.provisioned to keep or delete" .Values.unwedge.provisioned }}
            # Below the five minutes that Helm waits by default.
            - --timeout=4m
            - --audit-log=/log/audit.jsonl
          env:
            - name: UNWEDGE_BACKUP_RECIPIENT
              value: {{ .Values.unwedge.recipient | default "" | quote }}
          volumeMounts:
            - name: log
              mountPath: /log
      volumes:
        - name: log
          persistentVolumeClaim:
            claimName: {{ required "set unwedge.logClaim to a claim that outlives the release" .Values.unwedge.logClaim }}
