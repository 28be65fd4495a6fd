# Namespaces that exist for the sake of another object. docs/formats.md describes the fields.
format: 1
rules:
- name: Rancher
  markers:
  - {path: "metadata.annotations[management.cattle.io/system-namespace]", is: "true"}
  except: [local, fleet-local, fleet-default, default, "cattle-*", "kube-*"]
  ownersMayBeUninstalled: true
  owners:
  - {resource: clusters.management.cattle.io, claims: [metadata.name]}
  - {resource: projects.management.cattle.io, claims: [status.backingNamespace, metadata.name]}
  - {resource: users.management.cattle.io, claims: [metadata.name]}
- name: Fleet
  selector: fleet.cattle.io/managed=true
  except: [local, fleet-local]
  ownersMayBeUninstalled: true
  owners:
  - resource: clusters.fleet.cattle.io
    claims: [status.namespace]
    nameFrom: metadata.annotations[fleet.cattle.io/cluster]
    namespaceFrom: metadata.annotations[fleet.cattle.io/cluster-namespace]
