# For `unwedge fix`, `teardown` and `restore`.
#
# This is as powerful as cluster-admin: it can read every Secret and patch every workload.
# Bind it only to those who could have that role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwedge-repair
rules:
  # A finalizer can be on an object of any type.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, patch, delete]
  # Stranded objects can be patched only while their namespace exists.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces/finalize]
    verbs: [update]
  # The counts of watches, which show a controller that runs outside the cluster.
  - nonResourceURLs: [/metrics]
    verbs: [get]
