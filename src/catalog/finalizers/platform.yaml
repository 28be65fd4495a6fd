# Delivery, secrets, policy, meshes, batch and observability.
format: 1
controllers:

- owner: OpenShift 3
  finalizers:
  - name: openshift.io/origin
    cleans: nothing any more
    leak: none

- owner: Flux
  ignoresPauses: true
  workloads: [kustomize-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [kustomize.toolkit.fluxcd.io]
    cleans: prunes what the Kustomization applied
    leak: in-cluster
    leaves: objects deployed by Flux
    role: applier

- owner: Flux
  ignoresPauses: true
  workloads: [helm-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [helm.toolkit.fluxcd.io]
    cleans: uninstalls the release and deletes its HelmChart
    leak: in-cluster
    leaves: Helm release
    role: applier

- owner: Flux
  ignoresPauses: true
  workloads: [source-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [source.toolkit.fluxcd.io]
    cleans: drops the cached artifact
    leak: none
    role: source

- owner: Flux
  ignoresPauses: true
  workloads: [source-watcher]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [source.extensions.fluxcd.io]
    role: source

- owner: Flux
  ignoresPauses: true
  workloads: [notification-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [notification.toolkit.fluxcd.io]

- owner: Flux
  ignoresPauses: true
  workloads: [image-automation-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [image.toolkit.fluxcd.io]
    kinds: [ImageUpdateAutomation]

- owner: Flux
  ignoresPauses: true
  workloads: [image-reflector-controller]
  finalizers:
  - name: finalizers.fluxcd.io
    groups: [image.toolkit.fluxcd.io]

- owner: Argo CD
  hostedWith: ["eks:*"]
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
    holds: transient
  - name: finalizer.acme.cert-manager.io
    cleans: withdraws the ACME challenge
    leak: external
    leaves: DNS TXT record
    ids: [spec.dnsName]
    unless:
    - {path: spec.type, is: HTTP-01}
    holds: transient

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

- owner: KEDA
  ignoresPauses: true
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
    guards: true

- owner: KubeVirt
  workloads: [virt-controller]
  finalizers:
  - name: "*foregroundDeleteVirtualMachine"
    cleans: winds the instance down
  - name: kubevirt.io/virtualMachineControllerFinalize
    cleans: winds the virtual machine down
  - name: kubevirt.io/migrationJobFinalize
  - name: "snapshot.kubevirt.io/vmsnapshot*-protection"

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
    guards: true
  - name: generatorstate.externalsecrets.io/finalizer
    cleans: revokes what the generator made
    leak: external
    leaves: generated credential
    holds: transient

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
    guards: true

- owner: Actions Runner Controller
  workloads: ["*gha-rs-controller"]
  selectors: [app.kubernetes.io/part-of=gha-rs-controller]
  finalizers:
  - name: autoscalingrunnerset.actions.github.com/finalizer
    cleans: removes the scale set from GitHub
    leak: external
    leaves: runner scale set at GitHub
    ids: ["metadata.annotations[runner-scale-set-id]"]
    holds: transient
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
    holds: transient
  - name: actions.github.com/cleanup-protection
    cleans: keeps credentials until the runners are deregistered
    leak: external
    leaves: runners that can no longer be deregistered
    guards: true

- owner: "Actions Runner Controller (legacy)"
  workloads: [actions-runner-controller]
  finalizers:
  - name: runner.actions.summerwind.dev
  - name: actions.summerwind.dev/runner-pod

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
  workloads: [kueue, "*kueue-controller-manager"]
  finalizers:
  - name: kueue.x-k8s.io/resource-in-use
  - name: kueue.x-k8s.io/managed

# controlplaneio-fluxcd/flux-operator
- owner: Flux Operator
  ignoresPauses: true
  workloads: [flux-operator]
  finalizers:
  - name: fluxcd.controlplane.io/finalizer
    kinds: [ResourceSet]
    cleans: deletes what the ResourceSet applied
    leak: in-cluster
    leaves: objects deployed by the ResourceSet
    unless:
    - {path: "metadata.annotations[fluxcd.controlplane.io/reconcile]", is: disabled}
    role: applier
  - name: fluxcd.controlplane.io/finalizer
    kinds: [FluxInstance]
    cleans: uninstalls Flux with its CRDs
    leak: in-cluster
    leaves: Flux installation
    unless:
    - {path: "metadata.annotations[fluxcd.controlplane.io/reconcile]", is: disabled}
  - name: fluxcd.controlplane.io/finalizer
    kinds: [ResourceSetInputProvider]
    cleans: lets go at once
    leak: none
    role: source

# argoproj/argo-workflows
- owner: Argo Workflows
  workloads: [workflow-controller, "*argo-workflows-workflow-controller"]
  finalizers:
  - name: workflows.argoproj.io/artifact-gc
    cleans: runs pods that delete the workflow's artifacts
    leak: external
    leaves: artifacts in object storage
    creates: true
  - name: workflows.argoproj.io/status
    cleans: keeps the pod until its result is recorded
    leak: none

# argoproj/argo-events
# Its Deployment has a generic name, and event sources and sensors run the same image.
- owner: Argo Events
  finalizers:
  - name: eventbus-controller
    groups: [argoproj.io]
    cleans: "waits for the bus's users, then deletes its claims"
    leak: in-cluster
    leaves: event bus claims and disks
    deletesClaims: true
  - name: eventsource-controller
    groups: [argoproj.io]
    cleans: lets go at once
    leak: none
  - name: sensor-controller
    groups: [argoproj.io]
    cleans: lets go at once
    leak: none

# argoproj-labs/argocd-operator
- owner: Argo CD operator
  workloads: [argocd-operator, argocd-operator-controller-manager, openshift-gitops-operator-controller-manager]
  finalizers:
  - name: argoproj.io/finalizer
    groups: [argoproj.io]
    kinds: [ArgoCD]
    cleans: takes back the instance's rights outside its namespace
    leak: in-cluster
    leaves: cluster RBAC and roles in other namespaces

# fluxcd/flagger
- owner: Flagger
  workloads: [flagger]
  finalizers:
  - name: finalizer.flagger.app
    cleans: puts the target and its routing back as they were
    leak: in-cluster
    leaves: a workload scaled to zero with its routing changed
    ids: ["spec.targetRef.{kind,name}"]
    onlyIf:
    - {path: spec.revertOnDeletion, is: "true"}

# carvel-dev/kapp-controller
- owner: Carvel kapp-controller
  workloads: [kapp-controller]
  finalizers:
  - name: finalizers.kapp-ctrl.k14s.io/delete
    cleans: deletes what the App deployed
    leak: in-cluster
    leaves: objects deployed by kapp
    unless:
    - {path: spec.noopDelete, is: "true"}
    role: applier
  - name: finalizers.packageinstall.packaging.carvel.dev/delete
    cleans: deletes the package's App and waits for it
    leak: in-cluster
    leaves: installed package
    ids: [spec.packageRef.refName]
    unless:
    - {path: spec.noopDelete, is: "true"}
    role: applier
  - name: finalizers.packagerepository.packaging.carvel.dev/delete
    cleans: deletes the repository's Packages
    leak: in-cluster
    leaves: Package objects
    role: source
  - name: finalizers.packaging.carvel.dev/delete
    kinds: [PackageRepository]
    cleans: deletes the repository's Packages
    leak: in-cluster
    leaves: Package objects
    role: source

# kluctl/kluctl
- owner: Kluctl
  workloads: [kluctl-controller]
  finalizers:
  - name: finalizers.gitops.kluctl.io
    cleans: deletes what it deployed
    leak: in-cluster
    leaves: objects deployed by Kluctl
    unless:
    - {path: spec.suspend, is: "true"}
    onlyIf:
    - {path: spec.delete, is: "true"}
    role: applier

# projectsveltos/addon-controller
- owner: Sveltos
  workloads: [addon-controller]
  finalizers:
  - name: clustersummaryfinalizer.projectsveltos.io
    cleans: withdraws the add-ons from the managed cluster
    leak: external
    leaves: add-ons in a managed cluster
    ids: ["spec.{clusterNamespace,clusterName}"]
    unless:
    - {path: spec.clusterProfileSpec.stopMatchingBehavior, is: LeavePolicies}
    role: applier
  - name: profilefinalizer.projectsveltos.io
    cleans: deletes the profile's ClusterSummaries and waits for them
    leak: in-cluster
    leaves: ClusterSummaries and their add-ons
    role: applier
  - name: clusterprofilefinalizer.projectsveltos.io
    cleans: deletes the profile's ClusterSummaries and waits for them
    leak: in-cluster
    leaves: ClusterSummaries and their add-ons
    role: applier

# kubevela/kubevela
- owner: KubeVela
  workloads: [vela-core, kubevela-vela-core]
  finalizers:
  - name: app.oam.dev/resource-tracker-finalizer
    cleans: deletes what the application deployed
    leak: in-cluster
    leaves: "ResourceTrackers and deployed objects, in other clusters too"
    role: applier
  - name: app.oam.dev/orphan-resource
    cleans: marks the deployed objects as ones to keep
    leak: data
    leaves: objects that were meant to survive may be deleted
    role: applier
    guards: true
  - name: resourcetracker.core.oam.dev/finalizer
    cleans: keeps the tracker until its objects have gone
    leak: in-cluster
    leaves: "deployed objects, in other clusters too"

# operator-framework/operator-sdk
- owner: a Helm operator built with the Operator SDK
  finalizers:
  - name: helm.sdk.operatorframework.io/uninstall-release
    cleans: uninstalls the release
    leak: in-cluster
    leaves: Helm release
    ids: [status.deployedRelease.name]
  - name: uninstall-helm-release
    cleans: uninstalls the release
    leak: in-cluster
    leaves: Helm release
    ids: [status.deployedRelease.name]

# operator-framework/operator-controller
- owner: OLM v1
  workloads: [operator-controller-controller-manager]
  finalizers:
  - name: olm.operatorframework.io/cleanup-unpack-cache
    cleans: drops the cached bundle
    leak: none
  - name: olm.operatorframework.io/cleanup-contentmanager-cache
    cleans: stops watching the extension's objects
    leak: none
  - name: olm.operatorframework.io/teardown
    kinds: [ClusterObjectSet]
    cleans: stops watching the set's objects
    leak: none

# operator-framework/operator-controller
- owner: OLM v1
  workloads: [catalogd, catalogd-controller-manager]
  finalizers:
  - name: olm.operatorframework.io/delete-server-cache
    cleans: drops the cached catalog
    leak: none

# open-cluster-management-io/ocm
# The work agent runs in the managed cluster, and the objects are on the hub.
- owner: Open Cluster Management
  runs: unseen
  finalizers:
  - name: cluster.open-cluster-management.io/manifest-work-cleanup
    kinds: [ManifestWork]
    cleans: deletes what the work applied in the managed cluster
    leak: external
    leaves: objects in a managed cluster
    unless:
    - {path: spec.deleteOption.propagationPolicy, is: Orphan}
    retain: {path: spec.deleteOption.propagationPolicy, value: Orphan}
  - name: cluster.open-cluster-management.io/manifest-work-cleanup
    kinds: [RoleBinding]
    cleans: keeps the agent's rights until its ManifestWorks have gone
    leak: external
    leaves: objects that the managed cluster's agent can no longer clean up
    guards: true
  - name: work.open-cluster-management.io/manifest-work-cleanup
    cleans: deletes the set's ManifestWorks
    leak: external
    leaves: ManifestWorks and their objects in managed clusters

# karmada-io/karmada
# Its controllers run in a host cluster or a member, not behind the API server that holds the objects.
- owner: Karmada
  runs: unseen
  workloads: [karmada-controller-manager, karmada-agent]
  finalizers:
  - name: karmada.io/execution-controller
    cleans: deletes the Work's objects from the member cluster
    leak: external
    leaves: objects in a member cluster
    unless:
    - {path: spec.preserveResourcesOnDeletion, is: "true"}
    retain: {path: spec.preserveResourcesOnDeletion, value: true}
  - name: karmada.io/binding-controller
    cleans: deletes the binding's Works
    leak: external
    leaves: Works and their objects in member clusters
  - name: karmada.io/cluster-controller
    cleans: deletes the member's execution namespace
    leak: external
    leaves: Works and their objects in the member cluster
  - name: karmada.io/propagation-policy-controller
    cleans: releases the objects that the policy claimed
    leak: in-cluster
    leaves: objects marked with a policy that has gone
  - name: karmada.io/cluster-propagation-policy-controller
    cleans: releases the objects that the policy claimed
    leak: in-cluster
    leaves: objects marked with a policy that has gone

# kubernetes-sigs/hierarchical-namespaces
- owner: Hierarchical Namespaces
  workloads: [hnc-controller-manager]
  finalizers:
  - name: hnc.x-k8s.io
    kinds: [SubnamespaceAnchor]
    cleans: deletes the subnamespace
    leak: in-cluster
    leaves: subnamespace
    ids: [metadata.name]
  - name: hnc.x-k8s.io/hasSubnamespace
    cleans: keeps the hierarchy's settings until its subnamespaces have gone
    leak: in-cluster
    leaves: subnamespaces with no parent
    ids: ["status.children[]"]

# hashicorp/vault-secrets-operator
- owner: Vault Secrets Operator
  workloads: ["*vault-secrets-operator-controller-manager"]
  selectors: ["app.kubernetes.io/name=vault-secrets-operator,app.kubernetes.io/component=controller-manager"]
  finalizers:
  # The lease is revoked whatever spec.revoke says.
  - name: vaultdynamicsecret.secrets.hashicorp.com/finalizer
    cleans: revokes the credential's lease
    leak: external
    leaves: credential that works until its lease ends
    ids: ["spec.{mount,path}"]
    holds: transient
  - name: vaultpkisecrets.secrets.hashicorp.com/finalizer
    cleans: revokes the certificate
    leak: external
    leaves: certificate that is valid until it expires
    ids: [status.serialNumber]
    onlyIf:
    - {path: spec.revoke, is: "true"}
    holds: transient
  - name: vaultstaticsecret.secrets.hashicorp.com/finalizer
    cleans: stops watching the secret
    leak: none
  - name: hcpvaultsecretsapp.secrets.hashicorp.com/finalizer
    cleans: deletes its cached copy of the secrets
    leak: in-cluster
    leaves: cache Secret
  - name: vaultauth.secrets.hashicorp.com/finalizer
    cleans: drops the Vault clients that it cached
    leak: in-cluster
    leaves: "cached Vault clients, if they are stored in Secrets"
  - name: vaultconnection.secrets.hashicorp.com/finalizer
    cleans: drops the Vault clients that it cached
    leak: in-cluster
    leaves: "cached Vault clients, if they are stored in Secrets"

# redhat-cop/vault-config-operator
- owner: Vault Config Operator
  workloads: ["*vault-config-operator", vault-config-operator-controller-manager]
  finalizers:
  - name: controller-vaultsecret
    groups: [redhatcop.redhat.io]
    cleans: deletes the generated Secret
    leak: in-cluster
    leaves: generated Secret
  - name: controller-randomsecret
    groups: [redhatcop.redhat.io]
    cleans: deletes the secret from Vault
    leak: external
    leaves: secret in Vault
    unless:
    - {path: spec.kvSecretRetainPolicy, is: Retain}
    retain: {path: spec.kvSecretRetainPolicy, value: Retain}
  - name: controller-secretenginemount
    groups: [redhatcop.redhat.io]
    cleans: unmounts the secrets engine
    leak: data
    leaves: Vault secrets engine and what it stores
  - name: "controller-*engine*"
    groups: [redhatcop.redhat.io]
    cleans: "deletes the mount, role or settings from Vault"
    leak: external
    leaves: "mount, role or settings in Vault"
  - name: "controller-*"
    groups: [redhatcop.redhat.io]
    kinds:
    - Audit
    - AuditRequestHeader
    - Entity
    - EntityAlias
    - Group
    - GroupAlias
    - IdentityOIDCAssignment
    - IdentityOIDCClient
    - IdentityOIDCProvider
    - IdentityOIDCScope
    - IdentityTokenKey
    - IdentityTokenRole
    - PasswordPolicy
    - Policy
    cleans: deletes its counterpart from Vault
    leak: external
    leaves: "policy, identity or audit setting in Vault"

# 1Password/onepassword-operator
- owner: 1Password operator
  workloads: [onepassword-operator, onepassword-connect-operator]
  finalizers:
  - name: onepassword.com/finalizer.secret
    cleans: deletes the generated Secret
    leak: in-cluster
    leaves: generated Secret

# Infisical/kubernetes-operator
# Its image has a generic name, and its chart cuts the Deployment's name short.
- owner: Infisical operator
  finalizers:
  - name: pushsecret.secrets.infisical.com/finalizer
    cleans: deletes what it pushed to Infisical
    leak: external
    leaves: secrets in Infisical
    ids: ["spec.destination.{environmentSlug,secretsPath}"]
    onlyIf:
    - {path: spec.deletionPolicy, is: Delete}
  - name: dynamicsecret.secrets.infisical.com/finalizer
    cleans: revokes the credential's lease
    leak: external
    leaves: credential that works until its lease ends
    ids: [spec.dynamicSecret.secretName]
    onlyIf:
    - {path: spec.leaseRevocationPolicy, is: Revoke}
    holds: transient
  - name: secrets.finalizers.infisical.com
    cleans: nothing any more
    leak: none

# epam/edp-keycloak-operator
- owner: EDP Keycloak operator
  workloads: [keycloak-operator]
  finalizers:
  - name: keycloak.realm.operator.finalizer.name
    groups: [v1.edp.epam.com]
    cleans: deletes the realm from Keycloak
    leak: data
    leaves: Keycloak realm with its users
    ids: [spec.realmName]
    unless:
    - {path: "metadata.annotations[edp.epam.com/preserve-resources-on-deletion]", is: "true"}
    retain: {path: "metadata.annotations[edp.epam.com/preserve-resources-on-deletion]", value: "true"}
  - name: "keycloak.*.operator.finalizer.name"
    groups: [v1.edp.epam.com]
    cleans: deletes its counterpart from Keycloak
    leak: external
    leaves: "client, user or other entry in a Keycloak realm"
    ids: [spec.clientId, spec.username, spec.alias, spec.name]
    unless:
    - {path: "metadata.annotations[edp.epam.com/preserve-resources-on-deletion]", is: "true"}
    retain: {path: "metadata.annotations[edp.epam.com/preserve-resources-on-deletion]", value: "true"}
  - name: v1.edp.epam.com/finalizer
    kinds:
    - KeycloakAuthFlow
    - KeycloakClientScope
    - KeycloakOrganization
    - KeycloakRealmComponent
    - KeycloakRealmIdentityProvider
    cleans: deletes its counterpart from Keycloak
    leak: external
    leaves: entry in a Keycloak realm
    ids: [spec.alias, spec.name]
    unless:
    - {path: "metadata.annotations[edp.epam.com/preserve-resources-on-deletion]", is: "true"}
    retain: {path: "metadata.annotations[edp.epam.com/preserve-resources-on-deletion]", value: "true"}

# ory/hydra-maester
- owner: Hydra Maester
  workloads: ["*hydra-maester", hydra-maester-controller-manager]
  finalizers:
  - name: finalizer.ory.hydra.sh
    cleans: deletes the client from Hydra
    leak: external
    leaves: OAuth2 client
    ids: [spec.clientName]
    unless:
    - {path: spec.deletionPolicy, is: orphan}
    retain: {path: spec.deletionPolicy, value: orphan}

# hashicorp/consul-k8s
- owner: Consul on Kubernetes
  workloads: ["*consul*-connect-injector"]
  selectors: ["app=consul,component=connect-injector"]
  finalizers:
  - name: finalizers.consul.hashicorp.com
    kinds: [PeeringAcceptor, PeeringDialer]
    cleans: deletes the peering from Consul
    leak: external
    leaves: Consul peering
  - name: finalizers.consul.hashicorp.com
    cleans: deletes the config entry from Consul
    leak: external
    leaves: Consul config entry
  - name: registration.finalizers.consul.hashicorp.com
    cleans: takes the service out of Consul's catalog
    leak: external
    leaves: service registered in Consul
    ids: [spec.service.name]
  - name: gateway-finalizer.consul.hashicorp.com
    cleans: deletes the gateway or route from Consul
    leak: external
    leaves: gateway or route in Consul
  - name: gateway-exists-finalizer.consul.hashicorp.com
    cleans: keeps the class while a Gateway uses it
    leak: in-cluster
    leaves: Gateways with no class
  - name: gateway-class-exists-finalizer.consul.hashicorp.com
    cleans: keeps the config while a GatewayClass uses it
    leak: in-cluster
    leaves: GatewayClasses with no config

# kubewarden/kubewarden-controller
# Its audit scanner carries the controller's name as a label.
- owner: Kubewarden
  finalizers:
  - name: kubewarden.io/finalizer
    cleans: removes the policies' webhook configurations
    leak: in-cluster
    leaves: webhook configurations that may refuse requests
  - name: kubewarden
    groups: [policies.kubewarden.io]
    cleans: removes the policies' webhook configurations
    leak: in-cluster
    leaves: webhook configurations that may refuse requests

# kiali/kiali-operator
- owner: Kiali operator
  workloads: ["*kiali-operator"]
  finalizers:
  - name: kiali.io/finalizer
    kinds: [Kiali]
    cleans: uninstalls Kiali
    leak: in-cluster
    leaves: "Kiali's server, roles and namespace labels"

# knative/operator
# A selector, because its webhook carries the operator's name as a label.
- owner: Knative operator
  selectors: [name=knative-operator]
  finalizers:
  - name: knativeservings.operator.knative.dev
    cleans: uninstalls Knative Serving
    leak: in-cluster
    leaves: Knative Serving's webhooks and cluster RBAC
  - name: knativeeventings.operator.knative.dev
    cleans: uninstalls Knative Eventing
    leak: in-cluster
    leaves: Knative Eventing's webhooks and cluster RBAC

# openshift-pipelines/pipelines-as-code
- owner: Pipelines-as-Code
  workloads: [pipelines-as-code-watcher]
  finalizers:
  - name: pipelinesascode.tekton.dev/finalizer
    cleans: reports an unfinished run as cancelled and starts the next one
    leak: external
    leaves: a check that stays pending at the Git host
    onlyIf:
    - {path: "metadata.annotations[pipelinesascode.tekton.dev/state]", is: queued}
    - {path: "metadata.annotations[pipelinesascode.tekton.dev/state]", is: started}
    holds: transient

# kubeflow/katib
- owner: Katib
  workloads: [katib-controller]
  finalizers:
  - name: clean-metrics-in-db
    groups: [kubeflow.org]
    cleans: deletes the trial's metrics from the database
    leak: data
    leaves: trial metrics in Katib's database
  - name: update-prometheus-metrics
    groups: [kubeflow.org]
    cleans: counts the experiment as deleted
    leak: none

# kubeflow/dashboard
- owner: Kubeflow profiles
  workloads: [profiles-deployment, profile-controller]
  finalizers:
  - name: profile-finalizer
    groups: [kubeflow.org]
    cleans: takes back the cloud identity that the profile's plugins granted
    leak: external
    leaves: cloud IAM binding for the profile's service account
    ids: ["spec.plugins[].spec.awsIamRole", "spec.plugins[].spec.gcpServiceAccount"]
    onlyIf:
    - {path: "spec.plugins[].kind", is: AwsIamForServiceAccount}
    - {path: "spec.plugins[].kind", is: WorkloadIdentity}

# litmuschaos/chaos-operator
- owner: Litmus
  workloads: [chaos-operator]
  finalizers:
  - name: chaosengine.litmuschaos.io/finalizer
    cleans: deletes the experiment's Jobs and pods
    leak: in-cluster
    leaves: experiment pods that are still running

# open-telemetry/opentelemetry-operator
- owner: OpenTelemetry operator
  workloads: ["*opentelemetry-operator", opentelemetry-operator-controller-manager]
  finalizers:
  - name: opentelemetrycollector.opentelemetry.io/finalizer
    cleans: deletes the collector's cluster roles and bindings
    leak: in-cluster
    leaves: cluster RBAC

# prometheus-operator/prometheus-operator
- owner: Prometheus operator
  ignoresPauses: true
  workloads: ["*prometheus-operator"]
  finalizers:
  - name: monitoring.coreos.com/status-cleanup
    cleans: takes itself out of the status of the monitors and rules that it used
    leak: in-cluster
    leaves: stale status entries on monitors and rules

# kube-logging/logging-operator
- owner: Logging operator
  workloads: [logging-operator]
  finalizers:
  - name: fluentdconfig.logging.banzaicloud.io/finalizer
    cleans: keeps the Logging while a FluentdConfig uses it
    leak: in-cluster
    leaves: a FluentdConfig with no Logging
  - name: syslogngconfig.logging.banzaicloud.io/finalizer
    cleans: keeps the Logging while a SyslogNGConfig uses it
    leak: in-cluster
    leaves: a SyslogNGConfig with no Logging

# metacontroller/metacontroller
- owner: Metacontroller
  workloads: [metacontroller]
  finalizers:
  - name: "metacontroller.io/compositecontroller-*"
    cleans: calls the finalize hook of the controller that the suffix names
  - name: "metacontroller.io/decoratorcontroller-*"
    cleans: calls the finalize hook of the controller that the suffix names

# devfile/devworkspace-operator
- owner: DevWorkspace operator
  workloads: [devworkspace-controller-manager]
  finalizers:
  # In a Terminating namespace it skips the cleanup Job and lets go.
  - name: storage.controller.devfile.io
    cleans: deletes the workspace's files from the shared claim
    leak: data
    leaves: workspace files on a shared claim
    ids: [status.devworkspaceId]
  - name: rbac.controller.devfile.io
    cleans: takes the workspace out of the shared role binding
    leak: in-cluster
    leaves: role binding entry

# openshift/openshift-controller-manager
- owner: OpenShift's controller manager
  runs: unseen
  finalizers:
  - name: openshift.io/legacy-token
    cleans: deletes the token Secret that goes with the pull Secret
    leak: none
  - name: template.openshift.io/finalizer
    cleans: deletes what the template created
    leak: in-cluster
    leaves: objects created from the template

# k8snetworkplumbingwg/sriov-network-operator
- owner: SR-IOV network operator
  workloads: ["*sriov-network-operator"]
  finalizers:
  - name: netattdef.finalizers.sriovnetwork.openshift.io
    cleans: deletes the network's attachment definition
    leak: in-cluster
    leaves: NetworkAttachmentDefinition
  - name: poolconfig.finalizers.sriovnetwork.openshift.io
    cleans: deletes the pool's offload MachineConfig on OpenShift
    leak: in-cluster
    leaves: MachineConfig
  - name: operatorconfig.finalizers.sriovnetwork.openshift.io
    cleans: removes the operator's webhooks
    leak: in-cluster
    leaves: webhook configurations

# medik8s/node-maintenance-operator
- owner: Medik8s node maintenance
  workloads: [node-maintenance-operator, node-maintenance-operator-controller-manager]
  finalizers:
  - name: foregroundDeleteNodeMaintenance
    groups: [nodemaintenance.medik8s.io]
    cleans: puts the node back into service
    leak: in-cluster
    leaves: cordoned and tainted node
    ids: [spec.nodeName]

# googleforgames/agones
- owner: Agones
  workloads: [agones-controller]
  finalizers:
  - name: agones.dev/controller
    cleans: deletes the game server's pod and waits for it
    leak: none
  - name: agones.dev
    kinds: [GameServer]
    cleans: deletes the game server's pod and waits for it
    leak: none

# gravitational/teleport
- owner: Teleport operator
  workloads: [teleport-operator]
  finalizers:
  - name: resources.teleport.dev/deletion
    cleans: deletes its counterpart from Teleport
    leak: external
    leaves: "role, user or other entry in Teleport"
    unless:
    - {path: "metadata.annotations[teleport.dev/keep]", is: "true"}
    retain: {path: "metadata.annotations[teleport.dev/keep]", value: "true"}

# akuity/kargo
- owner: Kargo
  workloads: [kargo-management-controller]
  finalizers:
  - name: kargo.akuity.io/finalizer
    kinds: [Namespace]
    cleans: deletes the namespace's Project
    leak: in-cluster
    leaves: Kargo Project
    ids: [metadata.name]
  - name: kargo.akuity.io/finalizer
    kinds: [Project]
    cleans: deletes the project's cluster RBAC and deals with its namespace
    leak: in-cluster
    leaves: project namespace and cluster RBAC
  - name: kargo.akuity.io/finalizer
    kinds: [ServiceAccount]
    cleans: takes back a controller's right to read the projects' Secrets
    leak: in-cluster
    leaves: role bindings in project namespaces

# akuity/kargo
# A sharded Stage is handled by a controller in another cluster.
- owner: Kargo
  runs: unseen
  workloads: ["kargo-controller*"]
  finalizers:
  - name: kargo.akuity.io/finalizer
    kinds: [Stage]
    cleans: clears the stage from its Freight and deletes its AnalysisRuns
    leak: in-cluster
    leaves: AnalysisRuns and stale approvals on Freight

# kubernetes-sigs/kro
- owner: kro
  workloads: [kro]
  finalizers:
  - name: kro.run/finalizer
    groups: [kro.run]
    kinds: [ResourceGraphDefinition]
    cleans: "stops serving the type, and deletes its CRD if allowed to"
    leak: in-cluster
    leaves: generated CRD and its instances
  - name: kro.run/finalizer
    groups: [internal.kro.run]
    cleans: forgets the revision
    leak: none
  - name: kro.run/finalizer
    cleans: deletes the instance's objects in order
    leak: in-cluster
    leaves: objects created by kro and what they provisioned
    role: applier

# liqotech/liqo
- owner: Liqo
  workloads: [liqo-controller-manager]
  finalizers:
  - name: namespaceoffloading-controller.liqo.io/finalizer
    cleans: deletes the namespace's twins in the peered clusters
    leak: external
    leaves: namespaces in peered clusters
    ids: [status.remoteNamespaceName]
  - name: namespacemap-controller.liqo.io/finalizer
    cleans: deletes the namespaces that it made for a peer
    leak: in-cluster
    leaves: namespaces made for a peered cluster

# liqotech/liqo
- owner: Liqo
  workloads: [liqo-crd-replicator, crd-replicator]
  finalizers:
  - name: crdreplicator.liqo.io/resource
    cleans: deletes the object's copy in the peered cluster
    leak: external
    leaves: copy in a peered cluster

# knative-extensions/eventing-kafka-broker
# Selectors, because Kafka's own controller nodes are often named kafka-controller too.
- owner: Knative for Kafka
  workloads: [kafka-source-controller]
  selectors: ["app.kubernetes.io/name=knative-eventing,app.kubernetes.io/component=kafka-controller"]
  finalizers:
  - name: consumergroups.internal.kafka.eventing.knative.dev
    cleans: stops the consumers and deletes their group from Kafka
    leak: external
    leaves: Kafka consumer group with its offsets
    ids: ["spec.template.spec.configs.Configs[group.id]"]
  - name: consumers.internal.kafka.eventing.knative.dev
    cleans: takes the consumer off its dispatcher
    leak: in-cluster
    leaves: a consumer that its dispatcher still runs
  - name: kafkasources.sources.knative.dev
    cleans: copies its consumer group's status and lets go
    leak: none

# knative-extensions/eventing-kafka-broker
- owner: Knative for Kafka
  selectors: ["app.kubernetes.io/name=knative-eventing,app.kubernetes.io/component=kafka-controller"]
  finalizers:
  - name: kafkachannels.messaging.knative.dev
    cleans: deletes the channel's topic
    leak: data
    leaves: Kafka topic
    ids: ["status.annotations[default.topic]"]
  - name: kafkasinks.eventing.knative.dev
    cleans: deletes the sink's topic if it created it
    leak: data
    leaves: Kafka topic
    ids: [spec.topic]
    onlyIf:
    - {path: "status.annotations[eventing.knative.dev/topic.owner]", is: kafkasink-controller}
  - name: "kafka.eventing/*"
    kinds: [Secret]
    cleans: keeps Kafka's credentials until the broker's topic is deleted
    leak: data
    leaves: a Kafka topic that can no longer be deleted
    guards: true

# knative-extensions/eventing-kafka-broker
# Any class of broker may use this name, so no workload is given.
- owner: a Knative broker controller
  finalizers:
  - name: brokers.eventing.knative.dev
    cleans: deletes what backs the broker
    leak: data
    leaves: the broker's Kafka topic or other store
    ids: ["status.annotations[default.topic]"]
    unless:
    - {path: "metadata.annotations[kafka.eventing.knative.dev/external.topic]", isNot: [""]}

# kserve/kserve
- owner: KServe
  workloads: [kserve-controller, kserve-controller-manager]
  finalizers:
  - name: inferenceservice.finalizers
    groups: [serving.kserve.io]
    cleans: deletes the service's TrainedModels
    leak: in-cluster
    leaves: TrainedModels
  - name: trainedmodel.finalizer
    groups: [serving.kserve.io]
    cleans: takes the model out of its server's ConfigMap
    leak: in-cluster
    leaves: a model that is still served

# kserve/kserve
- owner: KServe
  workloads: ["*llmisvc-controller-manager"]
  finalizers:
  - name: serving.kserve.io/llmisvc-finalizer
    cleans: leaves its routing group and takes back the scheduler's rights
    leak: in-cluster
    leaves: ClusterRoleBinding

# kserve/kserve
- owner: KServe
  workloads: [kserve-localmodel-controller-manager]
  finalizers:
  - name: "localmodel*.kserve.io/finalizer"
    cleans: takes the cached model off the nodes
    leak: in-cluster
    leaves: model cached on nodes and its volumes

# chaos-mesh/chaos-mesh
- owner: Chaos Mesh
  workloads: [chaos-controller-manager]
  finalizers:
  - name: chaos-mesh/records
    kinds: [AWSChaos, AzureChaos, GCPChaos, PhysicalMachineChaos]
    cleans: undoes the fault that it injected
    leak: external
    leaves: a machine with the fault still in place
    ids: [spec.ec2Instance, spec.vmName, spec.instance]
    holds: transient
  - name: chaos-mesh/records
    cleans: undoes the fault that it injected
    leak: in-cluster
    leaves: targets with the fault still in place
    ids: ["status.experiment.containerRecords[].id"]
  - name: chaos-mesh/remotecluster-controllers
    cleans: uninstalls Chaos Mesh from the remote cluster
    leak: external
    leaves: Chaos Mesh in a remote cluster

# tigera/operator
- owner: Tigera operator
  workloads: [tigera-operator]
  finalizers:
  - name: tigera.io/cni-protector
    cleans: keeps Calico's rights until its pods have been taken down
    leak: in-cluster
    leaves: a network plugin that can no longer add or remove pods
  - name: tigera.io/operator-cleanup
    cleans: uninstalls Calico in order
    leak: in-cluster
    leaves: Calico's service accounts and RBAC with their finalizers
  - name: "operator.tigera.io/*-controller"
    kinds: [Installation]
    cleans: keeps the network plugin until one component's pods have gone
    leak: in-cluster
    leaves: pods that cannot be taken down

# kubeovn/kube-ovn
- owner: Kube-OVN
  workloads: [kube-ovn-controller]
  finalizers:
  - name: kubeovn.io/kube-ovn-controller
    kinds: [IP]
    cleans: deletes the OVN port and releases the address
    leak: in-cluster
    leaves: OVN port and its address
    ids: [spec.ipAddress]
  - name: kubeovn.io/kube-ovn-controller
  - name: kube-ovn-controller
    groups: [kubeovn.io]

# istio-ecosystem/sail-operator
- owner: Sail operator
  workloads: [sail-operator]
  finalizers:
  - name: sailoperator.io/sail-operator
    cleans: uninstalls its part of Istio
    leak: in-cluster
    leaves: Helm release of an Istio component

# tektoncd/operator
# Selectors, because its webhook carries the operator's name as a label.
- owner: Tekton operator
  workloads: [openshift-pipelines-operator]
  selectors: [name=tekton-operator, "app.kubernetes.io/name=tekton-operator,app.kubernetes.io/component=operator"]
  finalizers:
  - name: tektoninstallersets.operator.tekton.dev
    cleans: deletes the objects that the set installed
    leak: in-cluster
    leaves: installed parts of Tekton

# kubernetes-sigs/security-profiles-operator
- owner: Security Profiles Operator
  workloads: [spod]
  finalizers:
  - name: "*-deleted"
    groups: [security-profiles-operator.x-k8s.io]
    cleans: removes the profile from the node that the prefix names
    leak: in-cluster
    leaves: profile installed on a node

# kubernetes-sigs/security-profiles-operator
# Its webhook and its node daemon run the same image.
- owner: Security Profiles Operator
  finalizers:
  - name: in-use-by-active-pods
    groups: [security-profiles-operator.x-k8s.io]
    cleans: keeps the profile while pods use it
    leak: in-cluster
    leaves: pods whose profile has gone

# kubernetes-sigs/kernel-module-management
- owner: Kernel Module Management
  workloads: [kmm-operator-controller]
  finalizers:
  - name: kmm.node.kubernetes.io/module-finalizer
    cleans: runs pods that unload the module from the nodes
    leak: in-cluster
    leaves: kernel module loaded on nodes
    ids: [spec.moduleLoader.container.modprobe.moduleName]
    creates: true

# eclipse-che/che-operator
- owner: Eclipse Che
  workloads: [che-operator]
  finalizers:
  - name: oauthclients.finalizers.che.eclipse.org
    cleans: deletes Che's OAuthClient
    leak: in-cluster
    leaves: OAuthClient
  - name: consolelink.finalizers.che.eclipse.org
    cleans: deletes Che's ConsoleLink
    leak: in-cluster
    leaves: ConsoleLink
  - name: dashboard.clusterpermissions.finalizers.che.eclipse.org
    cleans: deletes the dashboard's cluster role and binding
    leak: in-cluster
    leaves: cluster RBAC
  - name: "*.finalizers.che.eclipse.org"

# k3s-io/helm-controller. k3s and RKE2 have it built in, and Flux has a workload of the same name.
- owner: k3s's Helm controller
  runs: unseen
  finalizers:
  - name: wrangler.cattle.io/on-helm-chart-remove
    groups: [helm.cattle.io]
    cleans: runs a Job that uninstalls the release
    leak: in-cluster
    leaves: Helm release
