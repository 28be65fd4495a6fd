apiVersion: v1
kind: PersistentVolume
metadata:
  name: data
  annotations:
    unwedge.io/held: '{"format":1,"namespace":"shop","policy":{"was":"Delete"}}'
spec:
  persistentVolumeReclaimPolicy: Retain
---
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: shop
  annotations:
    unwedge.io/held: >-
      {"format":1,"namespace":"shop","owners":[{"apiVersion":"acme.test/v1","kind":"Widget","name":"store",
      "uid":"0b0e6d0c-7d4e-4f0a-9a55-1f6d2f1f7a10","controller":true}]}
