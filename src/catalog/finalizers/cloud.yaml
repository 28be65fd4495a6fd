# Clouds, machines, networks and hosted services.
format: 1
controllers:

- owner: a Crossplane provider
  links:
  - finalizer: finalizer.managedresource.crossplane.io
    relation: needs
    kind: ProviderConfig
    kindFrom: spec.providerConfigRef.kind
    nameFrom: spec.providerConfigRef.name
  finalizers:
  # The namespaced resources of Crossplane 2 have no deletionPolicy.
  - name: finalizer.managedresource.crossplane.io
    groups: ["*.m.*"]
    cleans: deletes the external resource
    leak: external
    leaves: Crossplane external resource
    ids: ["metadata.annotations[crossplane.io/external-name]"]
    unless:
    - {path: "spec.managementPolicies[]", isNot: [Delete, "*"]}
    retain: {path: spec.managementPolicies, value: [Observe]}
  - name: finalizer.managedresource.crossplane.io
    cleans: deletes the external resource
    leak: external
    leaves: Crossplane external resource
    ids: ["metadata.annotations[crossplane.io/external-name]"]
    unless:
    - {path: spec.deletionPolicy, is: Orphan}
    - {path: "spec.managementPolicies[]", isNot: [Delete, "*"]}
    despite:
    - {path: "spec.managementPolicies[]", is: Delete}
    retain: {path: spec.deletionPolicy, value: Orphan}
  - name: in-use.crossplane.io
    cleans: keeps the config while resources use it
    leak: external
    leaves: managed resources that can no longer be deleted
    guards: true

- owner: Crossplane
  workloads: [crossplane]
  links:
  - finalizer: finalizer.apiextensions.crossplane.io
    relation: takes
    kindFrom: spec.resourceRef.kind
    nameFrom: spec.resourceRef.name
  finalizers:
  - name: finalizer.apiextensions.crossplane.io
    cleans: deletes the claim's composite
    leak: external
    leaves: composite and what it provisioned
    ids: ["spec.resourceRef.{kind,name}"]
    delegates: true
  - name: composite.apiextensions.crossplane.io
    cleans: stops tracking the composite
    guards: true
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
    guards: true
  - name: revision.pkg.crossplane.io
    cleans: removes the revision from the Lock
    leak: in-cluster
    leaves: Lock entry

- owner: Cluster API
  workloads: [capi-controller-manager]
  selectors: [cluster.x-k8s.io/provider=cluster-api]
  finalizers:
  - name: cluster.cluster.x-k8s.io
    groups: [cluster.x-k8s.io]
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
    groups: [cluster.x-k8s.io]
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
  links:
  - groups: [elbv2.k8s.aws]
    kinds: [TargetGroupBinding]
    relation: taken-by
    kind: Ingress
    nameFrom: "metadata.labels[ingress.k8s.aws/stack-name]"
    namespaceFrom: "metadata.labels[ingress.k8s.aws/stack-namespace]"
  - groups: [elbv2.k8s.aws]
    kinds: [TargetGroupBinding]
    relation: taken-by
    kind: Service
    nameFrom: "metadata.labels[service.k8s.aws/stack-name]"
    namespaceFrom: "metadata.labels[service.k8s.aws/stack-namespace]"
  finalizers:
  - name: ingress.k8s.aws/resources
    cleans: deletes the load balancer with its target and security groups
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
    lockedBy:
    - path: "metadata.annotations[alb.ingress.kubernetes.io/load-balancer-attributes]"
      contains: deletion_protection.enabled=true
  - name: "group.ingress.k8s.aws/*"
    cleans: removes the Ingress's rules from a shared load balancer
    leak: external
    leaves: rules on a shared load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
    lockedBy:
    - path: "metadata.annotations[alb.ingress.kubernetes.io/load-balancer-attributes]"
      contains: deletion_protection.enabled=true
  - name: service.k8s.aws/resources
    cleans: deletes the load balancer with its target groups
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
    lockedBy:
    - path: "metadata.annotations[service.beta.kubernetes.io/aws-load-balancer-attributes]"
      contains: deletion_protection.enabled=true
  - name: elbv2.k8s.aws/resources
    holds: load-balancer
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
    holds: load-balancer
    cleans: deletes the accelerator
    leak: external
    leaves: Global Accelerator
    ids: [status.acceleratorARN]

- owner: an AWS Controller for Kubernetes
  hostedWith: ["eks:*"]
  finalizers:
  - name: finalizers.services.k8s.aws/FieldExport
  - name: "finalizers.*.services.k8s.aws/*"
    cleans: deletes the AWS resource
    leak: external
    leaves: AWS resource
    ids: [status.ackResourceMetadata.arn, spec.name]
    unless:
    - {path: "metadata.annotations[services.k8s.aws/deletion-policy]", is: retain, inherits: "{group}/deletion-policy"}
    - {path: "metadata.annotations[services.k8s.aws/read-only]", is: "true"}
    retain: {path: "metadata.annotations[services.k8s.aws/deletion-policy]", value: retain}

- owner: Karpenter
  runs: unseen
  workloads: [karpenter]
  pools: [nodepools.karpenter.sh, provisioners.karpenter.sh]
  drainHeldBy: [karpenter.sh/do-not-disrupt, karpenter.sh/do-not-evict]
  finalizers:
  - name: karpenter.sh/termination
    holds: machine
    cleans: drains the node and terminates its instance
    leak: external
    leaves: cloud instance
    ids: [status.providerID, spec.providerID]
  - name: karpenter.k8s.aws/termination
    holds: machine-class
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
    retain: {path: "metadata.annotations[cnrm.cloud.google.com/deletion-policy]", value: abandon}

- owner: Config Connector
  workloads: ["cnrm-deletiondefender*"]
  finalizers:
  - name: cnrm.cloud.google.com/deletion-defender
    cleans: stops an uninstall from deleting the cloud resource
    leak: data
    leaves: a cloud resource that a live controller may now delete
    ids: [status.externalRef, status.selfLink, spec.resourceID]
    unless:
    - {path: "metadata.annotations[cnrm.cloud.google.com/deletion-policy]", is: abandon}
    guards: true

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
    - path: "metadata.annotations[serviceoperator.azure.com/reconcile-policy]"
      inherits: serviceoperator.azure.com/reconcile-policy
      is: skip
    - path: "metadata.annotations[serviceoperator.azure.com/reconcile-policy]"
      inherits: serviceoperator.azure.com/reconcile-policy
      is: detach-on-delete
    retain: {path: "metadata.annotations[serviceoperator.azure.com/reconcile-policy]", value: detach-on-delete}
    encloses: true

- owner: GKE's load balancer controller
  runs: unseen
  workloads: ["l7-lb-controller*"]
  finalizers:
  - name: networking.gke.io/neg-finalizer
    holds: load-balancer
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
    holds: load-balancer
    cleans: deletes the service attachment
    leak: external
    leaves: service attachment
    ids: [status.serviceAttachmentURL]

# flux-iac/tofu-controller
- owner: Tofu Controller
  workloads: ["*tofu-controller", tf-controller]
  finalizers:
  - name: finalizers.tf.contrib.fluxcd.io
    cleans: starts a runner pod that destroys the infrastructure, if it is set to
    leak: external
    leaves: Terraform infrastructure
    ids: [spec.path]
    onlyIf:
    - {path: spec.destroyResourcesOnDeletion, is: "true"}
    creates: true
    retain: {path: spec.destroyResourcesOnDeletion, value: false}
  - name: "tf.dependency.of.*"
    groups: [infra.contrib.fluxcd.io]
    cleans: keeps the object until the one that depends on it has gone
    leak: external
    leaves: dependent infrastructure that may no longer be destroyed
    guards: true

# hashicorp/hcp-terraform-operator
- owner: HCP Terraform operator
  workloads: ["*hcp-terraform-operator", hcp-terraform-operator-controller-manager, "*terraform-cloud-operator"]
  finalizers:
  - name: workspace.app.terraform.io/finalizer
    cleans: deletes the workspace or destroys its infrastructure, as its policy says
    leak: external
    leaves: Terraform workspace and its infrastructure
    ids: [status.workspaceID, spec.name]
    unless:
    - {path: spec.deletionPolicy, is: retain}
    retain: {path: spec.deletionPolicy, value: retain}
  - name: module.app.terraform.io/finalizer
    cleans: starts a destroy run in the workspace
    leak: external
    leaves: Terraform infrastructure
    ids: [status.workspaceID, spec.workspace.id, spec.workspace.name]
    onlyIf:
    - {path: spec.deletionPolicy, is: destroy}
    - {path: spec.destroyOnDeletion, is: "true"}
  - name: agentpool.app.terraform.io/finalizer
    cleans: deletes the agent pool
    leak: external
    leaves: Terraform agent pool and its tokens
    ids: [status.agentPoolID, spec.name]
    unless:
    - {path: spec.deletionPolicy, is: retain}
    retain: {path: spec.deletionPolicy, value: retain}
  - name: agenttoken.app.terraform.io/finalizer
    cleans: revokes the agent tokens
    leak: external
    leaves: live agent tokens
    unless:
    - {path: spec.deletionPolicy, is: retain}
    retain: {path: spec.deletionPolicy, value: retain}
  - name: project.app.terraform.io/finalizer
    cleans: deletes the project
    leak: external
    leaves: Terraform project
    ids: [status.id, spec.name]
    unless:
    - {path: spec.deletionPolicy, is: retain}
    retain: {path: spec.deletionPolicy, value: retain}

# pulumi/pulumi-kubernetes-operator
- owner: Pulumi operator
  workloads: ["*pulumi-kubernetes-operator", "*pulumi-kubernetes-operator-controller-manager"]
  finalizers:
  - name: finalizer.stack.pulumi.com
    cleans: starts an Update that destroys the stack, if it is set to
    leak: external
    leaves: Pulumi stack and its infrastructure
    ids: [spec.stack]
    onlyIf:
    - {path: spec.destroyOnFinalize, is: "true"}
    unless:
    - {path: spec.preview, is: "true"}
    creates: true
    retain: {path: spec.destroyOnFinalize, value: false}

# GalleyBytes/terraform-operator
# Its runner pods carry its name as a label too, so only a selector tells it apart.
- owner: GalleyBytes Terraform operator
  selectors: ["app=terraform-operator,component=controller"]
  finalizers:
  - name: finalizer.tf.galleybytes.com
    cleans: runs pods that destroy the infrastructure
    leak: external
    leaves: Terraform infrastructure
    unless:
    - {path: spec.ignoreDelete, is: "true"}
    creates: true
    retain: {path: spec.ignoreDelete, value: true}
  - name: "finalizer.tf.galleybytes.com/*"
    groups: [""]
    kinds: [Secret]
    cleans: keeps the credentials that a destroy needs to fetch its module
    leak: external
    leaves: infrastructure that can no longer be destroyed
    guards: true

# kubernetes-sigs/cluster-api-provider-aws
- owner: Cluster API for AWS
  workloads: ["capa-*"]
  selectors: [cluster.x-k8s.io/provider=infrastructure-aws]
  finalizers:
  - name: awsmanagedmachinepools.infrastructure.cluster.x-k8s.io
    cleans: deletes the node group and its launch template
    leak: external
    leaves: EKS node group
    ids: [spec.eksNodegroupName]
  - name: awsfargateprofile.infrastructure.cluster.x-k8s.io
    cleans: deletes the Fargate profile
    leak: external
    leaves: Fargate profile
    ids: [spec.profileName]
  - name: rosacontrolplane.controlplane.cluster.x-k8s.io
    cleans: deletes the ROSA cluster
    leak: external
    leaves: ROSA cluster
    ids: [status.id, spec.rosaClusterName]
  - name: rosamachinepools.infrastructure.cluster.x-k8s.io
    cleans: deletes the node pool
    leak: external
    leaves: ROSA node pool
    ids: [status.id, spec.nodePoolName]
  - name: rosanetwork.infrastructure.cluster.x-k8s.io
    cleans: deletes the network's CloudFormation stack
    leak: external
    leaves: CloudFormation stack
    ids: [spec.stackName]
  - name: rosaroleconfigs.infrastructure.cluster.x-k8s.io
    cleans: deletes the IAM roles and the OIDC setup
    leak: external
    leaves: IAM roles and OIDC provider
    ids: [spec.accountRoleConfig.prefix]

# kubernetes-sigs/cluster-api-provider-azure
- owner: Cluster API for Azure
  workloads: [capz-controller-manager]
  finalizers:
  - name: azurecluster.infrastructure.cluster.x-k8s.io
    kinds: [AzureManagedMachinePool]
    cleans: deletes the node pool
    leak: external
    leaves: AKS node pool
  - name: azurecluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's resource group, or its resources in a shared one
    leak: external
    leaves: Azure network and load balancers
    ids: [spec.resourceGroup]
  - name: azuremachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the virtual machine
    leak: external
    leaves: Azure virtual machine
    ids: [spec.providerID]
  - name: azuremachinepoolmachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the instance from its scale set
    leak: external
    leaves: scale set instance
    ids: [spec.providerID]
  - name: azuremanagedcontrolplane.infrastructure.cluster.x-k8s.io
    cleans: deletes the AKS cluster
    leak: external
    leaves: AKS cluster
  - name: azureasomanagedcontrolplane.infrastructure.cluster.x-k8s.io
    cleans: deletes the Azure Service Operator objects that make up the AKS cluster
    leak: external
    leaves: AKS cluster
  # This provider puts two of Cluster API's own finalizers on its objects, and removes them itself.
  - name: machinepool.cluster.x-k8s.io
    groups: [infrastructure.cluster.x-k8s.io]
    kinds: [AzureMachinePool]
    cleans: deletes the scale set
    leak: external
    leaves: Azure scale set
    ids: [spec.providerID]
  - name: cluster.cluster.x-k8s.io
    groups: [infrastructure.cluster.x-k8s.io]
    kinds: [AzureASOManagedCluster, AzureASOManagedMachinePool]
    cleans: deletes the Azure Service Operator objects that it lists
    leak: external
    leaves: Azure resources
  - name: "azure*.infrastructure.cluster.x-k8s.io/*"
    kinds: [AzureClusterIdentity]
    cleans: keeps the identity while a cluster uses it
    leak: external
    leaves: a cluster that can no longer be deleted
    guards: true

# kubernetes-sigs/cluster-api-provider-gcp
- owner: Cluster API for Google Cloud
  workloads: [capg-controller-manager, cluster-api-gcp-controller]
  finalizers:
  - name: gcpcluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's load balancers, firewall rules and network
    leak: external
    leaves: Google Cloud network and load balancers
    ids: [spec.network.name]
  - name: gcpmachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the instance
    leak: external
    leaves: Compute Engine instance
    ids: [spec.providerID]
  - name: gcpmachinepool.infrastructure.cluster.x-k8s.io
    cleans: deletes the instance group and its templates
    leak: external
    leaves: managed instance group
  - name: gcpmanagedcluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's network and subnets
    leak: external
    leaves: Google Cloud network
    ids: [spec.network.name]
  - name: gcpmanagedcontrolplane.infrastructure.cluster.x-k8s.io
    cleans: deletes the GKE cluster
    leak: external
    leaves: GKE cluster
    ids: [spec.clusterName]
  - name: gcpmanagedmachinepool.infrastructure.cluster.x-k8s.io
    cleans: deletes the node pool
    leak: external
    leaves: GKE node pool
    ids: [spec.nodePoolName]

# kubernetes-sigs/cluster-api-provider-vsphere
- owner: Cluster API for vSphere
  workloads: [capv-controller-manager]
  finalizers:
  - name: vspherevm.infrastructure.cluster.x-k8s.io
    cleans: destroys the virtual machine and frees its addresses
    leak: external
    leaves: vSphere virtual machine
    ids: [spec.biosUUID]
  - name: vspheremachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the object behind the virtual machine and waits for it
    leak: external
    leaves: vSphere virtual machine
    ids: [spec.providerID]
  - name: vspherecluster.infrastructure.cluster.x-k8s.io
    cleans: removes the cluster's modules from vCenter and deletes its credentials
    leak: external
    leaves: vCenter cluster modules
  - name: vspherecluster/infrastructure.cluster.x-k8s.io
    cleans: keeps the vCenter credentials while they are in use
    leak: external
    leaves: virtual machines that can no longer be deleted
    guards: true
  - name: vspherevm.infrastructure.cluster.x-k8s.io/ip-claim-protection
    cleans: keeps the address until its virtual machine has gone
    leak: external
    leaves: a virtual machine whose address may be handed out again
    guards: true

# kubernetes-sigs/cluster-api-provider-openstack
- owner: Cluster API for OpenStack
  workloads: [capo-controller-manager, capi-openstack-controller]
  finalizers:
  - name: openstackcluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's bastion, load balancer, network and security groups
    leak: external
    leaves: OpenStack network and load balancer
    ids: [status.network.id]
  - name: openstackmachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the machine's server
    leak: external
    leaves: OpenStack server
    ids: [status.instanceID, spec.providerID]
  - name: openstackserver.infrastructure.cluster.x-k8s.io
    cleans: deletes the server and its ports
    leak: external
    leaves: OpenStack server
    ids: [status.instanceID]
  - name: openstackfloatingippool.infrastructure.cluster.x-k8s.io
    cleans: releases the floating IPs that the pool allocated
    leak: external
    leaves: floating IP
    ids: ["status.availableIPs[]", "status.claimedIPs[]"]

# syself/cluster-api-provider-hetzner
- owner: Cluster API for Hetzner
  workloads: [caph-controller-manager]
  finalizers:
  - name: infrastructure.cluster.x-k8s.io/hetznercluster
    cleans: deletes the cluster's load balancer, network and placement groups
    leak: external
    leaves: Hetzner load balancer and network
    ids: [status.controlPlaneLoadBalancer.id]
  - name: hetznercluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's load balancer, network and placement groups
    leak: external
    leaves: Hetzner load balancer and network
    ids: [status.controlPlaneLoadBalancer.id]
  - name: infrastructure.cluster.x-k8s.io/hcloudmachine
    cleans: deletes the server
    leak: external
    leaves: Hetzner Cloud server
    ids: [spec.providerID]
  - name: hcloudmachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the server
    leak: external
    leaves: Hetzner Cloud server
    ids: [spec.providerID]
  - name: infrastructure.cluster.x-k8s.io/hetznerbaremetalmachine
    cleans: has the host deprovisioned and frees it
    leak: external
    leaves: provisioned bare-metal server
    ids: [spec.providerID]
  - name: hetznerbaremetalmachine.infrastructure.cluster.x-k8s.io
    cleans: has the host deprovisioned and frees it
    leak: external
    leaves: provisioned bare-metal server
    ids: [spec.providerID]
  - name: infrastructure.cluster.x-k8s.io/caph-secret
    cleans: keeps the credentials while a cluster uses them
    leak: external
    leaves: servers that can no longer be deleted
    guards: true

# kubernetes-sigs/cluster-api-provider-digitalocean
- owner: Cluster API for DigitalOcean
  workloads: [capdo-controller-manager, cluster-api-do-controller]
  finalizers:
  - name: docluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the API server's load balancer and DNS record
    leak: external
    leaves: load balancer
    ids: [status.network.apiServerLoadbalancersRef.resourceId]
  - name: domachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the droplet and its volumes
    leak: external
    leaves: droplet
    ids: [spec.providerID]

# metal3-io/cluster-api-provider-metal3
- owner: Cluster API for Metal3
  workloads: [capm3-controller-manager, cluster-api-provider-metal3]
  finalizers:
  - name: metal3machine.infrastructure.cluster.x-k8s.io
    cleans: has the host deprovisioned and frees it
    leak: external
    leaves: provisioned bare-metal host
    ids: [spec.providerID]
  - name: metal3cluster.infrastructure.cluster.x-k8s.io
    cleans: waits for the cluster's machines
    leak: in-cluster
    leaves: machines with no cluster
  - name: metal3data.infrastructure.cluster.x-k8s.io
    cleans: releases the machine's IP addresses
    leak: in-cluster
    leaves: IP address claims

# kubernetes-sigs/cluster-api-provider-ibmcloud
- owner: Cluster API for IBM Cloud
  workloads: [capi-ibmcloud-controller-manager, cluster-api-ibmcloud-controller]
  finalizers:
  - name: ibmvpccluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's load balancer, subnet and VPC
    leak: external
    leaves: IBM Cloud VPC and load balancer
    ids: [status.vpc.id]
  - name: ibmpowervscluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the workspace, network and load balancers that it made
    leak: external
    leaves: Power VS workspace and network
    ids: [status.vpc.id]
  - name: "ibm*machine.infrastructure.cluster.x-k8s.io"
    kinds: [IBMVPCMachine, IBMPowerVSMachine]
    cleans: deletes the instance
    leak: external
    leaves: IBM Cloud instance
    ids: [status.instanceID, spec.providerID]
  - name: ibmpowervsimage.infrastructure.cluster.x-k8s.io
    cleans: deletes the imported image
    leak: external
    leaves: Power VS image
    ids: [status.imageID]
    unless:
    - {path: spec.deletePolicy, is: retain}
    retain: {path: spec.deletePolicy, value: retain}

# oracle/cluster-api-provider-oci
- owner: Cluster API for Oracle Cloud
  workloads: [capoci-controller-manager, "cluster-api-oci-controller*"]
  finalizers:
  - name: ocicluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's load balancer, and its network if it manages that
    leak: external
    leaves: OCI network and load balancer
    ids: [spec.networkSpec.vcn.id]
  - name: ocimanagedcluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the cluster's network
    leak: external
    leaves: OCI network
    ids: [spec.networkSpec.vcn.id]
    unless:
    - {path: spec.networkSpec.skipNetworkManagement, is: "true"}
  - name: ocimanagedcontrolplane.infrastructure.cluster.x-k8s.io
    cleans: deletes the OKE cluster
    leak: external
    leaves: OKE cluster
    ids: [spec.id]
  - name: ocimachine.infrastructure.cluster.x-k8s.io
    cleans: terminates the instance
    leak: external
    leaves: OCI instance
    ids: [spec.instanceId, spec.providerID]
  - name: ocimachinepool.infrastructure.cluster.x-k8s.io
    cleans: terminates the instance pool and deletes its configuration
    leak: external
    leaves: OCI instance pool
    ids: [spec.ocid]
  - name: "oci*machinepool.infrastructure.cluster.x-k8s.io"
    kinds: [OCIManagedMachinePool, OCIVirtualMachinePool]
    cleans: deletes the node pool
    leak: external
    leaves: OKE node pool
    ids: [spec.id]

# ionos-cloud/cluster-api-provider-proxmox
- owner: Cluster API for Proxmox
  workloads: [capmox-controller-manager, cluster-api-provider-proxmox]
  finalizers:
  - name: proxmoxmachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the virtual machine
    leak: external
    leaves: Proxmox virtual machine
    ids: [spec.virtualMachineID, spec.providerID]
  - name: proxmoxcluster.infrastructure.cluster.x-k8s.io
    cleans: waits for the cluster's machines, then frees its credentials
    leak: external
    leaves: virtual machines that can no longer be deleted
    guards: true
  - name: proxmoxcluster.infrastructure.cluster.x-k8s.io/secret
    cleans: keeps the credentials while a cluster uses them
    leak: external
    leaves: virtual machines that can no longer be deleted
    guards: true

# linode/cluster-api-provider-linode
- owner: Cluster API for Linode
  workloads: [capl-controller-manager, cluster-api-provider-linode]
  finalizers:
  - name: linodecluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the API server's load balancer
    leak: external
    leaves: NodeBalancer
    ids: [spec.network.nodeBalancerID]
  - name: linodemachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the instance
    leak: external
    leaves: Linode instance
    ids: [spec.providerID]
  - name: linodevpc.infrastructure.cluster.x-k8s.io
    cleans: deletes the VPC
    leak: external
    leaves: Linode VPC
    ids: [spec.vpcID]
    unless:
    - {path: spec.retain, is: "true"}
    retain: {path: spec.retain, value: true}
  - name: linodefirewall.infrastructure.cluster.x-k8s.io
    cleans: deletes the firewall
    leak: external
    leaves: Linode firewall
    ids: [spec.firewallID]
  - name: linodeplacementgroup.infrastructure.cluster.x-k8s.io
    cleans: deletes the placement group
    leak: external
    leaves: Linode placement group
    ids: [spec.pgID]
  - name: linodeobjectstoragebucket.infrastructure.cluster.x-k8s.io
    cleans: deletes the bucket, if it is set to
    leak: data
    leaves: Linode bucket
    ids: [status.hostname]
    onlyIf:
    - {path: spec.forceDeleteBucket, is: "true"}
    retain: {path: spec.forceDeleteBucket, value: false}
  - name: linodeobjectstoragekey.infrastructure.cluster.x-k8s.io
    cleans: revokes the access key
    leak: external
    leaves: live object storage key

# kubernetes-sigs/cluster-api-provider-kubevirt
- owner: Cluster API for KubeVirt
  workloads: [capk-controller-manager, "capk-manager*"]
  finalizers:
  - name: kubevirtmachine.infrastructure.cluster.x-k8s.io
    cleans: deletes the virtual machine, which may be in another cluster
    leak: external
    leaves: KubeVirt virtual machine
    ids: [spec.providerID]
  - name: kubevirtcluster.infrastructure.cluster.x-k8s.io
    cleans: deletes the API server's Service, which may be in another cluster
    leak: external
    leaves: Service and its load balancer

# metal3-io/baremetal-operator
- owner: Metal3 Bare Metal Operator
  workloads: [baremetal-operator-controller-manager, baremetal-operator, metal3-baremetal-operator]
  finalizers:
  - name: baremetalhost.metal3.io
    cleans: deprovisions the host, powers it off and removes it from Ironic
    leak: data
    leaves: a running host with its disks as they were
    ids: [status.provisioning.ID]
    unless:
    - {path: status.operationalStatus, is: detached}
  - name: baremetalhost.metal3.io/secret
    cleans: keeps the Secret while a host needs it
    leak: external
    leaves: a host that can no longer be deprovisioned
    guards: true

# openshift/machine-api-operator
- owner: OpenShift Machine API
  workloads: [machine-api-controllers]
  finalizers:
  - name: machine.machine.openshift.io
    cleans: drains the node and deletes its instance
    leak: external
    leaves: machine
    ids: [spec.providerID]

# openshift/hive
- owner: Hive
  workloads: [hive-controllers]
  finalizers:
  - name: hive.openshift.io/deprovision
    kinds: [ClusterDeployment]
    cleans: runs a job that destroys the cluster
    leak: external
    leaves: OpenShift cluster
    ids: [spec.clusterMetadata.infraID]
    unless:
    - {path: spec.preserveOnDelete, is: "true"}
    creates: true
    retain: {path: spec.preserveOnDelete, value: true}
  - name: hive.openshift.io/dnszone
    kinds: [DNSZone]
    cleans: deletes the zone at the cloud
    leak: external
    leaves: DNS zone
    ids: [spec.zone]
    unless:
    - {path: spec.preserveOnDelete, is: "true"}
    retain: {path: spec.preserveOnDelete, value: true}
  - name: hive.openshift.io/clusters
    kinds: [ClusterPool]
    cleans: deletes the pool's unclaimed clusters
    leak: external
    leaves: OpenShift clusters
  - name: hive.openshift.io/claim
    kinds: [ClusterClaim]
    cleans: has the claimed cluster deleted
    leak: external
    leaves: OpenShift cluster
    ids: [spec.namespace]
  - name: hive.openshift.io/remotemachineset
    kinds: [MachinePool]
    cleans: deletes the pool's MachineSets in the managed cluster
    leak: external
    leaves: machines of a managed cluster

# openshift/hypershift
- owner: HyperShift
  selectors: [hypershift.openshift.io/operator-component=operator]
  finalizers:
  - name: hypershift.openshift.io/finalizer
    kinds: [HostedCluster]
    cleans: deletes the cluster's node pools, infrastructure and control plane
    leak: external
    leaves: hosted cluster and its machines
    ids: [spec.infraID]
  - name: hypershift.openshift.io/finalizer
    kinds: [NodePool]
    cleans: deletes the pool's machines
    leak: external
    leaves: machines of a hosted cluster
  - name: hypershift.openshift.io/hypershift-operator-finalizer
    kinds: [AWSEndpointService]
    cleans: deletes the endpoint service
    leak: external
    leaves: VPC endpoint service

# openshift/hypershift
# Each hosted cluster has a control plane operator of its own.
- owner: HyperShift
  finalizers:
  - name: hypershift.openshift.io/finalizer
    kinds: [HostedControlPlane]
    cleans: deletes what the hosted cluster made at the cloud
    leak: external
    leaves: cloud resources of a hosted cluster
    ids: [spec.infraID]
  - name: hypershift.openshift.io/control-plane-operator-finalizer
    kinds: [AWSEndpointService]
    cleans: deletes the endpoint with its security group and DNS records
    leak: external
    leaves: VPC endpoint

# gardener/gardener
- owner: Gardener
  runs: unseen
  workloads: [gardenlet]
  finalizers:
  - name: gardener
    groups: [core.gardener.cloud]
    kinds: [Shoot]
    cleans: takes the cluster and its infrastructure apart
    leak: external
    leaves: shoot cluster
    ids: [status.technicalID]
  - name: gardener
    groups: [core.gardener.cloud]
    kinds: [BackupEntry, BackupBucket]
    cleans: has the backups deleted from object storage
    leak: data
    leaves: etcd backups

# gardener/gardener
- owner: a Gardener extension
  finalizers:
  - name: extensions.gardener.cloud/infrastructure
    cleans: deletes the shoot's infrastructure at the cloud
    leak: external
    leaves: cloud network
  - name: extensions.gardener.cloud/worker
    cleans: deletes the shoot's machines
    leak: external
    leaves: machines of a shoot cluster
  - name: extensions.gardener.cloud/bastion
    cleans: deletes the bastion host
    leak: external
    leaves: bastion host
  - name: extensions.gardener.cloud/dnsrecord
    cleans: deletes the DNS record
    leak: external
    leaves: DNS record
    ids: [spec.name]

# gardener/machine-controller-manager
- owner: Gardener machine-controller-manager
  workloads: [machine-controller-manager, "machine-controller-manager-provider-*"]
  finalizers:
  - name: machine.sapcloud.io/machine-controller-manager
    groups: [machine.sapcloud.io]
    kinds: [Machine]
    cleans: drains the node and deletes its instance
    leak: external
    leaves: machine
    ids: [spec.providerID]
  - name: machine.sapcloud.io/machine-controller-manager
    groups: [machine.sapcloud.io]
    kinds: [MachineSet, MachineDeployment]
    cleans: deletes its machines and waits for them
    leak: external
    leaves: machines
  - name: machine.sapcloud.io/machine-controller-manager
    groups: [machine.sapcloud.io]
    kinds: [MachineClass]
    cleans: keeps the class while machines use it
    leak: external
    leaves: machines that can no longer be deleted
    guards: true
  - name: machine.sapcloud.io/machine-controller
    groups: [""]
    kinds: [Secret]
    cleans: keeps the credentials while a machine class uses them
    leak: external
    leaves: machines that can no longer be deleted
    guards: true

# kubermatic/machine-controller
- owner: Kubermatic machine-controller
  runs: unseen
  selectors: [app=machine-controller]
  finalizers:
  - name: machine-delete-finalizer
    groups: [cluster.k8s.io]
    cleans: deletes the instance
    leak: external
    leaves: machine
    ids: [spec.providerID]
  - name: machine-node-delete-finalizer
    groups: [cluster.k8s.io]
    cleans: deletes the machine's Node
    leak: in-cluster
    leaves: Node
  - name: "kubermatic.io/cleanup-azure-*"
    groups: [cluster.k8s.io]
    cleans: deletes the part of the machine that the suffix names
    leak: external
    leaves: Azure virtual machine, disk, interface or address
  - name: kubermatic.io/release-openstack-floating-ip
    groups: [cluster.k8s.io]
    cleans: releases the machine's floating IP
    leak: external
    leaves: floating IP

# Azure/karpenter-provider-azure
- owner: Karpenter
  runs: unseen
  workloads: [karpenter]
  finalizers:
  - name: karpenter.azure.com/termination
    cleans: keeps the class while NodeClaims use it
    leak: in-cluster
    leaves: NodeClaims with no class

# clastix/kamaji
- owner: Kamaji
  workloads: [kamaji]
  finalizers:
  - name: finalizer.kamaji.clastix.io
    cleans: drops the tenant's data and user from the datastore
    leak: data
    leaves: a tenant cluster's state in the datastore
    ids: [status.storage.setup.schema]
  - name: finalizer.kamaji.clastix.io/datastore-secret
    cleans: keeps the datastore login until the tenant's data is dropped
    leak: data
    leaves: tenant data that may no longer be dropped
    guards: true

# Google runs it, and its source is not public.
- owner: GKE's Gateway controller
  runs: unseen
  finalizers:
  - name: gateway.finalizer.networking.gke.io
    cleans: deletes the Gateway's load balancer
    leak: external
    leaves: load balancer
    ids: ["status.addresses[].value"]

# AWS runs it, and its source is not public.
- owner: EKS Auto Mode
  runs: unseen
  finalizers:
  - name: service.eks.amazonaws.com/resources
    cleans: deletes the Service's load balancer
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
  - name: "group.ingress.eks.amazonaws.com/*"
    cleans: removes the Ingress's rules from a shared load balancer
    leak: external
    leaves: load balancer, or rules on a shared one
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]

# aws/aws-application-networking-k8s
- owner: AWS Gateway API Controller
  workloads: [aws-gateway-controller, "*aws-gateway-controller-chart"]
  finalizers:
  - name: "*route.k8s.aws/resources"
    holds: load-balancer
    groups: [gateway.networking.k8s.io]
    kinds: [HTTPRoute, GRPCRoute, TLSRoute]
    cleans: deletes the route's VPC Lattice service
    leak: external
    leaves: VPC Lattice service
    ids: ["metadata.annotations[application-networking.k8s.aws/lattice-assigned-domain-name]"]
  - name: gateway.k8s.aws/resources
    cleans: keeps the Gateway while routes use it
    leak: in-cluster
    leaves: routes with no Gateway
  - name: service.ki8s.aws/resources
    cleans: lets go as soon as the Service is deleted
    leak: none
  - name: serviceexport.k8s.aws/resources
    cleans: deletes the export's target groups
    leak: external
    leaves: VPC Lattice target group
  - name: servicenetwork.k8s.aws/resources
    cleans: deletes the service network
    leak: external
    leaves: VPC Lattice service network
  - name: vpcassociationpolicies.application-networking.k8s.aws/resources
    cleans: detaches the VPC from the service network
    leak: external
    leaves: VPC Lattice association
  - name: accesslogpolicy.k8s.aws/resources
    cleans: deletes the access log subscription
    leak: external
    leaves: VPC Lattice access log subscription
    ids: ["metadata.annotations[application-networking.k8s.aws/accessLogSubscription]"]

# aws/aws-app-mesh-controller-for-k8s
- owner: AWS App Mesh controller
  workloads: ["*appmesh-controller"]
  finalizers:
  - name: finalizers.appmesh.k8s.aws/aws-appmesh-resources
    cleans: deletes the resource from App Mesh
    leak: external
    leaves: App Mesh resource
    ids:
    - status.virtualNodeARN
    - status.virtualServiceARN
    - status.virtualRouterARN
    - status.virtualGatewayARN
    - status.gatewayRouteARN
    - status.meshARN
  - name: finalizers.appmesh.k8s.aws/aws-cloudmap-resources
    cleans: deregisters the pods and deletes the Cloud Map service that it made
    leak: external
    leaves: Cloud Map service
    ids: ["spec.serviceDiscovery.awsCloudMap.{namespaceName,serviceName}"]
  - name: "finalizers.appmesh.k8s.aws/*-members"
    cleans: keeps a mesh or gateway until its members have gone
    leak: external
    leaves: App Mesh resources that can no longer be deleted
    guards: true

# aws/amazon-vpc-resource-controller-k8s
- owner: AWS VPC resource controller
  runs: unseen
  finalizers:
  - name: networking.k8s.aws/resource-cleanup
    cleans: deletes the network interfaces that a node left
    leak: external
    leaves: network interfaces
    holds: transient

# EKS Auto Mode, whose controller is closed
- owner: EKS Auto Mode
  runs: unseen
  finalizers:
  - name: eks.amazonaws.com/termination
    holds: machine-class
    cleans: waits for the class's machines, and deletes its instance profile
    leak: external
    leaves: instance profile
    ids: [status.instanceProfile]

# AKS's network controller, which is closed
- owner: Azure CNI
  runs: unseen
  finalizers:
  - name: finalizers.acn.azure.com/dnc-operations
    holds: transient
    cleans: releases the node's pod addresses
    leak: external
    leaves: reserved pod addresses
    ids: ["status.networkContainers[].id"]

# kubernetes/cloud-provider-alibaba-cloud
- owner: Alibaba Cloud's load balancer controller
  runs: unseen
  finalizers:
  - name: service.k8s.alibaba/resources
    cleans: deletes the Service's load balancer, or its listeners on a reused one
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
    unless:
    - path: "metadata.annotations[service.beta.kubernetes.io/alibaba-cloud-loadbalancer-preserve-lb-on-delete]"
      isNot: [""]
    - path: "metadata.annotations[service.beta.kubernetes.io/alicloud-loadbalancer-preserve-lb-on-delete]"
      isNot: [""]
  - name: service.k8s.alibaba/nlb
    cleans: deletes the Service's load balancer, or its listeners on a reused one
    leak: external
    leaves: load balancer
    ids: ["status.loadBalancer.ingress[].hostname", "status.loadBalancer.ingress[].ip"]
    unless:
    - path: "metadata.annotations[service.beta.kubernetes.io/alibaba-cloud-loadbalancer-preserve-lb-on-delete]"
      isNot: [""]
    - path: "metadata.annotations[service.beta.kubernetes.io/alicloud-loadbalancer-preserve-lb-on-delete]"
      isNot: [""]
  - name: ingress.k8s.alibaba/resources
    cleans: removes what the object configured from the Application Load Balancer
    leak: external
    leaves: load balancer, or rules on a shared one
    ids: ["status.loadBalancer.ingress[].hostname", status.loadBalancer.id]

# oracle/oci-native-ingress-controller
- owner: OCI Native Ingress Controller
  workloads: ["*oci-native-ingress-controller"]
  finalizers:
  - name: oci.oraclecloud.com/ingress-controller-protection
    kinds: [IngressClass]
    cleans: deletes the class's load balancer
    leak: external
    leaves: load balancer
    ids: ["metadata.annotations[oci-native-ingress.oraclecloud.com/id]"]
    unless:
    - {path: "metadata.annotations[oci-native-ingress.oraclecloud.com/delete-protection-enabled]", is: "true"}
  - name: oci.oraclecloud.com/ingress-controller-protection
    kinds: [Ingress]
    cleans: removes the listeners and backend sets that no other Ingress needs
    leak: external
    leaves: listeners on a shared load balancer
    ids: ["status.loadBalancer.ingress[].ip"]

# oracle/oci-service-operator
# Each OCI service has a controller of its own, so no one workload stands for this finalizer.
- owner: OCI Service Operator
  finalizers:
  - name: finalizers.oci.oracle.com/oci-resources
    cleans: deletes the Oracle Cloud resource
    leak: external
    leaves: Oracle Cloud resource
    ids: [status.status.ocid]

# k-orc/openstack-resource-controller
- owner: OpenStack Resource Controller
  workloads: [orc-controller-manager, openstack-resource-controller]
  finalizers:
  - name: "openstack.k-orc.cloud/*"
    groups: [""]
    kinds: [Secret]
    cleans: keeps the Secret while OpenStack objects use it
    leak: external
    leaves: OpenStack resources that can no longer be deleted
    guards: true
  - name: "openstack.k-orc.cloud/*"
    groups: [openstack.k-orc.cloud]
    cleans: deletes the OpenStack resource once nothing depends on it
    leak: external
    leaves: OpenStack resource
    ids: [status.id]
    unless:
    - {path: spec.managementPolicy, is: unmanaged}
    - {path: spec.managedOptions.onDelete, is: detach}
    retain: {path: spec.managedOptions.onDelete, value: detach}

# Twingate/kubernetes-operator
- owner: Twingate operator
  workloads: ["*twingate-operator"]
  finalizers:
  - name: twingate.com/finalizer
    cleans: deletes what it made at Twingate
    leak: external
    leaves: Twingate resource
    ids: [spec.id]

# tailscale/tailscale
# Its Deployment is `operator` and its image `k8s-operator`, which are too common to name it by.
- owner: Tailscale operator
  finalizers:
  - name: tailscale.com/finalizer
    groups: ["", networking.k8s.io]
    kinds: [Service, Ingress]
    cleans: deletes the proxy and removes its device from the tailnet
    leak: external
    leaves: tailnet device and its proxy
    ids: ["status.loadBalancer.ingress[].hostname", "metadata.annotations[tailscale.com/hostname]"]
  - name: tailscale.com/finalizer
    groups: [tailscale.com]
    kinds: [Connector, ProxyGroup, Recorder]
    cleans: removes its devices from the tailnet
    leak: external
    leaves: tailnet device
    ids: ["status.devices[].hostname", status.hostname]
  - name: tailscale.com/finalizer
    groups: [tailscale.com]
    kinds: [PeerRelay]
    cleans: removes its devices from the tailnet
    leak: external
    leaves: tailnet device
  - name: "tailscale.com/*-pg-finalizer"
    cleans: withdraws the Tailscale Service, and deletes it if no other cluster offers it
    leak: external
    leaves: Tailscale Service
    ids: ["status.loadBalancer.ingress[].hostname"]
  - name: tailscale.com/kube-apiserver-finalizer
    cleans: deletes the API server proxy's Tailscale Service
    leak: external
    leaves: Tailscale Service

# ngrok/ngrok-operator
- owner: ngrok operator
  workloads: ["*ngrok-operator-manager"]
  selectors: ["app.kubernetes.io/name=ngrok-operator,app.kubernetes.io/component=controller"]
  finalizers:
  - name: "*ngrok.com/finalizer"
    groups: [ingress.k8s.ngrok.com]
    kinds: [Domain]
    cleans: releases the reserved domain
    leak: external
    leaves: domain reserved at ngrok
    ids: [spec.domain, status.id]
    unless:
    - {path: spec.reclaimPolicy, is: Retain}
    retain: {path: spec.reclaimPolicy, value: Retain}
  - name: "*ngrok.com/finalizer"
    groups: [ingress.k8s.ngrok.com, ngrok.k8s.ngrok.com]
    kinds: [CloudEndpoint, IPPolicy, KubernetesOperator]
    cleans: deletes the resource at ngrok
    leak: external
    leaves: ngrok resource
    ids: [status.id]
  - name: "*ngrok.com/finalizer"
    groups: ["", networking.k8s.io, gateway.networking.k8s.io]
    cleans: deletes the endpoints that expose the object
    leak: external
    leaves: ngrok endpoint
    ids: ["status.loadBalancer.ingress[].hostname"]

# adyanth/cloudflare-operator
- owner: Cloudflare operator
  workloads: [cloudflare-operator, cloudflare-operator-controller-manager]
  finalizers:
  - name: cfargotunnel.com/finalizer
    kinds: [Tunnel, ClusterTunnel]
    cleans: deletes the tunnel that it made
    leak: external
    leaves: Cloudflare tunnel
    ids: [status.tunnelId]
  - name: cfargotunnel.com/finalizer
    kinds: [TunnelBinding]
    cleans: deletes the DNS records that point at the tunnel
    leak: external
    leaves: DNS record
    ids: ["status.services[].hostname"]

# netbirdio/kubernetes-operator
- owner: NetBird operator
  workloads: ["*netbird-operator", "*netbird-operator-kubernetes-operator"]
  finalizers:
  - name: finalizers.netbird.io/setupkey
    cleans: deletes the setup key
    leak: external
    leaves: live NetBird setup key
  - name: finalizers.netbird.io/group
    cleans: deletes the group
    leak: external
    leaves: NetBird group
    ids: [status.groupID]
  - name: finalizers.netbird.io/networkresource
    cleans: removes the resource from its network
    leak: external
    leaves: NetBird network resource
    ids: [status.resourceID]
  - name: finalizers.netbird.io/networkrouter
    cleans: deletes the router and its network
    leak: external
    leaves: NetBird network
    ids: [status.networkID]
  - name: finalizers.netbird.io/httproute
    cleans: deletes the route's reverse proxy services
    leak: external
    leaves: NetBird reverse proxy service
  - name: netbird.io/cleanup
    groups: [netbird.io]
    cleans: deletes the policy, resource or network from NetBird
    leak: external
    leaves: NetBird policy, resource or network
  - name: netbird.io/cleanup
    kinds: [Service]
    cleans: deletes the Service's resource, and with it the one at NetBird
    leak: external
    leaves: NetBird resource
    ids: [status.networkResourceID, status.networkID, status.tcpPolicyID, status.udpPolicyID]
  - name: netbird.io/group-cleanup
    cleans: deletes the group
    leak: external
    leaves: NetBird group
    ids: [status.groupID]

# SAP/sap-btp-service-operator
- owner: SAP BTP service operator
  workloads: [sap-btp-operator-controller-manager]
  finalizers:
  - name: services.cloud.sap.com/sap-btp-finalizer
    kinds: [ServiceInstance]
    cleans: deprovisions the service instance
    leak: external
    leaves: SAP BTP service instance
    ids: [status.instanceID]
  - name: services.cloud.sap.com/sap-btp-finalizer
    kinds: [ServiceBinding]
    cleans: deletes the binding
    leak: external
    leaves: SAP BTP binding with live credentials
    ids: [status.bindingID]
  - name: services.cloud.sap.com/sap-btp-finalizer
    kinds: [Secret]
    cleans: keeps the Secret while an instance takes parameters from it
    leak: in-cluster
    leaves: a service instance without its parameters

# kubernetes-retired/service-catalog
- owner: Service Catalog
  workloads: ["*-catalog-controller-manager"]
  finalizers:
  - name: kubernetes-incubator/service-catalog
    groups: [servicecatalog.k8s.io]
    kinds: [ServiceInstance]
    cleans: asks the broker to deprovision the instance
    leak: external
    leaves: brokered service instance
    ids: [spec.externalID]
  - name: kubernetes-incubator/service-catalog
    groups: [servicecatalog.k8s.io]
    kinds: [ServiceBinding]
    cleans: asks the broker to delete the binding
    leak: external
    leaves: binding with live credentials
    ids: [spec.externalID]

# Kong/kong-operator
- owner: Kong Operator
  workloads: [kong-operator, "*kong-operator-controller-manager", "*gateway-operator-controller-manager"]
  finalizers:
  - name: gateway.konghq.com/konnect-cleanup
    groups: [konnect.konghq.com, configuration.konghq.com]
    cleans: deletes the entity from Konnect
    leak: external
    leaves: Konnect entity
    ids: [status.id, status.konnect.id]
    unless:
    - {path: spec.source, is: Mirror}
  - name: konnect.konghq.com/konnectapiauth-in-use
    cleans: keeps the login while Konnect entities use it
    leak: external
    leaves: Konnect entities that can no longer be deleted
    guards: true

# DataDog/datadog-operator
- owner: Datadog Operator
  workloads: ["*datadog-operator", datadog-operator-manager]
  finalizers:
  - name: finalizer.monitor.datadoghq.com
    cleans: deletes the monitor
    leak: external
    leaves: Datadog monitor
    ids: [status.id]
  - name: finalizer.slo.datadoghq.com
    cleans: deletes the SLO
    leak: external
    leaves: Datadog SLO
    ids: [status.id]
  - name: finalizer.datadoghq.com/dashboard
    cleans: deletes the dashboard
    leak: external
    leaves: Datadog dashboard
    ids: [status.id]
  - name: finalizer.datadoghq.com/genericresource
    cleans: deletes the resource at Datadog
    leak: external
    leaves: Datadog resource
    ids: [status.id]
  - name: finalizer.agent.datadoghq.com
    cleans: removes its profiles' labels from the nodes
    leak: in-cluster
    leaves: profile labels on nodes
  - name: finalizer.datadoghq.com/datadogagentinternal
    cleans: removes its profiles' labels from the nodes
    leak: in-cluster
    leaves: profile labels on nodes

# grafana/grafana-operator
- owner: Grafana Operator
  workloads: ["*grafana-operator", "grafana-operator-controller-manager*"]
  finalizers:
  - name: operator.grafana.com/finalizer
    cleans: removes the resource from each Grafana that it was applied to
    leak: external
    leaves: dashboard or other resource in Grafana
    ids: [status.uid, spec.uid]

# newrelic/newrelic-kubernetes-operator
- owner: New Relic operator
  workloads: [newrelic-kubernetes-operator-controller-manager]
  finalizers:
  - name: "*.finalizers.nr.k8s.newrelic.com"
    cleans: deletes the alert policy, condition or channel
    leak: external
    leaves: New Relic alert policy, condition or channel
    ids: [status.condition_id, status.policy_id, status.channel_id]

# coralogix/coralogix-operator
- owner: Coralogix Operator
  workloads: ["*coralogix-operator", coralogix-operator-controller-manager]
  finalizers:
  - name: api-key.coralogix.com/finalizer
    cleans: deletes the API key
    leak: external
    leaves: live Coralogix API key
  - name: "*.coralogix.com/finalizer"
    groups: [coralogix.com]
    cleans: removes the resource from Coralogix
    leak: external
    leaves: Coralogix resource
    ids: [status.id]

# checkly/checkly-operator
- owner: Checkly operator
  workloads: [checkly-operator, checkly-operator-controller-manager]
  finalizers:
  - name: k8s.checklyhq.com/finalizer
    groups: [k8s.checklyhq.com]
    cleans: deletes the check, group or alert channel
    leak: external
    leaves: Checkly check, group or alert channel
    ids: [status.id, status.ID]

# kubernetes-sigs/external-dns
# It looks once a minute. Its annotations have had two prefixes.
- owner: ExternalDNS
  workloads: ["*external-dns*"]
  trails:
    leaves: DNS record, if ExternalDNS's policy is sync
    seconds: 65
    ids:
    - "metadata.annotations[external-dns.kubernetes.io/hostname]"
    - "metadata.annotations[external-dns.alpha.kubernetes.io/hostname]"
    - "spec.rules[].host"
    - "spec.listeners[].hostname"

# envoyproxy/gateway
- owner: Envoy Gateway
  links:
  - groups: [""]
    kinds: [Service]
    relation: taken-by
    kind: Gateway
    nameFrom: "metadata.labels[gateway.envoyproxy.io/owning-gateway-name]"
    namespaceFrom: "metadata.labels[gateway.envoyproxy.io/owning-gateway-namespace]"

# The naming that the providers above share. This must stay behind every provider's own entries.
- owner: a Cluster API infrastructure provider
  finalizers:
  - name: "*machine.infrastructure.cluster.x-k8s.io"
    groups: ["*infrastructure.cluster.x-k8s.io"]
    cleans: deletes the machine behind the object
    leak: external
    leaves: machine
    ids: [spec.providerID]
  - name: "*.infrastructure.cluster.x-k8s.io"
    groups: ["*infrastructure.cluster.x-k8s.io"]
    cleans: deletes the infrastructure behind the object
    leak: external
    leaves: machines or networks
    ids: [spec.providerID, "spec.providerIDList[]", spec.controlPlaneEndpoint.host]
