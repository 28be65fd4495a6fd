# `unwedge apply` diagnoses anew, and makes only the writes below that are still right.
# To withhold a write, delete its object here.
schema: unwedge-plan/v1
command: teardown
made: "2027-01-15T08:00:00Z"
cluster:
  context: prod
  server: https://127.0.0.1:6443
  uid: 0b1f6c1e-52f4-4b0a-9d53-7c1f0e2a9d11
flags:
  grace: 1m
  managed: keep
  provisioned: delete
targets:
- kind: Namespace
  resource: namespaces
  name: shop
  uid: /api/v1/namespaces/shop
destroys:
- what: volume of 5Gi
  id: share-data
  uid: /api/v1/persistentvolumes/data
ends:
- object: PersistentVolumeClaim shop/data
  uid: /api/v1/namespaces/shop/persistentvolumeclaims/data
- object: Secret shop/login
  uid: /api/v1/namespaces/shop/secrets/login
steps:
- action: delete
  why: stage 4/5 claims and their volumes
  objects:
  - object: PersistentVolumeClaim shop/data
    uid: /api/v1/namespaces/shop/persistentvolumeclaims/data
- action: delete
  why: stage 5/5 the namespace
  objects:
  - object: Namespace shop
    uid: /api/v1/namespaces/shop
complete: true
