apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations:
    unwedge.io/changes: >-
      [{"format":2,"type":"exempt","webhook":"policy.example.com","run":"20261225-070000-000000","namespace":"shop",
      "namespaceUid":"0b0e6d0c-7d4e-4f0a-9a55-1f6d2f1f7a10","made":"2026-12-25T07:00:00Z","expires":"2026-12-25T07:12:00Z"}]
