# `unwedge apply` diagnoses anew, and makes only the writes below that are still right.
# To withhold a write, delete its object here.
schema: unwedge-plan/v1
command: fix
made: "2026-12-30T09:36:24Z"
cluster:
  context: testbed
  server: https://127.0.0.1:13119
  uid: 18fac3e8-7e57-45c9-b422-78c768589568
flags:
  grace: 0s
  allow:
  - exempt
  - unverified
  - leaks
  - live
  - pods
  - delete-dead
  - data-loss
  - strand
targets:
- kind: Namespace
  resource: namespaces
  name: shop
  uid: 1a126f76-7c23-45c6-82fc-e52479d80244
steps:
- action: remove-finalizer
  finalizer: acme.test/cleanup
  why: "acme.test/cleanup: its controller is gone"
  objects:
  - object: Secret shop/login
    uid: fc8868ef-7f6d-4d4c-9ba6-0306f75f54f7
  - object: Widget shop/w0
    uid: 2bf0a945-c8cc-47a1-a6eb-d2007a674ef5
- action: remove-finalizer
  finalizer: service.kubernetes.io/load-balancer-cleanup
  why: "service.kubernetes.io/load-balancer-cleanup: cannot tell whether its controller (the cloud provider) is there"
  needs:
  - unverified
  - leaks
  objects:
  - object: Service shop/front
    uid: 651aa3f6-c3d1-4c57-9aef-f408b3b84cf5
    leaks:
    - class: external
      what: load balancer
      id: a1-2.eu-west-1.elb.amazonaws.com
complete: true
