# Makes the label unwedge.io/protect=true stop every deletion of a namespace, kubectl's too.
# To delete one, take the label off first. It needs Kubernetes 1.30 or later.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unwedge-protect
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [namespaces]
    objectSelector:
      matchLabels:
        unwedge.io/protect: "true"
  validations:
    - expression: "false"
      reason: Forbidden
      message: it is labelled unwedge.io/protect=true; take that label off to delete it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unwedge-protect
spec:
  policyName: unwedge-protect
  validationActions: [Deny]
