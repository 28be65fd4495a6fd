# The finalizers that unwedge knows. docs/formats.md describes the fields. The first matching entry wins.
format: 1
controllers:

- owner: Kubernetes
  runs: control-plane
  finalizers:
  - name: foregroundDeletion
    cleans: keeps an owner until its dependents have gone
    leak: none
  - name: orphan
    cleans: unlinks the dependents so that they survive
    leak: data
    leaves: dependents that were meant to survive may be collected
  - name: kubernetes.io/pvc-protection
    cleans: keeps a claim for as long as a pod names it
    leak: data
    leaves: a volume reclaimed under a running pod
    ids: [spec.volumeName]
  - name: kubernetes.io/pv-protection
    cleans: keeps a volume for as long as it is bound
    leak: external
    leaves: disk
    ids:
    - spec.csi.volumeHandle
    - spec.awsElasticBlockStore.volumeID
    - spec.gcePersistentDisk.pdName
    - spec.azureDisk.diskURI
    - spec.azureFile.shareName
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
  - name: kubernetes.io/vac-protection
    cleans: keeps the class while a volume uses it
  - name: resource.kubernetes.io/delete-protection
    cleans: keeps a ResourceClaim while it is allocated

- owner: the cloud provider
  runs: unseen
  workloads: ["*cloud-controller-manager*", "cloud-provider-*"]
  finalizers:
  - name: service.kubernetes.io/load-balancer-cleanup
    cleans: deletes the Service's load balancer
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]

- owner: OpenShift 3
  finalizers:
  - name: openshift.io/origin
    cleans: nothing any more
    leak: none

- owner: CSI snapshots
  runs: unseen
  workloads: ["*snapshot-controller*", csi-snapshotter]
  finalizers:
  - name: snapshot.storage.kubernetes.io/volumesnapshot-bound-protection
    cleans: deletes the snapshot's content object
    leak: external
    leaves: storage snapshot
    ids: [status.boundVolumeSnapshotContentName]
  - name: snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection
    cleans: keeps the content until its snapshot is dealt with
    leak: external
    leaves: storage snapshot
    ids: [status.snapshotHandle]
  - name: snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection
    cleans: keeps the snapshot during a restore
    leak: data
    leaves: a restore without its source
  - name: snapshot.storage.kubernetes.io/volumesnapshot-in-group-protection
    cleans: keeps a snapshot that belongs to a group
    leak: data
    leaves: an incomplete group snapshot
  - name: snapshot.storage.kubernetes.io/pvc-as-source-protection
    cleans: keeps the claim until its snapshot is ready
    leak: data
    leaves: a snapshot without its source
  - name: groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-bound-protection
    cleans: deletes the group's content object
    leak: external
    leaves: storage group snapshot
    ids: [status.boundVolumeGroupSnapshotContentName]
  - name: groupsnapshot.storage.kubernetes.io/volumegroupsnapshotcontent-bound-protection
    cleans: keeps the content until its group is dealt with
    leak: external
    leaves: storage group snapshot
    ids: [status.volumeGroupSnapshotHandle]

- owner: CSI provisioner
  runs: unseen
  workloads: [csi-provisioner]
  finalizers:
  - name: provisioner.storage.kubernetes.io/cloning-protection
    cleans: keeps the claim during a clone
    leak: data
    leaves: a clone without its source
  - name: provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection
    cleans: keeps the snapshot while a volume is made from it
    leak: data
    leaves: a new volume without its source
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
    cleans: detaches the disk from its node
    leak: external
    leaves: attached disk
    ids: [spec.csi.volumeHandle, spec.source.persistentVolumeName]

- owner: Gateway API
  runs: unseen
  finalizers:
  - name: gateway-exists-finalizer.gateway.networking.k8s.io
    cleans: keeps the class while a Gateway uses it
    leak: in-cluster
    leaves: Gateways with no class

- owner: Flux
  workloads: [kustomize-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [kustomize.toolkit.fluxcd.io]
    cleans: prunes what the Kustomization applied
    leak: in-cluster
    leaves: objects deployed by Flux
    role: applier

- owner: Flux
  workloads: [helm-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [helm.toolkit.fluxcd.io]
    cleans: uninstalls the release and deletes its HelmChart
    leak: in-cluster
    leaves: Helm release
    role: applier

- owner: Flux
  workloads: [source-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [source.toolkit.fluxcd.io]
    cleans: drops the cached artifact
    leak: none
    role: source

- owner: Flux
  workloads: [source-watcher]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [source.extensions.fluxcd.io]
    role: source

- owner: Flux
  workloads: [notification-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [notification.toolkit.fluxcd.io]

- owner: Flux
  workloads: [image-automation-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [image.toolkit.fluxcd.io]
    kinds: [ImageUpdateAutomation]

- owner: Flux
  workloads: [image-reflector-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [image.toolkit.fluxcd.io]

- owner: Argo CD
  workloads: ["*application-controller"]
  finalizers:
  - name: resources-finalizer.argocd.argoproj.io
    kinds: [AppProject]
    cleans: waits for the project's applications
    leak: in-cluster
    leaves: applications with no project
    role: source
  - name: "resources-finalizer.argocd.argoproj.io*"
    cleans: deletes everything that the application deployed
    leak: in-cluster
    leaves: objects deployed by Argo CD
    role: applier
  - name: "pre-delete-finalizer.argocd.argoproj.io*"
    cleans: runs the PreDelete hooks
  - name: "post-delete-finalizer.argocd.argoproj.io*"
    cleans: runs the PostDelete hooks

- owner: Argo CD sync
  runs: unseen
  workloads: ["*application-controller"]
  finalizers:
  - name: argocd.argoproj.io/hook-finalizer
    cleans: keeps a hook until the sync has read its result
    leak: none

- owner: cert-manager
  workloads: [cert-manager, cert-manager-controller]
  finalizers:
  - name: acme.cert-manager.io/finalizer
    cleans: withdraws the ACME challenge
    leak: external
    leaves: DNS TXT record
    ids: [spec.dnsName]
    unless:
    - {path: spec.type, is: HTTP-01}
  - name: finalizer.acme.cert-manager.io
    cleans: withdraws the ACME challenge
    leak: external
    leaves: DNS TXT record
    ids: [spec.dnsName]
    unless:
    - {path: spec.type, is: HTTP-01}

- owner: Rancher
  runs: unseen
  workloads: [rancher]
  finalizers:
  - name: controller.cattle.io/namespace-auth
    cleans: removes the rights that Rancher granted for the namespace
    leak: in-cluster
    leaves: Rancher RBAC entries
  - name: "controller.cattle.io/*"
  - name: "clusterscoped.controller.cattle.io/*"

- owner: a Rancher wrangler controller
  runs: unseen
  workloads: [rancher]
  finalizers:
  - name: "wrangler.cattle.io/*"
    cleans: runs the removal handler that the suffix names

- owner: Fleet
  workloads: [gitjob]
  finalizers:
  - name: fleet.cattle.io/gitrepo-finalizer
    cleans: deletes the repository's Bundles
    leak: in-cluster
    leaves: "Bundles and their workloads, downstream too"
    ids: [spec.repo]
    role: applier

- owner: Fleet
  workloads: [fleet-controller]
  finalizers:
  - name: fleet.cattle.io/bundle-finalizer
    cleans: deletes the BundleDeployments and any OCI artifact
    leak: in-cluster
    leaves: BundleDeployments and their workloads
  - name: fleet.cattle.io/bundle-deployment-finalizer
  - name: fleet.cattle.io/cluster-finalizer
    cleans: deletes the cluster's agent bundle and namespace
    leak: in-cluster
    leaves: Fleet cluster namespace
    ids: [status.namespace]
  - name: fleet.cattle.io/schedule-finalizer

- owner: Fleet
  workloads: [helmops]
  finalizers:
  - name: fleet.cattle.io/helmop-finalizer
    role: applier

- owner: a Crossplane provider
  finalizers:
  - name: finalizer.managedresource.crossplane.io
    cleans: deletes the external resource
    leak: external
    leaves: Crossplane external resource
    ids: ["metadata.annotations[crossplane.io/external-name]"]
    unless:
    - {path: spec.deletionPolicy, is: Orphan}
  - name: in-use.crossplane.io
    cleans: keeps the config while resources use it
    leak: external
    leaves: managed resources that can no longer be deleted

- owner: Crossplane
  workloads: [crossplane]
  finalizers:
  - name: finalizer.apiextensions.crossplane.io
    cleans: deletes the claim's composite
    leak: external
    leaves: composite and what it provisioned
    ids: ["spec.resourceRef.{kind,name}"]
  - name: composite.apiextensions.crossplane.io
    cleans: stops tracking the composite
  - name: defined.apiextensions.crossplane.io
    cleans: deletes the composite CRD
    leak: in-cluster
    leaves: generated CRD and its instances
  - name: offered.apiextensions.crossplane.io
    cleans: deletes the claim CRD
    leak: in-cluster
    leaves: generated CRD and its claims
  - name: usage.apiextensions.crossplane.io
    cleans: waits until the using resource has gone
  - name: revision.pkg.crossplane.io
    cleans: removes the revision from the Lock
    leak: in-cluster
    leaves: Lock entry

- owner: Cluster API
  workloads: [capi-controller-manager]
  selectors: [cluster.x-k8s.io/provider=cluster-api]
  finalizers:
  - name: cluster.cluster.x-k8s.io
    cleans: takes the workload cluster apart
    leak: external
    leaves: cluster infrastructure
    ids: [spec.controlPlaneEndpoint.host]
  - name: machine.cluster.x-k8s.io
    cleans: drains the node and deletes its infrastructure
    leak: external
    leaves: machine
    ids: [spec.providerID]
  - name: machinepool.cluster.x-k8s.io
    cleans: deletes the pool's nodes and infrastructure
    leak: external
    leaves: machine
    ids: ["spec.providerIDList[]"]
  - name: cluster.x-k8s.io/machinedeployment
    cleans: waits for its MachineSets
    leak: in-cluster
    leaves: MachineSets
  - name: cluster.x-k8s.io/machineset
    cleans: waits for its Machines
    leak: in-cluster
    leaves: Machines
  - name: "machine*.topology.cluster.x-k8s.io"
    cleans: deletes the templates that it used
    leak: in-cluster
    leaves: machine templates
  - name: addons.cluster.x-k8s.io

- owner: Cluster API
  workloads: ["capi-kubeadm-control-plane-*"]
  selectors: [cluster.x-k8s.io/provider=control-plane-kubeadm]
  finalizers:
  - name: kubeadm.controlplane.cluster.x-k8s.io

- owner: Cluster API for AWS
  workloads: ["capa-*"]
  selectors: [cluster.x-k8s.io/provider=infrastructure-aws]
  finalizers:
  - name: awscluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's network and load balancers
    leak: external
    leaves: AWS network and load balancers
    ids: [spec.network.vpc.id]
  - name: awsmachine.infrastructure.cluster.x-k8s.io
    cleans: terminates the instance
    leak: external
    leaves: EC2 instance
    ids: [spec.instanceID, spec.providerID]
  - name: awsmanagedcontrolplane.controlplane.cluster.x-k8s.io
    cleans: deletes the EKS cluster
    leak: external
    leaves: EKS cluster
    ids: [spec.eksClusterName]
  - name: awsmachinepool.infrastructure.cluster.x-k8s.io
    cleans: deletes the Auto Scaling group
    leak: external
    leaves: Auto Scaling group
    ids: [spec.providerID]

- owner: AWS Load Balancer Controller
  workloads: ["*aws-load-balancer-controller"]
  finalizers:
  - name: ingress.k8s.aws/resources
    cleans: deletes the load balancer with its target and security groups
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
  - name: "group.ingress.k8s.aws/*"
    cleans: removes the Ingress's rules from a shared load balancer
    leak: external
    leaves: rules on a shared load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
  - name: service.k8s.aws/resources
    cleans: deletes the load balancer with its target groups
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
  - name: elbv2.k8s.aws/resources
    cleans: deregisters the targets and closes their security group rules
    leak: external
    leaves: targets in a target group
    ids: [spec.targetGroupARN]
  - name: gateway.k8s.aws/alb
    cleans: deletes the Gateway's load balancer
    leak: external
    leaves: load balancer
    ids: ["status.addresses[].value"]
  - name: gateway.k8s.aws/nlb
    cleans: deletes the Gateway's load balancer
    leak: external
    leaves: load balancer
    ids: ["status.addresses[].value"]
  - name: gateway.k8s.aws/gatewayclass
    cleans: keeps the class while a Gateway uses it
    leak: in-cluster
    leaves: Gateways with no class
  - name: gateway.k8s.aws/targetgroupconfigurations
  - name: gateway.k8s.aws/loadbalancerconfigurations
  - name: aga.k8s.aws/resources
    cleans: deletes the accelerator
    leak: external
    leaves: Global Accelerator
    ids: [status.acceleratorARN]

- owner: an AWS Controller for Kubernetes
  finalizers:
  - name: finalizers.services.k8s.aws/FieldExport
  - name: "finalizers.*.services.k8s.aws/*"
    cleans: deletes the AWS resource
    leak: external
    leaves: AWS resource
    ids: [status.ackResourceMetadata.arn, spec.name]
    unless:
    - {path: "metadata.annotations[services.k8s.aws/deletion-policy]", is: retain}

- owner: Karpenter
  runs: unseen
  workloads: [karpenter]
  finalizers:
  - name: karpenter.sh/termination
    cleans: drains the node and terminates its instance
    leak: external
    leaves: cloud instance
    ids: [status.providerID, spec.providerID]
  - name: karpenter.k8s.aws/termination
    cleans: deletes the class's instance profile and launch templates
    leak: external
    leaves: instance profile and launch templates
    ids: [status.instanceProfile]

- owner: Config Connector
  workloads: ["cnrm-controller-manager*"]
  selectors: [cnrm.cloud.google.com/component=cnrm-controller-manager]
  finalizers:
  - name: cnrm.cloud.google.com/finalizer
    cleans: deletes the Google Cloud resource
    leak: external
    leaves: Google Cloud resource
    ids: [status.externalRef, status.selfLink, spec.resourceID]
    unless:
    - {path: "metadata.annotations[cnrm.cloud.google.com/deletion-policy]", is: abandon}

- owner: Config Connector
  workloads: ["cnrm-deletiondefender*"]
  finalizers:
  - name: cnrm.cloud.google.com/deletion-defender
    cleans: stops an uninstall from deleting the cloud resource
    leak: data
    leaves: a cloud resource that a live controller may now delete
    ids: [status.externalRef, status.selfLink, spec.resourceID]

- owner: Config Connector
  workloads: ["configconnector-operator*"]
  finalizers:
  - name: configconnector.cnrm.cloud.google.com/finalizer
    cleans: removes the namespace's own controller
    leak: in-cluster
    leaves: per-namespace controller

- owner: Azure Service Operator
  workloads: ["azureserviceoperator*"]
  finalizers:
  - name: serviceoperator.azure.com/finalizer
    cleans: deletes the Azure resource
    leak: external
    leaves: Azure resource
    ids: [status.id, "metadata.annotations[serviceoperator.azure.com/resource-id]"]
    unless:
    - {path: "metadata.annotations[serviceoperator.azure.com/reconcile-policy]", is: skip}
    - {path: "metadata.annotations[serviceoperator.azure.com/reconcile-policy]", is: detach-on-delete}

- owner: GKE's load balancer controller
  runs: unseen
  workloads: ["l7-lb-controller*"]
  finalizers:
  - name: networking.gke.io/neg-finalizer
    cleans: "deletes the endpoint groups, which can take over ten minutes"
    leak: external
    leaves: network endpoint group
    ids: ["status.networkEndpointGroups[].selfLink"]
  - name: "networking.gke.io/ingress-finalizer*"
    cleans: deletes the Ingress's load balancer
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
  - name: "gke.networking.io/l4-*"
    cleans: deletes the Service's load balancer
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
  - name: networking.gke.io/service-attachment-finalizer
    cleans: deletes the service attachment
    leak: external
    leaves: service attachment
    ids: [status.serviceAttachmentURL]

- owner: Rook
  workloads: [rook-ceph-operator]
  finalizers:
  - name: ceph.rook.io/disaster-protection
    cleans: guards what a recovery of the Ceph cluster needs
    leak: data
    leaves: a Ceph cluster without its monitor keys and addresses
  - name: cephcluster.ceph.rook.io
    cleans: "waits for the cluster's users, then removes it"
    leak: data
    leaves: volumes that lose their Ceph cluster
    ids: [status.ceph.fsid]
  - name: cephblockpool.ceph.rook.io
    cleans: deletes the pool once it is unused
    leak: data
    leaves: Ceph pool
  - name: cephfilesystem.ceph.rook.io
    cleans: deletes the filesystem once it is unused
    leak: data
    leaves: Ceph filesystem
  - name: cephobjectstore.ceph.rook.io
    cleans: deletes the store once it has no buckets
    leak: data
    leaves: Ceph object store
  - name: "*.ceph.rook.io"
    leak: data
    leaves: data in Ceph

- owner: Longhorn
  workloads: [longhorn-manager]
  finalizers:
  - name: longhorn.io
    leak: data
    leaves: data in Longhorn

- owner: Strimzi
  workloads: [strimzi-topic-operator, "*-entity-operator"]
  finalizers:
  - name: strimzi.io/topic-operator
    cleans: deletes the topic from the brokers
    leak: data
    leaves: Kafka topic
    ids: [status.topicName, spec.topicName]

- owner: Strimzi
  workloads: [strimzi-cluster-operator]
  finalizers:
  - name: strimzi.io/auto-rebalancing

- owner: KEDA
  workloads: [keda-operator]
  finalizers:
  - name: finalizer.keda.sh
    cleans: "stops scaling, and may reset the replica count"
    leak: none

- owner: Knative Serving
  selectors: ["app.kubernetes.io/name=knative-serving,app.kubernetes.io/component=controller"]
  finalizers:
  - name: routes.serving.knative.dev
    cleans: unlabels what the route pointed at
    leak: none
  - name: domainmappings.serving.knative.dev
    cleans: releases the domain
    leak: in-cluster
    leaves: ClusterDomainClaim
    ids: [metadata.name]

- owner: the Istio operator
  workloads: ["istio-operator*"]
  finalizers:
  - name: istio-finalizer.install.istio.io
    cleans: uninstalls Istio
    leak: in-cluster
    leaves: Istio installation with its webhooks

- owner: KubeVirt
  workloads: [virt-operator]
  finalizers:
  - name: "*foregroundDeleteKubeVirt"
    cleans: uninstalls KubeVirt
    leak: in-cluster
    leaves: KubeVirt's APIServices and webhooks
  - name: kubevirt.io/virtOperatorFinalizer
    cleans: orders the steps of an uninstall

- owner: KubeVirt
  workloads: [virt-controller]
  finalizers:
  - name: "*foregroundDeleteVirtualMachine"
    cleans: winds the instance down
  - name: kubevirt.io/virtualMachineControllerFinalize
    cleans: winds the virtual machine down
  - name: kubevirt.io/migrationJobFinalize
  - name: "snapshot.kubevirt.io/vmsnapshot*-protection"

- owner: Velero
  workloads: [velero]
  selectors: [component=velero]
  finalizers:
  - name: restores.velero.io/external-resources-finalizer
    cleans: deletes the restore's logs and results from the bucket
    leak: external
    leaves: restore files in object storage
  - name: velero.io/data-upload-download-finalizer
    cleans: deletes what the transfer created
    leak: in-cluster
    leaves: transfer pods and volumes
  - name: velero.io/pod-volume-finalizer

- owner: External Secrets
  workloads: [external-secrets]
  finalizers:
  - name: externalsecrets.external-secrets.io/externalsecret-cleanup
    cleans: deletes the generated Secret if its policy says so
    leak: in-cluster
    leaves: generated Secret
    ids: [spec.target.name]
  - name: externalsecrets.external-secrets.io/clusterexternalsecret-cleanup
    cleans: deletes its ExternalSecrets and frees their namespaces
    leak: in-cluster
    leaves: "ces-* finalizers on namespaces"
  - name: "externalsecrets.external-secrets.io/ces-*"
    cleans: lets go as soon as the namespace is deleted
    leak: none
  - name: pushsecret.externalsecrets.io/finalizer
    cleans: deletes what it pushed to the provider
    leak: external
    leaves: credential in an external store
    ids: ["spec.data[].match.remoteRef.remoteKey"]
  - name: secretstore.externalsecrets.io/finalizer
    cleans: keeps the store while PushSecrets need it
    leak: external
    leaves: pushed credentials that can no longer be deleted
  - name: generatorstate.externalsecrets.io/finalizer
    cleans: revokes what the generator made
    leak: external
    leaves: generated credential

- owner: Operator Lifecycle Manager
  workloads: [olm-operator]
  finalizers:
  - name: operators.coreos.com/csv-cleanup
    cleans: deletes the operator's cluster roles and webhooks
    leak: in-cluster
    leaves: cluster RBAC and webhook configurations

- owner: Tekton Chains
  workloads: [tekton-chains-controller]
  finalizers:
  - name: "chains.tekton.dev*"

- owner: Tekton Results
  workloads: [tekton-results-watcher]
  finalizers:
  - name: "results.tekton.dev/*"
    cleans: archives the run
    leak: data
    leaves: a run missing from the history

- owner: Actions Runner Controller
  workloads: ["*gha-rs-controller"]
  selectors: [app.kubernetes.io/part-of=gha-rs-controller]
  finalizers:
  - name: autoscalingrunnerset.actions.github.com/finalizer
    cleans: removes the scale set from GitHub
    leak: external
    leaves: runner scale set at GitHub
    ids: ["metadata.annotations[runner-scale-set-id]"]
  - name: autoscalinglistener.actions.github.com/finalizer
    cleans: deletes the listener's pod and rights
    leak: in-cluster
    leaves: "listener pod, Secrets and RBAC"
  - name: ephemeralrunnerset.actions.github.com/finalizer
    cleans: deletes the set's runners
    leak: in-cluster
    leaves: runners and a proxy Secret
  - name: ephemeralrunner.actions.github.com/finalizer
    cleans: deletes the runner's pods and Secrets
    leak: in-cluster
    leaves: runner pods and Secrets
  - name: ephemeralrunner.actions.github.com/runner-registration-finalizer
    cleans: removes the runner from GitHub
    leak: external
    leaves: runner registered at GitHub
    ids: [status.runnerName]
  - name: actions.github.com/cleanup-protection
    cleans: keeps credentials until the runners are deregistered
    leak: external
    leaves: runners that can no longer be deregistered

- owner: "Actions Runner Controller (legacy)"
  workloads: [actions-runner-controller]
  finalizers:
  - name: runner.actions.summerwind.dev
  - name: actions.summerwind.dev/runner-pod

- owner: an operator built on kopf
  runs: unseen
  finalizers:
  - name: kopf.zalando.org/KopfFinalizerMarker
    cleans: runs the operator's delete handlers

- owner: Percona XtraDB operator
  workloads: [percona-xtradb-cluster-operator, "*pxc-operator"]
  finalizers:
  - name: percona.com/delete-pxc-pods-in-order
    cleans: shuts the database down one pod at a time
    leak: data
    leaves: volumes of a database that was not shut down in order
  - name: percona.com/delete-pxc-pvc
    cleans: deletes the database's claims
    leak: in-cluster
    leaves: database claims and disks
  - name: percona.com/delete-proxysql-pvc
    cleans: deletes ProxySQL's claims
    leak: in-cluster
    leaves: ProxySQL claims and disks
  - name: percona.com/delete-ssl
    cleans: deletes the certificates
    leak: in-cluster
    leaves: certificates
  - name: percona.com/delete-backup
    groups: [pxc.percona.com]
    cleans: deletes the backup from its storage
    leak: external
    leaves: backup files
    ids: [status.destination]

- owner: CloudNativePG
  workloads: [cnpg-controller-manager, cloudnative-pg]
  finalizers:
  - name: cnpg.io/deleteDatabase
    cleans: drops the database
    leak: data
    leaves: PostgreSQL database
    ids: [spec.name]
  - name: cnpg.io/deletePublication
    cleans: drops the publication
    leak: data
    leaves: PostgreSQL publication
    ids: [spec.name]
  - name: cnpg.io/deleteSubscription
    cleans: drops the subscription
    leak: data
    leaves: PostgreSQL subscription
    ids: [spec.name]
  - name: cnpg.io/cleanupPlugin
    cleans: nothing any more
    leak: none

- owner: Elastic Cloud on Kubernetes
  workloads: [elastic-operator]
  finalizers:
  - name: "finalizer.*.k8s.elastic.co/*"
    cleans: nothing any more
    leak: none

- owner: RabbitMQ cluster operator
  workloads: [rabbitmq-cluster-operator]
  finalizers:
  - name: deletion.finalizers.rabbitmqclusters.rabbitmq.com
    cleans: tells the brokers' pods that the cluster is going
    leak: none

- owner: RabbitMQ topology operator
  workloads: ["*messaging-topology-operator"]
  finalizers:
  - name: "deletion.finalizers.*.rabbitmq.com"
    cleans: deletes the entity from the broker
    leak: data
    leaves: RabbitMQ entity
    ids: [spec.name]

- owner: KubeRay
  workloads: [kuberay-operator]
  finalizers:
  - name: ray.io/gcs-ft-redis-cleanup-finalizer
    cleans: runs a Job that clears the cluster's state from Redis
    leak: data
    leaves: keys in Redis
    ids: ["metadata.annotations[ray.io/external-storage-namespace]", metadata.uid]
    creates: true
  - name: ray.io/rayjob-finalizer
    cleans: asks Ray to stop the job
    leak: none

- owner: Kueue
  workloads: [kueue, "kueue-*"]
  finalizers:
  - name: kueue.x-k8s.io/resource-in-use
  - name: kueue.x-k8s.io/managed

# A later Kubernetes may add finalizers of its own, whose controllers run out of sight.
- owner: Kubernetes or a cloud provider
  runs: unseen
  finalizers:
  - name: "*kubernetes.io/*"
  - name: "*.k8s.io/*"
    groups: ["", apps, batch, networking.k8s.io, resource.k8s.io, scheduling.k8s.io, storage.k8s.io]
