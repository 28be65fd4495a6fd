# Enough for `unwedge audit` on a stock cluster, except for Secrets. RBAC cannot exclude a
# resource, so the core group is spelled out.
#
# What is not listed here shows as a gap, and the audit exits 4 if it finds nothing else.
# Add the API groups of your CRDs to the second rule. This prints them:
#   kubectl get crd -o custom-columns=GROUP:.spec.group --no-headers | sort -u
# For Secrets, pass `--ignore-gap secrets` or bind the role in rbac-secrets.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwedge-read
rules:
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - events
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [get, list]
  # The other built-in groups of Kubernetes 1.25 to 1.37.
  - apiGroups:
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - authentication.k8s.io
      - authorization.k8s.io
      - autoscaling
      - batch
      - certificates.k8s.io
      - coordination.k8s.io
      - discovery.k8s.io
      - events.k8s.io
      - flowcontrol.apiserver.k8s.io
      - internal.apiserver.k8s.io
      - lifecycle.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - resource.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
      - storagemigration.k8s.io
    resources: ["*"]
    verbs: [get, list]
  # The counts of watches, which show a controller that runs outside the cluster.
  - nonResourceURLs: [/metrics]
    verbs: [get]
