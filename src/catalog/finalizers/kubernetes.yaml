# Kubernetes itself, and the storage and network parts that come with it. docs/formats.md describes the fields.
format: 1
controllers:

- owner: Kubernetes
  runs: control-plane
  links:
  - {groups: [networking.k8s.io], kinds: [Ingress], relation: needs, kind: Service, nameFrom: spec.defaultBackend.service.name}
  - groups: [networking.k8s.io]
    kinds: [Ingress]
    relation: needs
    kind: Service
    nameFrom: "spec.rules[].http.paths[].backend.service.name"
  - {groups: [networking.k8s.io], kinds: [Ingress], relation: needs, kind: IngressClass, nameFrom: spec.ingressClassName}
  finalizers:
  - name: foregroundDeletion
    cleans: keeps an owner until its dependents have gone
    leak: none
  - name: orphan
    cleans: unlinks the dependents so that they survive
    leak: data
    leaves: dependents that were meant to survive may be collected
    guards: true
  - name: kubernetes.io/pvc-protection
    cleans: keeps a claim for as long as a pod names it
    leak: data
    leaves: a volume reclaimed under a running pod
    ids: [spec.volumeName]
    guards: true
  - name: kubernetes.io/pv-protection
    cleans: keeps a volume for as long as it is bound
    leak: external
    leaves: disk that may still be in use
    ids:
    - spec.csi.volumeHandle
    - spec.awsElasticBlockStore.volumeID
    - spec.gcePersistentDisk.pdName
    - spec.azureDisk.diskURI
    - spec.azureFile.shareName
    guards: true
  - name: kubernetes.io/pv-controller
    cleans: deletes an in-tree volume's storage
    leak: external
    leaves: disk
    ids:
    - spec.csi.volumeHandle
    - spec.awsElasticBlockStore.volumeID
    - spec.gcePersistentDisk.pdName
    - spec.azureDisk.diskURI
    - spec.azureFile.shareName
  - name: batch.kubernetes.io/job-tracking
    cleans: adds the pod to its Job's counts
    leak: none
  - name: customresourcecleanup.apiextensions.k8s.io
    cleans: deletes every instance of the type
    leak: in-cluster
    leaves: instances left in etcd
  - name: networking.k8s.io/service-cidr-finalizer
    cleans: keeps the range while a Service has an address in it
    guards: true
  - name: kubernetes.io/vac-protection
    cleans: keeps the class while a volume uses it
    guards: true
  - name: resource.kubernetes.io/delete-protection
    cleans: keeps a ResourceClaim while it is allocated
    guards: true

- owner: the cloud provider
  runs: unseen
  workloads: ["*cloud-controller-manager*", "cloud-provider-*"]
  finalizers:
  - name: service.kubernetes.io/load-balancer-cleanup
    cleans: deletes the Service's load balancer
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]

- owner: CSI snapshots
  runs: unseen
  workloads: ["*snapshot-controller*", csi-snapshotter]
  links:
  - groups: [snapshot.storage.k8s.io]
    kinds: [VolumeSnapshot]
    relation: takes
    kind: VolumeSnapshotContent
    nameFrom: status.boundVolumeSnapshotContentName
  - groups: [snapshot.storage.k8s.io]
    kinds: [VolumeSnapshotContent]
    relation: taken-by
    kind: VolumeSnapshot
    nameFrom: spec.volumeSnapshotRef.name
    namespaceFrom: spec.volumeSnapshotRef.namespace
  - groups: [groupsnapshot.storage.k8s.io]
    relation: takes
    kind: VolumeGroupSnapshotContent
    nameFrom: status.boundVolumeGroupSnapshotContentName
  # A snapshot is there to outlive the claim that it was taken of.
  - groups: [snapshot.storage.k8s.io]
    kinds: [VolumeSnapshot]
    relation: none
    kind: PersistentVolumeClaim
    nameFrom: spec.source.persistentVolumeClaimName
  finalizers:
  - name: snapshot.storage.kubernetes.io/volumesnapshot-bound-protection
    cleans: deletes the snapshot's content object
    leak: external
    leaves: storage snapshot
    ids: [status.boundVolumeSnapshotContentName]
    waitsFor:
    - resource: volumesnapshotcontents.snapshot.storage.k8s.io
      names: spec.volumeSnapshotRef.name
      namespace: spec.volumeSnapshotRef.namespace
      when:
      - {path: metadata.deletionTimestamp, isNot: []}
    delegates: true
  - name: snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection
    cleans: keeps the content until its snapshot is dealt with
    leak: external
    leaves: storage snapshot
    ids: [status.snapshotHandle]
    unless:
    - {path: spec.deletionPolicy, is: Retain}
    retain: {path: spec.deletionPolicy, value: Retain}
  - name: snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection
    cleans: keeps the snapshot during a restore
    leak: data
    leaves: a restore without its source
    waitsFor:
    - resource: persistentvolumeclaims
      names: spec.dataSource.name
      when:
      - {path: spec.dataSource.kind, is: VolumeSnapshot}
      - {path: status.phase, is: Pending}
    guards: true
  - name: snapshot.storage.kubernetes.io/volumesnapshot-in-group-protection
    cleans: keeps a snapshot that belongs to a group
    leak: data
    leaves: an incomplete group snapshot
    guards: true
  - name: snapshot.storage.kubernetes.io/pvc-as-source-protection
    cleans: keeps the claim until its snapshot is ready
    leak: data
    leaves: a snapshot without its source
    waitsFor:
    - resource: volumesnapshots.snapshot.storage.k8s.io
      names: spec.source.persistentVolumeClaimName
      unless:
      - {path: status.readyToUse, is: "true"}
    guards: true
  - name: groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-bound-protection
    cleans: deletes the group's content object
    leak: external
    leaves: storage group snapshot
    ids: [status.boundVolumeGroupSnapshotContentName]
    delegates: true
  - name: groupsnapshot.storage.kubernetes.io/volumegroupsnapshotcontent-bound-protection
    cleans: keeps the content until its group is dealt with
    leak: external
    leaves: storage group snapshot
    ids: [status.volumeGroupSnapshotHandle]
    unless:
    - {path: spec.deletionPolicy, is: Retain}
    retain: {path: spec.deletionPolicy, value: Retain}

- owner: CSI provisioner
  runs: unseen
  workloads: [csi-provisioner]
  finalizers:
  - name: provisioner.storage.kubernetes.io/cloning-protection
    cleans: keeps the claim during a clone
    leak: data
    leaves: a clone without its source
    waitsFor:
    - resource: persistentvolumeclaims
      names: spec.dataSource.name
      when:
      - {path: spec.dataSource.kind, is: PersistentVolumeClaim}
      - {path: status.phase, is: Pending}
    guards: true
  - name: provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection
    cleans: keeps the snapshot while a volume is made from it
    leak: data
    leaves: a new volume without its source
    waitsFor:
    - resource: persistentvolumeclaims
      names: spec.dataSource.name
      when:
      - {path: spec.dataSource.kind, is: VolumeSnapshot}
      - {path: status.phase, is: Pending}
    guards: true
  - name: external-provisioner.volume.kubernetes.io/finalizer
    cleans: deletes the volume's storage
    leak: external
    leaves: disk
    ids:
    - spec.csi.volumeHandle
    - spec.awsElasticBlockStore.volumeID
    - spec.gcePersistentDisk.pdName
    - spec.azureDisk.diskURI
    - spec.azureFile.shareName
    unless:
    - {path: spec.persistentVolumeReclaimPolicy, is: Retain}

- owner: CSI attacher
  runs: unseen
  workloads: [csi-attacher]
  finalizers:
  - name: "external-attacher/*"
    kinds: [PersistentVolume]
    cleans: keeps the volume until it is detached from every node
    leak: external
    leaves: attached disk
    ids: [spec.csi.volumeHandle]
    waitsFor:
    - {resource: volumeattachments.storage.k8s.io, names: spec.source.persistentVolumeName}
    guards: true
  - name: "external-attacher/*"
    cleans: detaches the disk from its node
    leak: external
    leaves: attached disk
    ids: [spec.source.persistentVolumeName]
    holds: transient

- owner: Gateway API
  runs: unseen
  links:
  - {groups: [gateway.networking.k8s.io], kinds: [Gateway], relation: needs, kind: GatewayClass, nameFrom: spec.gatewayClassName}
  finalizers:
  - name: gateway-exists-finalizer.gateway.networking.k8s.io
    cleans: keeps the class while a Gateway uses it
    leak: in-cluster
    leaves: Gateways with no class
