# Optional: closes every gap that unwedge-read leaves, Secrets and custom resources included.
#
# `list` returns Secret values, so whoever holds this role can read every Secret in the cluster.
# "*" also matches subresources such as nodes/proxy, where `get` can run commands in pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwedge-read-secrets
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list]
