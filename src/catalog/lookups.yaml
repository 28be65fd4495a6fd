# How a leak is looked up in its cloud, and deleted. The first entry that fits is used.
#
# An entry fits if one of its `ids` matches the whole identifier, and the leak comes from one of its `groups` and `kinds`,
# or from its CSI `driver`, where it has those. With `onlyOnItsNodes`, the cluster must be in that cloud. The named groups of the
# pattern fill in the commands, with `region` and `account`, so a pattern must let nothing else through. If a group
# named `shared` matches, the thing has other users, and gets no command that deletes it.
#
# An identifier is often all that an object has, and not the name of what it leaves. So the leak's own words count: it is
# the thing if they end in one that the thing is `called`, before any "of". Only then is there a command that deletes,
# and only then, or for `onlyPart`, has the leak gone when the thing has.
#
# A question prints JSON. It has found the thing unless that is an empty list, or it fails with one of the `absent` texts.
# With `byHost` it prints a row for every thing, with its host name and then its own, and one must be the id in any case.
# A `delete` has one command on each line. One that ends in a flag gets each thing that its question finds, or that the
# question before its ` | ` finds. A step between the two turns each into a line of flags.
# What is not found is gone only if none of the `sight` questions is denied.
#
# An IP address is given out again, so nothing is deleted by it alone. For that there are the `namespace` and `object` that
# the leak comes from, its `time`, and `balancer`: Kubernetes' name for a Service's load balancer, made from the uid.
#
# AWS answers the same for a thing that has gone and for one in another account. `besideNodes` says that the thing is in the
# account of the cluster's nodes, if Kubernetes itself had it made. `hasNamesakes` says that another account may have
# a thing with the same identifier, so that finding it there is no witness.

# What a leak and the object that it comes from say about the thing.
origins:
  # Such a leak is only on the thing that its identifier names, and goes with it.
  onlyPart: ["*shared*", "attached *", "* in use", "* still in place", "* may now delete"]
  # Any other such leak is whatever its identifier names.
  anyThing: [AWS resource, Azure resource, Google Cloud resource, "*external resource", "anything that * guards"]
  # The API groups whose things are made with the cluster's own login. An operator may have one for another account.
  clusterGroups: ["", networking.k8s.io, gateway.networking.k8s.io, snapshot.storage.k8s.io, karpenter.sh]
  # The fields in which an operator keeps the full name of the object's own thing.
  fullNames: [status.ackResourceMetadata.arn, status.atProvider.arn, status.atProvider.selfLink, status.atProvider.id, status.selfLink]
  # Such a kind is a setting of another thing, and may go by that thing's name. It is not looked up.
  settingKinds: ["*Policy", "*Rule", "*Rules", "*Attachment", "*Association", "*Configuration", "*Assignment", "*Member"]
  # These have hundreds of kinds, with more settings than can be listed. Only `thingKinds` get a command that deletes.
  cloudGroups: ["*.upbound.io", "*.crossplane.io", "*.services.k8s.aws", "*.cnrm.cloud.google.com", "*.azure.com"]
  thingKinds: ["*Account", "*AccessPoint", "*Bucket", "*Cache", "*Cluster", "*Container", "*Database", "*Disk", "*FileSystem",
    "*Instance", "*LB", "*LoadBalancer", "*Server", "*Snapshot", "*Table", "*VirtualMachine", "*Volume"]

entries:
- cloud: aws
  called: &balancer [load balancer]
  besideNodes: true
  ids:
  - '[A-Za-z0-9][A-Za-z0-9-]*\.(?<region>[a-z0-9-]+)\.elb\.amazonaws\.com(\.cn)?'
  questions:
  - ask: elb describe-load-balancers --query "LoadBalancerDescriptions[?DNSName=='{id}'].LoadBalancerName"
    delete: elb delete-load-balancer --load-balancer-name
  # AWS keeps the capitals of a name, and its controller writes the host name in lower case.
  - &by-host
    ask: elbv2 describe-load-balancers --query LoadBalancers[].[DNSName,LoadBalancerArn]
    byHost: true
    delete: elbv2 delete-load-balancer --load-balancer-arn
- cloud: aws
  called: *balancer
  besideNodes: true
  ids:
  - '[A-Za-z0-9][A-Za-z0-9-]*\.elb\.(?<region>[a-z0-9-]+)\.amazonaws\.com(\.cn)?'
  questions: [*by-host]
- cloud: aws
  called: *balancer
  ids:
  - 'arn:aws[a-z-]*:elasticloadbalancing:(?<region>[a-z0-9-]+):(?<account>\d{12}):loadbalancer/(app|net|gwy)/[A-Za-z0-9-]+/[0-9a-f]+'
  questions:
  - ask: elbv2 describe-load-balancers --load-balancer-arns {id} --query LoadBalancers[].LoadBalancerArn
    absent: [(LoadBalancerNotFound)]
    delete: elbv2 delete-load-balancer --load-balancer-arn {id}
- cloud: aws
  called: &disk [disk, volume]
  besideNodes: true
  ids:
  - '(aws://((?<zone>[a-z0-9-]+))?/)?(?<name>vol-[0-9a-f]{8,17})'
  - 'arn:aws[a-z-]*:ec2:(?<region>[a-z0-9-]+):(?<account>\d{12}):volume/(?<name>vol-[0-9a-f]{8,17})'
  questions:
  - ask: ec2 describe-volumes --filters Name=volume-id,Values={name} --query Volumes[].VolumeId
    delete: ec2 delete-volume --volume-id {name}
- cloud: aws
  called: &snapshot [snapshot]
  besideNodes: true
  ids:
  - '(?<name>snap-[0-9a-f]{8,17})'
  questions:
  - ask: ec2 describe-snapshots --snapshot-ids {name} --query Snapshots[].SnapshotId
    absent: [(InvalidSnapshot.NotFound)]
    delete: ec2 delete-snapshot --snapshot-id {name}
- cloud: aws
  called: &machine [machine, instance, server]
  besideNodes: true
  ids:
  - '(aws:///(?<zone>[a-z0-9-]+)/)?(?<name>i-[0-9a-f]{8,17})'
  - 'arn:aws[a-z-]*:ec2:(?<region>[a-z0-9-]+):(?<account>\d{12}):instance/(?<name>i-[0-9a-f]{8,17})'
  questions:
  - ask: ec2 describe-instances --instance-ids {name} --query "Reservations[].Instances[]|[?State.Name!='terminated'].InstanceId"
    absent: [(InvalidInstanceID.NotFound)]
    delete: ec2 terminate-instances --instance-ids {name}
# A cluster may mount the file system of another account, so its nodes are no witness.
- cloud: aws
  called: &share [share, file system, access point, disk, volume]
  ids:
  - '(efs:)?fs-[0-9a-f]{8,40}:[A-Za-z0-9/._-]*:(?<name>fsap-[0-9a-f]{8,40})'
  - '(?<name>fsap-[0-9a-f]{8,40})'
  - 'arn:aws[a-z-]*:elasticfilesystem:(?<region>[a-z0-9-]+):(?<account>\d{12}):access-point/(?<name>fsap-[0-9a-f]{8,40})'
  questions:
  - ask: efs describe-access-points --access-point-id {name} --query AccessPoints[].AccessPointId
    absent: [(AccessPointNotFound)]
    delete: efs delete-access-point --access-point-id {name}
- cloud: aws
  called: *share
  ids:
  - 'arn:aws[a-z-]*:elasticfilesystem:(?<region>[a-z0-9-]+):(?<account>\d{12}):file-system/(?<name>fs-[0-9a-f]{8,40})'
  questions: &efs
  - ask: efs describe-file-systems --file-system-id {name} --query FileSystems[].FileSystemId
    absent: [(FileSystemNotFound)]
    delete: efs delete-file-system --file-system-id {name}
# The ids of FSx have the same form as those of EFS.
- cloud: aws
  called: *share
  besideNodes: true
  driver: fsx.*
  ids:
  - '(?<name>fs-[0-9a-f]{8,40})'
  questions:
  - ask: fsx describe-file-systems --file-system-ids {name} --query FileSystems[].FileSystemId
    absent: [(FileSystemNotFound)]
    delete: fsx delete-file-system --file-system-id {name}
- cloud: aws
  called: *share
  driver: efs.*
  ids: &efs-id
  - '(efs:)?(?<name>fs-[0-9a-f]{8,40})'
  questions: *efs
- cloud: aws
  called: *share
  groups: [efs.*]
  kinds: [FileSystem]
  ids: *efs-id
  questions: *efs
# A bucket's name is the same in every account, so any witness that this is AWS will do.
- cloud: aws
  called: &bucket [bucket, container, disk, volume]
  besideNodes: true
  ids:
  - 'arn:aws[a-z-]*:s3:::(?<name>[a-z0-9][a-z0-9.-]{2,62})'
  questions: &s3
  - ask: s3api head-bucket --bucket {name}
    absent: [(404)]
    delete: s3api delete-bucket --bucket {name}
- cloud: aws
  called: *bucket
  groups: [s3.aws.*, s3.services.k8s.aws]
  kinds: [Bucket]
  ids:
  - '(?<name>[a-z0-9][a-z0-9.-]{2,62})'
  questions: *s3
- cloud: aws
  called: &database [database, table, instance]
  ids:
  - 'arn:aws[a-z-]*:rds:(?<region>[a-z0-9-]+):(?<account>\d{12}):db:(?<name>[A-Za-z][A-Za-z0-9-]*)'
  questions: &rds-instance
  - ask: rds describe-db-instances --db-instance-identifier {name} --query DBInstances[].DBInstanceArn
    absent: [(DBInstanceNotFound)]
    delete: rds delete-db-instance --db-instance-identifier {name} --final-db-snapshot-identifier {name}-final
- cloud: aws
  called: *database
  ids:
  - 'arn:aws[a-z-]*:rds:(?<region>[a-z0-9-]+):(?<account>\d{12}):cluster:(?<name>[A-Za-z][A-Za-z0-9-]*)'
  questions: &rds-cluster
  - ask: rds describe-db-clusters --db-cluster-identifier {name} --query DBClusters[].DBClusterArn
    absent: [(DBClusterNotFoundFault)]
    delete: rds delete-db-cluster --db-cluster-identifier {name} --final-db-snapshot-identifier {name}-final
# Upbound's provider has the resource id, `db-…`, for an external name, and that is no identifier.
- cloud: aws
  called: *database
  groups: [rds.aws.*, database.aws.crossplane.io, rds.services.k8s.aws]
  kinds: [Instance]
  ids:
  - '(?<name>db-[A-Z0-9]{20,30})'
  questions:
  - ask: rds describe-db-instances --filters Name=dbi-resource-id,Values={name} --query DBInstances[].DBInstanceIdentifier
    delete: rds delete-db-instance --final-db-snapshot-identifier final-{name} --db-instance-identifier
- cloud: aws
  called: *database
  groups: [rds.aws.*, database.aws.crossplane.io, rds.services.k8s.aws]
  kinds: [Instance, DBInstance, RDSInstance]
  hasNamesakes: true
  ids: &rds-name
  - '(?<name>[A-Za-z][A-Za-z0-9-]*)'
  questions: *rds-instance
- cloud: aws
  called: *database
  groups: [rds.aws.*, rds.services.k8s.aws]
  kinds: [Cluster, DBCluster]
  hasNamesakes: true
  ids: *rds-name
  questions: *rds-cluster
- cloud: aws
  called: *database
  ids:
  - 'arn:aws[a-z-]*:dynamodb:(?<region>[a-z0-9-]+):(?<account>\d{12}):table/(?<name>[A-Za-z0-9][A-Za-z0-9_.-]*)'
  questions:
  - ask: dynamodb describe-table --table-name {name} --query Table.TableArn
    absent: [(ResourceNotFoundException)]
    delete: dynamodb delete-table --table-name {name}

# The description of a forwarding rule names its object.
- cloud: google
  called: *balancer
  onlyOnItsNodes: true
  kinds: [Service, Ingress, Gateway]
  ids: &address
  - '\d{1,3}(\.\d{1,3}){3}'
  questions:
  - ask: compute forwarding-rules list --filter IPAddress={id}
    delete: >-
      compute forwarding-rules list
      --filter "IPAddress={id} AND creationTimestamp<{time} AND description~'[\"/]{namespace}/(gateways/)?{object}\"'"
      | compute forwarding-rules delete --quiet
- cloud: google
  called: *disk
  ids:
  - '(https://[a-z]+\.googleapis\.com/compute/\w+/)?(?<path>projects/(?<account>[a-z][a-z0-9:.-]*)/(zones|regions)/(?<region>[a-z0-9-]+)/disks/[a-z][a-z0-9-]*)'
  questions:
  - ask: compute disks describe {path}
    absent: &not-found [HTTPError 404, "' was not found", NOT_FOUND, 'not found: 404']
    delete: compute disks delete {path}
- cloud: google
  called: *snapshot
  ids:
  - '(https://[a-z]+\.googleapis\.com/compute/\w+/)?projects/(?<account>[a-z][a-z0-9:.-]*)/global/snapshots/(?<name>[a-z][a-z0-9-]*)'
  questions:
  - ask: compute snapshots describe {name}
    absent: *not-found
    delete: compute snapshots delete {name}
- cloud: google
  called: *machine
  ids:
  - 'gce://(?<account>[a-z][a-z0-9:.-]*)/(?<region>[a-z][a-z0-9-]+)/(?<name>[a-z][a-z0-9-]*)'
  - '(https://[a-z]+\.googleapis\.com/compute/\w+/)?projects/(?<account>[a-z][a-z0-9:.-]*)/zones/(?<region>[a-z][a-z0-9-]+)/instances/(?<name>[a-z][a-z0-9-]*)'
  questions:
  - ask: compute instances describe {name} --zone {region}
    absent: *not-found
    delete: compute instances delete {name} --zone {region}
- cloud: google
  called: *share
  besideNodes: true
  ids:
  - 'modeInstance/(?<region>[a-z][a-z0-9-]+)/(?<name>[a-z][a-z0-9-]*)/\w+'
  questions:
  - ask: filestore instances describe {name} --location {region}
    absent: *not-found
    delete: filestore instances delete {name} --location {region}
- cloud: google
  called: *database
  ids:
  - 'https://sqladmin\.googleapis\.com/[a-z0-9/]+/projects/(?<account>[a-z][a-z0-9:.-]*)/instances/(?<name>[a-z][a-z0-9-]*)'
  questions: &cloud-sql
  - ask: sql instances describe {name}
    absent: *not-found
    delete: sql instances delete {name}
- cloud: google
  called: *database
  groups: [sql.gcp.*, sql.cnrm.cloud.google.com]
  kinds: [DatabaseInstance, SQLInstance]
  ids:
  - '(projects/(?<account>[a-z][a-z0-9:.-]*)/instances/)?(?<name>[a-z][a-z0-9-]*)'
  questions: *cloud-sql
- cloud: google
  called: *bucket
  ids:
  - '(gs://|https://(www|storage)\.googleapis\.com/storage/v1/b/)(?<name>[a-z0-9][a-z0-9._-]{2,221})'
  questions: &gcs
  - ask: storage buckets describe gs://{name}
    absent: *not-found
    delete: storage buckets delete gs://{name}
- cloud: google
  called: *bucket
  groups: [storage.gcp.*, storage.cnrm.cloud.google.com]
  kinds: [Bucket, StorageBucket]
  ids:
  - '(projects/(?<account>[a-z][a-z0-9:.-]*)/buckets/)?(?<name>[a-z0-9][a-z0-9._-]{2,221})'
  questions: *gcs

# A list of the subscription leaves out the groups that the login cannot see. Services share a load balancer, in which
# each has its own rules and frontend: pkg/provider/azure_standard.go in kubernetes-sigs/cloud-provider-azure.
- cloud: azure
  called: *balancer
  onlyOnItsNodes: true
  kinds: [Service]
  ids: *address
  sight: &nodes-group
  - ask: network lb list --subscription {account} --resource-group {group} --query [].id
    absent: [(ResourceGroupNotFound)]
  - ask: network public-ip list --subscription {account} --resource-group {group} --query [].id
    absent: [(ResourceGroupNotFound)]
  questions:
  - ask: network lb list --subscription {account} --query "[].frontendIPConfigurations[]|[?privateIPAddress=='{id}'||starts_with(name,'{balancer}')].id"
    delete: |
      network lb list --subscription {account} --query "[].loadBalancingRules[]|[?starts_with(name,'{balancer}')].id" | awk -F/ '{print "-g", $5, "--lb-name", $9, "-n", $11}' | network lb rule delete --subscription {account}
      network lb list --subscription {account} --query "[].frontendIPConfigurations[]|[?starts_with(name,'{balancer}')].id" | awk -F/ '{print "-g", $5, "--lb-name", $9, "-n", $11}' | network lb frontend-ip delete --subscription {account}
  - ask: &public network public-ip list --subscription {account} --query "[?ipAddress=='{id}'].id"
    delete: network public-ip list --subscription {account} --query "[?contains(name,'{balancer}')].id" | network public-ip delete --ids
# Its address is that of a Service or an Application Gateway, which others use too.
- cloud: azure
  called: *balancer
  onlyOnItsNodes: true
  kinds: [Ingress, Gateway]
  ids: *address
  sight: *nodes-group
  questions:
  - ask: network lb list --subscription {account} --query "[].frontendIPConfigurations[]|[?privateIPAddress=='{id}'].id"
  - ask: network application-gateway list --subscription {account} --query "[].frontendIPConfigurations[]|[?privateIPAddress=='{id}'].id"
  - ask: *public
- cloud: azure
  called: [disk, volume, snapshot, machine, instance, server, scale set, share, bucket, container, account, database]
  ids:
  - '(azure://)?(?<path>(?i:/subscriptions/(?<account>[0-9a-f-]{36})/resourceGroups/[\w.-]+/providers/Microsoft\.\w+(/\w+/\w[\w.-]*)+))'
  questions:
  - ask: resource show --ids {path} --query id
    absent: &azure-absent [(ResourceNotFound), (ResourceGroupNotFound), (ParentResourceNotFound), (ShareNotFound), (ContainerNotFound)]
    delete: resource delete --ids {path}
# After the name, a disk's name or a uuid says that the volume is one of several in this share or container.
- cloud: azure
  called: *share
  besideNodes: true
  driver: file.csi.azure.com
  ids:
  - '(?<group>\w[\w.-]*)#(?<store>[a-z0-9]+)#(?<name>[a-z0-9-]+)(##|(?<shared>(#[\w.-]*){2}))#[\w.-]*#(?<account>[0-9a-f-]{36})'
  - '(?<group>\w[\w.-]*)#(?<store>[a-z0-9]+)#(?<name>[a-z0-9-]+)(#{0,2}|###[\w.-]*#?|(?<shared>(#[\w.-]*){1,3}#?))'
  questions:
  - ask: resource show --ids /subscriptions/{account}/resourceGroups/{group}/providers/Microsoft.Storage/storageAccounts/{store}/fileServices/default/shares/{name} --query id
    absent: *azure-absent
    delete: storage share-rm delete --subscription {account} --resource-group {group} --storage-account {store} --name {name}
- cloud: azure
  called: *bucket
  besideNodes: true
  driver: blob.csi.azure.com
  ids:
  - '(?<group>\w[\w.-]*)#(?<store>[a-z0-9]+)#(?<name>[a-z0-9-]+)#(?<shared>[\w.-]+)?#[\w.-]*#(?<account>[0-9a-f-]{36})'
  - '(?<group>\w[\w.-]*)#(?<store>[a-z0-9]+)#(?<name>[a-z0-9-]+)(#(?<shared>[\w.-]+)?(#[\w.-]*#?)?)?'
  questions:
  - ask: resource show --ids /subscriptions/{account}/resourceGroups/{group}/providers/Microsoft.Storage/storageAccounts/{store}/blobServices/default/containers/{name} --query id
    absent: *azure-absent
    delete: storage container-rm delete --subscription {account} --resource-group {group} --storage-account {store} --name {name}
