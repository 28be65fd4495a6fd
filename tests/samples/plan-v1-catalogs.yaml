# `unwedge apply` diagnoses anew, and makes only the writes below that are still right.
# To withhold a write, delete its object here.
schema: unwedge-plan/v1
command: fix
made: "2026-12-29T19:38:24Z"
cluster:
  context: lab
  server: https://127.0.0.1:35031
  uid: 8a2ad743-4044-4520-b066-67ee0ea8eb9c
flags:
  grace: 0s
  allow:
  - leaks
targets:
- kind: Namespace
  resource: namespaces
  name: shop
  uid: 24e46a22-3641-4896-a26d-902155aff295
ends: []
steps:
- action: remove-finalizer
  finalizer: acme.test/cleanup
  why: "acme.test/cleanup: its controller (Acme) is gone"
  needs:
  - leaks
  objects:
  - object: Widget shop/w0
    uid: 80952935-8dee-4ae3-8d78-ebf3232efda1
    leaks:
    - class: external
      what: DNS zone
      id: shop.example.com
catalogs:
- name: ConfigMap kube-system/ours, key acme.yaml
  inCluster: true
  text: |
    format: 1
    controllers:
    - owner: Acme
      finalizers:
      - {name: acme.test/cleanup, leak: external, leaves: DNS zone, ids: [status.zone]}
complete: true
