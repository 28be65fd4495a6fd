# `unwedge apply` diagnoses anew, and makes only the writes below that are still right.
# To withhold a write, delete its object here.
schema: unwedge-plan/v1
command: fix
made: "2027-01-15T08:00:00Z"
cluster:
  context: prod
  server: https://127.0.0.1:6443
  uid: 0b1f6c1e-52f4-4b0a-9d53-7c1f0e2a9d11
flags:
  grace: 0s
  allow:
  - exempt
  - unverified
  - leaks
  all: true
targets:
- kind: Namespace
  resource: namespaces
  name: edge
  uid: /api/v1/namespaces/edge
- kind: Namespace
  resource: namespaces
  name: shop
  uid: /api/v1/namespaces/shop
steps:
- action: exempt
  webhook: dead.hooks.test
  why: "webhook dead.hooks.test is down: Service gone/hook is gone"
  needs:
  - exempt
  objects:
  - object: ValidatingWebhookConfiguration dead
    uid: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/dead
    forNamespace: edge
- action: remove-finalizer
  finalizer: acme.test/cleanup
  why: "acme.test/cleanup: its controller is gone"
  objects:
  - object: Widget shop/w0
    uid: /apis/acme.test/v1/namespaces/shop/widgets/w0
  - object: Widget shop/w1
    uid: /apis/acme.test/v1/namespaces/shop/widgets/w1
  - object: Widget shop/w2
    uid: /apis/acme.test/v1/namespaces/shop/widgets/w2
- action: remove-finalizer
  finalizer: service.kubernetes.io/load-balancer-cleanup
  why: "service.kubernetes.io/load-balancer-cleanup: cannot tell whether its controller (the cloud provider) is there"
  needs:
  - unverified
  - leaks
  objects:
  - object: Service edge/front
    uid: /api/v1/namespaces/edge/services/front
    leaks:
    - class: external
      what: load balancer
      id: edge.front.lb.test
complete: true
