format: 1
controllers:
- owner: Tenant operator
  workloads: [tenant-operator]
  finalizers:
  - name: team.test/dns
    kinds: [Tenant]
    cleans: deletes the tenant's DNS zone
    leak: external
    leaves: DNS zone
    ids: [status.zone]
