# Databases, queues, storage and backups.
format: 1
controllers:

- owner: Rook
  workloads: [rook-ceph-operator]
  finalizers:
  - name: ceph.rook.io/disaster-protection
    cleans: guards what a recovery of the Ceph cluster needs
    leak: data
    leaves: a Ceph cluster without its monitor keys and addresses
    guards: true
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
  ignoresPauses: true
  workloads: [strimzi-topic-operator, "*-entity-operator"]
  finalizers:
  - name: strimzi.io/topic-operator
    cleans: deletes the topic from the brokers
    leak: data
    leaves: Kafka topic
    ids: [status.topicName, spec.topicName]

- owner: Strimzi
  ignoresPauses: true
  workloads: [strimzi-cluster-operator]
  finalizers:
  - name: strimzi.io/auto-rebalancing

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

- owner: Percona XtraDB operator
  workloads: [percona-xtradb-cluster-operator, "*pxc-operator"]
  finalizers:
  - name: percona.com/delete-pxc-pods-in-order
    cleans: shuts the database down one pod at a time
    leak: data
    leaves: volumes of a database that was not shut down in order
    guards: true
  - name: percona.com/delete-pxc-pvc
    cleans: deletes the database's claims
    leak: in-cluster
    leaves: database claims and disks
    deletesClaims: true
  - name: percona.com/delete-proxysql-pvc
    cleans: deletes ProxySQL's claims
    leak: in-cluster
    leaves: ProxySQL claims and disks
    deletesClaims: true
  - name: percona.com/delete-ssl
    groups: [pxc.percona.com]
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
    onlyIf:
    - {path: spec.databaseReclaimPolicy, is: delete}
    retain: {path: spec.databaseReclaimPolicy, value: retain}
  - name: cnpg.io/deletePublication
    cleans: drops the publication
    leak: data
    leaves: PostgreSQL publication
    ids: [spec.name]
    onlyIf:
    - {path: spec.publicationReclaimPolicy, is: delete}
    retain: {path: spec.publicationReclaimPolicy, value: retain}
  - name: cnpg.io/deleteSubscription
    cleans: drops the subscription
    leak: data
    leaves: PostgreSQL subscription
    ids: [spec.name]
    onlyIf:
    - {path: spec.subscriptionReclaimPolicy, is: delete}
    retain: {path: spec.subscriptionReclaimPolicy, value: retain}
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
  ignoresPauses: true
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

# mongodb/mongodb-atlas-kubernetes
# Its deletion protection is a flag that no object shows, so only the annotation counts as keeping.
- owner: MongoDB Atlas operator
  workloads: [mongodb-atlas-operator, mongodb-atlas-kubernetes-operator]
  finalizers:
  - name: mongodbatlas/finalizer
    kinds: [AtlasDeployment]
    cleans: deletes the cluster at Atlas if deletion protection is off
    leak: external
    leaves: Atlas cluster
    ids: [spec.deploymentSpec.name, spec.flexSpec.name, spec.serverlessSpec.name]
    unless:
    - {path: "metadata.annotations[mongodb.com/atlas-resource-policy]", is: keep}
    retain: {path: "metadata.annotations[mongodb.com/atlas-resource-policy]", value: keep}
  - name: mongodbatlas/finalizer
    kinds: [AtlasDatabaseUser]
    cleans: deletes the user at Atlas if deletion protection is off
    leak: external
    leaves: Atlas database user
    ids: [spec.username]
    unless:
    - {path: "metadata.annotations[mongodb.com/atlas-resource-policy]", is: keep}
    retain: {path: "metadata.annotations[mongodb.com/atlas-resource-policy]", value: keep}
  - name: mongodbatlas/finalizer
    kinds:
    - AtlasProject
    - AtlasDataFederation
    - AtlasNetworkContainer
    - AtlasNetworkPeering
    - AtlasPrivateEndpoint
    - AtlasStreamInstance
    - AtlasTeam
    cleans: deletes the resource at Atlas if deletion protection is off
    leak: external
    leaves: Atlas resource
    ids: [status.id, status.serviceId, spec.name]
    unless:
    - {path: "metadata.annotations[mongodb.com/atlas-resource-policy]", is: keep}
    retain: {path: "metadata.annotations[mongodb.com/atlas-resource-policy]", value: keep}
  - name: mongodbatlas/finalizer
    kinds: [AtlasBackupPolicy, AtlasBackupSchedule, AtlasSearchIndexConfig, AtlasStreamConnection]
    cleans: keeps the settings while another Atlas object uses them
    guards: true
  - name: mongodbatlas/finalizer
    leak: external
    leaves: Atlas resource

# aiven/aiven-operator
- owner: Aiven operator
  workloads: ["*aiven-operator"]
  finalizers:
  - name: finalizers.aiven.io/delete-remote-resource
    kinds: [Clickhouse, Flink, Grafana, Kafka, KafkaConnect, MySQL, OpenSearch, PostgreSQL, Valkey]
    cleans: deletes the service at Aiven, but waits while termination protection is on
    leak: external
    leaves: Aiven service
    unless:
    - {path: "metadata.annotations[controllers.aiven.io/deletion-policy]", is: Orphan}
    retain: {path: "metadata.annotations[controllers.aiven.io/deletion-policy]", value: Orphan}
  - name: finalizers.aiven.io/delete-remote-resource
    cleans: deletes the resource at Aiven
    leak: external
    leaves: Aiven resource
    ids: [status.id, spec.topicName]
    unless:
    - {path: "metadata.annotations[controllers.aiven.io/deletion-policy]", is: Orphan}
    retain: {path: "metadata.annotations[controllers.aiven.io/deletion-policy]", value: Orphan}
  - name: finalizers.aiven.io/needed-to-delete-services
    cleans: keeps the token while Aiven objects use it
    leak: external
    leaves: Aiven services that can no longer be deleted
    guards: true

# mariadb-operator/mariadb-operator
# Its webhook and its certificate controller run the same image, so only the label tells it apart.
- owner: MariaDB operator
  selectors: [app.kubernetes.io/name=mariadb-operator]
  finalizers:
  - name: database.k8s.mariadb.com/finalizer
    cleans: drops the database
    leak: data
    leaves: MariaDB database
    ids: [spec.name]
    unless:
    - {path: spec.cleanupPolicy, is: Skip}
    retain: {path: spec.cleanupPolicy, value: Skip}
  - name: user.k8s.mariadb.com/finalizer
    cleans: drops the user
    leak: data
    leaves: MariaDB user
    ids: [spec.name]
    unless:
    - {path: spec.cleanupPolicy, is: Skip}
    retain: {path: spec.cleanupPolicy, value: Skip}
  - name: grant.k8s.mariadb.com/finalizer
    cleans: revokes the privileges
    leak: data
    leaves: MariaDB privileges
    unless:
    - {path: spec.cleanupPolicy, is: Skip}
    retain: {path: spec.cleanupPolicy, value: Skip}
  - name: maxscale.k8s.mariadb.com/finalizer
    cleans: deletes MaxScale's claims and any settings that it keeps in the database
    leak: in-cluster
    leaves: MaxScale claims and settings
    deletesClaims: true

# percona/percona-server-mongodb-operator
- owner: Percona MongoDB operator
  workloads: [percona-server-mongodb-operator]
  finalizers:
  - name: percona.com/delete-backup
    groups: [psmdb.percona.com]
    cleans: deletes the backup from its storage
    leak: external
    leaves: backup files
    ids: [status.destination]
  - name: delete-backup
    groups: [psmdb.percona.com]
    cleans: deletes the backup from its storage
    leak: external
    leaves: backup files
    ids: [status.destination]
  - name: percona.com/delete-pitr-chunks
    groups: [psmdb.percona.com]
    cleans: deletes the saved oplog from the backup storage
    leak: external
    leaves: oplog files in backup storage
  - name: "*delete-psmdb-pods-in-order"
    groups: [psmdb.percona.com]
    cleans: shuts the database's pods down in order
    leak: data
    leaves: volumes of a database that was not shut down in order
    guards: true
  - name: "*delete-psmdb-pvc"
    groups: [psmdb.percona.com]
    cleans: deletes the database's claims and Secrets
    leak: in-cluster
    leaves: database claims and disks
    deletesClaims: true
  - name: internal.percona.com/release-lock
    groups: [psmdb.percona.com]
    cleans: releases the backup's lock
    leak: in-cluster
    leaves: backup lock

# percona/percona-postgresql-operator
- owner: Percona PostgreSQL operator
  workloads: [percona-postgresql-operator]
  finalizers:
  - name: percona.com/delete-backups
    groups: [pgv2.percona.com]
    cleans: deletes the cluster's backups from every repository
    leak: external
    leaves: pgBackRest backups
  - name: percona.com/delete-pvc
    groups: [pgv2.percona.com]
    cleans: deletes the database's claims and its users' Secrets
    leak: in-cluster
    leaves: database claims and disks
    deletesClaims: true
  - name: percona.com/delete-ssl
    groups: [pgv2.percona.com]
    cleans: deletes the certificates
    leak: in-cluster
    leaves: certificates
  - name: "*percona.com/stop-watchers"
    groups: [pgv2.percona.com]
    cleans: stops watching the cluster
    leak: none
  - name: internal.percona.com/delete-backup
    groups: [pgv2.percona.com]
    cleans: marks the backup as over, and deletes no files
    leak: in-cluster
    leaves: a cluster still marked as being backed up
  - name: internal.percona.com/delete-restore
    groups: [pgv2.percona.com]
    cleans: turns the cluster's restore off
    leak: in-cluster
    leaves: a cluster still set to restore
  - name: internal.percona.com/keep-job
    kinds: [Job]
    cleans: keeps a backup's Job until its result is read
    leak: none
  - name: postgres-operator.crunchydata.com/finalizer
    groups: [upstream.pgv2.percona.com]
    cleans: stops the instances and deletes Patroni's objects
    leak: data
    leaves: volumes of a database that was not shut down in order
    guards: true

# percona/percona-server-mysql-operator
- owner: Percona MySQL operator
  workloads: [percona-server-mysql-operator]
  finalizers:
  - name: percona.com/delete-backup
    groups: [ps.percona.com]
    cleans: deletes the backup from its storage, with a Job once the cluster has gone
    leak: external
    leaves: backup files
    ids: [status.destination]
    creates: true
  - name: percona.com/delete-mysql-pods-in-order
    cleans: shuts the database's pods down in order
    leak: data
    leaves: volumes of a database that was not shut down in order
    guards: true
  - name: percona.com/delete-mysql-pvc
    cleans: deletes the database's claims and Secrets
    leak: in-cluster
    leaves: database claims and disks
    deletesClaims: true
  - name: percona.com/delete-ssl
    groups: [ps.percona.com]
    cleans: deletes the certificates
    leak: in-cluster
    leaves: certificates
  - name: percona.com/clusterset-protection
    groups: [ps.percona.com]
    cleans: keeps the cluster while it belongs to a ClusterSet
    leak: data
    leaves: a ClusterSet that loses a member
    guards: true

# CrunchyData/postgres-operator
# Percona's fork has served the same API group.
- owner: Crunchy PGO
  workloads: [pgo, percona-postgresql-operator]
  selectors: [postgres-operator.crunchydata.com/control-plane]
  finalizers:
  - name: postgres-operator.crunchydata.com/finalizer
    groups: [postgres-operator.crunchydata.com]
    kinds: [PostgresCluster]
    cleans: stops the instances and deletes Patroni's objects
    leak: data
    leaves: volumes of a database that was not shut down in order
    guards: true
  - name: crunchybridgecluster.postgres-operator.crunchydata.com/finalizer
    cleans: deletes the cluster at Crunchy Bridge
    leak: external
    leaves: Crunchy Bridge cluster
    ids: [status.id]

# zalando/postgres-operator
# Other projects ship an image of the same name.
- owner: Zalando Postgres operator
  selectors: [name=postgres-operator, app.kubernetes.io/name=postgres-operator]
  finalizers:
  - name: postgres-operator.acid.zalan.do
    cleans: deletes the cluster's StatefulSet and Services, and its claims and Secrets if set to
    leak: in-cluster
    leaves: "database pods, Services and claims"
    deletesClaims: true

# movetokube/postgres-operator
- owner: movetokube Postgres operator
  workloads: ["*ext-postgres-operator"]
  finalizers:
  - name: finalizer.db.movetokube.com
    kinds: [Postgres]
    cleans: drops the database and its roles
    leak: data
    leaves: PostgreSQL database
    ids: [spec.database]
    onlyIf:
    - {path: spec.dropOnDelete, is: "true"}
    retain: {path: spec.dropOnDelete, value: false}
  - name: finalizer.db.movetokube.com
    kinds: [PostgresUser]
    cleans: drops the role
    leak: external
    leaves: PostgreSQL login role
    ids: [status.postgresRole]

# db-operator/db-operator
# Its webhook runs the same image, so it has no workload pattern.
- owner: DB Operator
  finalizers:
  - name: "db.*"
    groups: [kinda.rocks]
    kinds: [Database]
    cleans: drops the database and its user
    leak: data
    leaves: database on its server
    ids: [status.database]
    unless:
    - {path: spec.deletionProtected, is: "true"}
    retain: {path: spec.deletionProtected, value: true}
  - name: "dbuser.*"
    groups: [kinda.rocks]
    kinds: [Database]
    cleans: keeps the database while a DbUser refers to it
    leak: external
    leaves: database users that can no longer be dropped
    guards: true
  - name: "dbuser.*"
    groups: [kinda.rocks]
    kinds: [DbUser]
    cleans: drops the user, or revokes the rights of one that it did not make
    leak: external
    leaves: database user

# mysql/mysql-operator
- owner: Oracle MySQL operator
  workloads: [mysql-operator]
  finalizers:
  - name: mysql.oracle.com/cluster
    cleans: keeps the cluster until its last pod has stopped
    leak: data
    leaves: volumes of a database that was not shut down in order
    guards: true
  - name: mysql.oracle.com/membership
    cleans: takes the pod out of its replication group
    leak: in-cluster
    leaves: a stale member of the replication group

# cybozu-go/moco
- owner: MOCO
  workloads: [moco-controller]
  finalizers:
  - name: moco.cybozu.com/mysqlcluster
    cleans: deletes the cluster's Secret and Certificate from MOCO's own namespace
    leak: in-cluster
    leaves: a Secret and a Certificate in MOCO's namespace

# oracle/oracle-database-operator
# It adds these three only to objects with `hardLink`.
- owner: Oracle Database operator
  workloads: [oracle-database-operator-controller-manager]
  finalizers:
  - name: database.oracle.com/adb-finalizer
    cleans: terminates the database at Oracle Cloud
    leak: external
    leaves: Autonomous Database
    ids: [spec.details.id]
  - name: database.oracle.com/acd-finalizer
    cleans: terminates the container database at Oracle Cloud
    leak: external
    leaves: Autonomous Container Database
    ids: [spec.autonomousContainerDatabaseOCID]
  - name: database.oracle.com/dbcsfinalizer
    cleans: terminates the database system at Oracle Cloud
    leak: external
    leaves: Oracle Cloud database system
    ids: [spec.id]

# pingcap/tidb-operator
- owner: TiDB operator
  workloads: ["tidb-controller-manager*"]
  finalizers:
  - name: tidb.pingcap.com/backup-protection
    groups: [pingcap.com]
    kinds: [Backup]
    cleans: stops a log backup, and runs a Job that deletes the backup's files
    leak: external
    leaves: backup files
    ids: [status.backupPath]
    unless:
    - {path: spec.cleanPolicy, is: Retain}
    despite:
    - {path: spec.backupMode, is: log}
    creates: true
    retain: {path: spec.cleanPolicy, value: Retain}

# k8ssandra/k8ssandra-operator
- owner: K8ssandra
  workloads: ["*k8ssandra-operator"]
  finalizers:
  - name: k8ssandracluster.k8ssandra.io/finalizer
    cleans: deletes the datacenters, in other Kubernetes clusters too
    leak: external
    leaves: "Cassandra datacenters, in other clusters too"
  - name: replicatedresource.k8ssandra.io/finalizer
    cleans: deletes the copies that it made of Secrets
    leak: in-cluster
    leaves: "copied Secrets, in other clusters too"

# k8ssandra/cass-operator
- owner: cass-operator
  workloads: ["*cass-operator"]
  finalizers:
  - name: finalizer.cassandra.datastax.com
    cleans: stops or decommissions the datacenter, then deletes its claims
    leak: data
    leaves: claims of a datacenter that may still be in the ring
    deletesClaims: true

# Altinity/clickhouse-operator
- owner: Altinity ClickHouse operator
  workloads: [clickhouse-operator, "*altinity-clickhouse-operator"]
  finalizers:
  - name: finalizer.clickhouseinstallation.altinity.com
    cleans: removes the hosts, with their tables and claims unless those are retained
    leak: data
    leaves: ClickHouse tables and claims
    deletesClaims: true

# opensearch-project/opensearch-k8s-operator
- owner: OpenSearch operator
  workloads: ["*opensearch-operator", "*opensearch-operator-controller-manager"]
  finalizers:
  - name: opensearch.org/opensearch-data
    cleans: deletes the user, role, policy or template that it made in OpenSearch
    leak: data
    leaves: OpenSearch entity
  - name: opster.io/opensearch-data
    cleans: deletes the user, role, policy or template that it made in OpenSearch
    leak: data
    leaves: OpenSearch entity
  - name: Opensearch
    groups: [opensearch.org]
    cleans: runs cleanup steps that delete nothing
    leak: none
  - name: Opster
    groups: [opensearch.opster.io]

# apache/solr-operator
- owner: Solr operator
  workloads: ["*solr-operator"]
  finalizers:
  - name: storage.finalizers.solr.apache.org
    cleans: deletes the cloud's claims
    leak: in-cluster
    leaves: Solr claims and disks
    onlyIf:
    - {path: spec.dataStorage.persistent.reclaimPolicy, is: Delete}
    deletesClaims: true

# OT-CONTAINER-KIT/redis-operator
- owner: Opstree Redis operator
  workloads: [redis-operator]
  finalizers:
  - name: redisSentinelFinalizer
    groups: [redis.redis.opstreelabs.in]
    cleans: only lets go
    leak: none
  - name: "redis*Finalizer"
    groups: [redis.redis.opstreelabs.in]
    kinds: [Redis, RedisCluster, RedisReplication]
    cleans: deletes the servers' claims
    leak: in-cluster
    leaves: Redis claims and disks
    unless:
    - {path: spec.storage.keepAfterDelete, is: "true"}
    deletesClaims: true

# apecloud/kubeblocks
- owner: KubeBlocks
  workloads: ["*kubeblocks-dataprotection"]
  finalizers:
  - name: dataprotection.kubeblocks.io/finalizer
    groups: [dataprotection.kubeblocks.io]
    kinds: [Backup]
    cleans: deletes the backup's snapshots, and runs a Job that deletes its files
    leak: external
    leaves: backup files and snapshots
    ids: [status.path]
    unless:
    - {path: spec.deletionPolicy, is: Retain}
    creates: true
    retain: {path: spec.deletionPolicy, value: Retain}
  - name: dataprotection.kubeblocks.io/finalizer

# apecloud/kubeblocks
- owner: KubeBlocks
  selectors: ["app.kubernetes.io/name=kubeblocks,app.kubernetes.io/component=apps"]
  finalizers:
  - name: cluster.kubeblocks.io/finalizer
    groups: [apps.kubeblocks.io]
    kinds: [Cluster]
    cleans: deletes the components in order, but refuses under the policy DoNotTerminate
    leak: data
    leaves: a database removed out of order or against its policy
  - name: cluster.kubeblocks.io/finalizer
  - name: component.kubeblocks.io/finalizer
  - name: instanceset.workloads.kubeblocks.io/finalizer

# banzaicloud/koperator
- owner: Koperator
  workloads: [kafka-operator]
  finalizers:
  - name: finalizer.kafkatopics.kafka.banzaicloud.io
    cleans: deletes the topic from the brokers
    leak: data
    leaves: Kafka topic
    ids: [spec.name]
    unless:
    - {path: "metadata.annotations[managedBy]", isNot: [koperator, Koperator, KOperator, KOPERATOR]}
  - name: finalizer.kafkausers.kafka.banzaicloud.io
    cleans: deletes the user's ACLs from the brokers
    leak: data
    leaves: Kafka ACLs
  - name: topics.kafkaclusters.kafka.banzaicloud.io
    cleans: deletes the cluster's KafkaTopics in every namespace
    leak: in-cluster
    leaves: KafkaTopics with no cluster
  - name: users.kafkaclusters.kafka.banzaicloud.io
    cleans: deletes the cluster's KafkaUsers in every namespace
    leak: in-cluster
    leaves: KafkaUsers with no cluster
  - name: finalizer.kafkaclusters.kafka.banzaicloud.io
    cleans: waits for the topics, then removes the cluster's certificates
    leak: in-cluster
    leaves: certificates

# redpanda-data/redpanda-operator
# The brokers run its image as a sidecar, so it has no workload pattern.
- owner: Redpanda operator
  finalizers:
  - name: operator.redpanda.com/finalizer
    groups: [cluster.redpanda.com]
    kinds: [Topic]
    cleans: deletes the topic from the brokers
    leak: data
    leaves: Redpanda topic
    ids: [spec.overwriteTopicName]
  - name: operator.redpanda.com/finalizer
    groups: [cluster.redpanda.com]
    kinds: [User, RedpandaRole, Group, Schema, ShadowLink]
    cleans: deletes what it made for this object from the brokers
    leak: data
    leaves: Redpanda entity
  - name: operator.redpanda.com/finalizer
    groups: [cluster.redpanda.com]
    kinds: [Redpanda]
    cleans: deletes the objects that make up the cluster
    leak: in-cluster
    leaves: objects of a Redpanda cluster

# streamnative/pulsar-resources-operator
- owner: Pulsar resources operator
  workloads: ["*pulsar-resources-operator", pulsar-resources-operator-controller-manager]
  finalizers:
  - name: cloud.streamnative.io/finalizer
    groups: [resource.streamnative.io]
    kinds: [PulsarConnection]
    cleans: keeps the connection while tenants, namespaces or topics use it
    leak: data
    leaves: Pulsar entities that can no longer be deleted
    guards: true
  - name: cloud.streamnative.io/finalizer
    groups: [resource.streamnative.io]
    cleans: deletes the entity from Pulsar
    leak: data
    leaves: Pulsar entity
    ids: [spec.name]
    unless:
    - {path: spec.lifecyclePolicy, is: KeepAfterDeletion}
    retain: {path: spec.lifecyclePolicy, value: KeepAfterDeletion}
  - name: resource.streamnative.io/flinkdeployment-finalizer
    cleans: deletes the deployment at StreamNative Cloud
    leak: external
    leaves: hosted Flink deployment
    unless:
    - {path: spec.lifecyclePolicy, is: KeepAfterDeletion}
    retain: {path: spec.lifecyclePolicy, value: KeepAfterDeletion}
  - name: resource.streamnative.io/workspace-finalizer
    cleans: deletes the workspace at StreamNative Cloud
    leak: external
    leaves: hosted workspace
    unless:
    - {path: spec.lifecyclePolicy, is: KeepAfterDeletion}
    retain: {path: spec.lifecyclePolicy, value: KeepAfterDeletion}
  - name: resource.streamnative.io/secret-finalizer
    cleans: deletes the secret at StreamNative Cloud
    leak: external
    leaves: credential in an external store
    unless:
    - {path: spec.lifecyclePolicy, is: KeepAfterDeletion}
    retain: {path: spec.lifecyclePolicy, value: KeepAfterDeletion}
  - name: "*.resource.streamnative.io/finalizer"
    cleans: deletes the key, account or binding at StreamNative Cloud
    leak: external
    leaves: access to StreamNative Cloud
    unless:
    - {path: spec.lifecyclePolicy, is: KeepAfterDeletion}
    retain: {path: spec.lifecyclePolicy, value: KeepAfterDeletion}

# nats-io/nack
- owner: NATS NACK
  workloads: [jetstream-controller]
  finalizers:
  - name: stream.nats.io/finalizer
    cleans: deletes the stream from the server
    leak: data
    leaves: JetStream stream
    ids: [spec.name]
    unless:
    - {path: spec.preventDelete, is: "true"}
    retain: {path: spec.preventDelete, value: true}
  - name: consumer.nats.io/finalizer
    cleans: deletes the consumer from the server
    leak: data
    leaves: JetStream consumer
    ids: ["spec.{streamName,durableName}"]
    unless:
    - {path: spec.preventDelete, is: "true"}
    retain: {path: spec.preventDelete, value: true}
  - name: kv.nats.io/finalizer
    cleans: deletes the bucket from the server
    leak: data
    leaves: JetStream key-value bucket
    ids: [spec.bucket]
    unless:
    - {path: spec.preventDelete, is: "true"}
    retain: {path: spec.preventDelete, value: true}
  - name: objectstore.nats.io/finalizer
    cleans: deletes the bucket from the server
    leak: data
    leaves: JetStream object store
    ids: [spec.bucket]
    unless:
    - {path: spec.preventDelete, is: "true"}
    retain: {path: spec.preventDelete, value: true}
  - name: account.nats.io/finalizer
    cleans: keeps the account while other objects connect through it
    leak: data
    leaves: streams that can no longer be deleted
    guards: true

# pravega/zookeeper-operator
- owner: Pravega ZooKeeper operator
  workloads: ["*zookeeper-operator"]
  finalizers:
  - name: cleanUpZookeeperPVC
    groups: [zookeeper.pravega.io]
    cleans: deletes the servers' claims
    leak: in-cluster
    leaves: ZooKeeper claims and disks
    unless:
    - {path: spec.persistence.reclaimPolicy, is: Retain}
    deletesClaims: true

# zilliztech/milvus-operator
- owner: Milvus operator
  workloads: ["*milvus-operator"]
  finalizers:
  - name: milvus.milvus.io/finalizer
    cleans: uninstalls the dependencies that are set to Delete, with their claims if asked
    leak: in-cluster
    leaves: "Helm releases of etcd, MinIO and the queue"
    deletesClaims: true

# arangodb/kube-arangodb
- owner: ArangoDB operator
  selectors:
  - app.kubernetes.io/name in (kube-arangodb,kube-arangodb-arm64,kube-arangodb-enterprise,kube-arangodb-enterprise-arm64)
  finalizers:
  - name: arangobackups.backup.arangodb.com/cleanup
    cleans: deletes the backup from the database's servers
    leak: data
    leaves: backup on the database's disks
    ids: [status.backup.id]
  - name: database.arangodb.com/remove-child-finalizers
    cleans: takes its finalizers off the deployment's own objects
    leak: in-cluster
    leaves: pods and claims that still have finalizers
  - name: dbserver.database.arangodb.com/drain
    cleans: keeps the pod until its server is drained
    leak: data
    leaves: shards on a server that was not drained
    guards: true
  - name: agent.database.arangodb.com/agency-serving
    cleans: keeps the pod until enough other agents serve
    leak: data
    leaves: an agency that may lose its quorum
    guards: true
  - name: pvc.database.arangodb.com/member-exists
    cleans: keeps the claim for as long as its member exists
    leak: data
    leaves: a member without its volume
    ids: [spec.volumeName]
    guards: true

# VictoriaMetrics/operator
- owner: VictoriaMetrics operator
  workloads: ["*victoria-metrics-operator"]
  finalizers:
  - name: apps.victoriametrics.com/finalizer
    cleans: releases the objects that it made, and deletes any cluster roles among them
    leak: in-cluster
    leaves: cluster RBAC and objects that still have this finalizer

# gardener/etcd-druid
- owner: etcd-druid
  workloads: [etcd-druid]
  finalizers:
  - name: druid.gardener.cloud/etcd-druid
    groups: [druid.gardener.cloud]
    cleans: deletes the objects that it made for this one
    leak: in-cluster
    leaves: etcd's workloads and their settings
  - name: druid.gardener.cloud/etcd-druid
    kinds: [Secret]
    cleans: keeps the Secret while an Etcd refers to it
    guards: true

# kube-object-storage/lib-bucket-provisioner
# This is a library that Rook, NooBaa and others build in.
- owner: a bucket provisioner
  finalizers:
  - name: objectbucket.io/finalizer
    groups: [objectbucket.io]
    cleans: deletes the bucket, or only the access to one that is to be kept
    leak: external
    leaves: bucket and its access keys
    ids: [spec.bucketName, spec.endpoint.bucketName]
  - name: objectbucket.io/finalizer
    kinds: [Secret, ConfigMap]
    cleans: keeps the bucket's address and keys until its claim is released
    guards: true

# kubernetes-sigs/container-object-storage-interface
# The work is shared between its controller and each driver's sidecar.
- owner: COSI
  links:
  - {finalizer: cosi.objectstorage.k8s.io/bucketclaim-protection, relation: takes, kind: Bucket, nameFrom: status.bucketName}
  finalizers:
  - name: cosi.objectstorage.k8s.io/bucketclaim-protection
    cleans: deletes the claim's Bucket
    leak: external
    leaves: bucket
    ids: [status.bucketName]
    delegates: true
  - name: cosi.objectstorage.k8s.io/bucket-protection
    cleans: has the driver delete the bucket
    leak: external
    leaves: bucket
    ids: [status.bucketID]
    unless:
    - {path: spec.deletionPolicy, is: Retain}
    retain: {path: spec.deletionPolicy, value: Retain}
  - name: cosi.objectstorage.k8s.io/bucketaccess-protection
    cleans: has the driver revoke the access
    leak: external
    leaves: access to a bucket
  - name: cosi.objectstorage.k8s.io/bucketaccess-bucket-protection
    cleans: keeps the bucket until access to it is withdrawn
    leak: external
    leaves: access to a bucket
    guards: true
  - name: cosi.objectstorage.k8s.io/secret-protection
    cleans: keeps the keys until their access is revoked
    guards: true

# noobaa/noobaa-operator
- owner: NooBaa
  workloads: [noobaa-operator]
  finalizers:
  - name: noobaa.io/graceful_finalizer
    cleans: keeps the system while it has buckets
    leak: data
    leaves: buckets that lose their NooBaa system
    guards: true
  - name: noobaa.io/finalizer
    kinds: [BackingStore, NamespaceStore]
    cleans: removes the store from NooBaa once no bucket uses it
    leak: data
    leaves: buckets that lose their store
  - name: noobaa.io/finalizer
    kinds: [NooBaaAccount]
    cleans: deletes the account from NooBaa
    leak: data
    leaves: NooBaa account
  - name: noobaa.io/finalizer

# NetApp/trident
- owner: NetApp Trident
  workloads: [trident-controller]
  finalizers:
  - name: trident.netapp.io
    groups: [trident.netapp.io]
    kinds: [TridentVolume, TridentSnapshot, TridentBackend]
    cleans: "cleans nothing, but the object is Trident's only record of what is on the storage system"
    leak: data
    leaves: storage that Trident no longer knows of
    guards: true
  - name: trident.netapp.io
    groups: [trident.netapp.io]
    kinds:
    - TridentBackendConfig
    - TridentMirrorRelationship
    - TridentNode
    - TridentStorageClass
    - TridentVersion
    - TridentVolumePublication

# libopenstorage/operator
- owner: Portworx operator
  workloads: [portworx-operator, px-operator]
  finalizers:
  - name: operator.libopenstorage.org/delete
    kinds: [StorageCluster]
    cleans: removes Portworx's components, and uninstalls or wipes the nodes if set to
    leak: data
    leaves: Portworx and its data on the nodes
    onlyIf:
    - {path: spec.deleteStrategy.type, is: Uninstall}
    - {path: spec.deleteStrategy.type, is: UninstallAndWipe}

# openebs/lvm-localpv
- owner: OpenEBS
  workloads: [openebs-lvm-node, "*lvm-localpv-node"]
  finalizers:
  - name: lvm.openebs.io/finalizer
    cleans: destroys the logical volume or snapshot on its node
    leak: data
    leaves: LVM volume or snapshot on a node

# openebs/zfs-localpv
- owner: OpenEBS
  workloads: [openebs-zfs-node, "*zfs-localpv-node"]
  finalizers:
  - name: zfs.openebs.io/finalizer
    cleans: destroys the volume or snapshot in its pool
    leak: data
    leaves: ZFS volume or snapshot on a node

# topolvm/topolvm
- owner: TopoLVM
  workloads: ["*topolvm-node"]
  finalizers:
  - name: "topolvm.*/logicalvolume"
    cleans: removes the logical volume from its node
    leak: data
    leaves: logical volume on a node
    ids: [status.volumeID]

# topolvm/topolvm
- owner: TopoLVM
  workloads: ["*topolvm-controller"]
  finalizers:
  - name: "topolvm.*/node"
    cleans: deletes the claims and LogicalVolumes that were on the node
    leak: in-cluster
    leaves: claims on a node that has gone
  - name: "topolvm.*/pvc"
    cleans: nothing any more
    leak: none

# minio/directpv
- owner: MinIO DirectPV
  finalizers:
  - name: directpv.min.io/purge-protection
    cleans: deletes the volume's directory and frees its share of the drive
    leak: data
    leaves: volume directory on a drive
    ids: [status.dataPath]
  - name: directpv.min.io/pv-protection
    cleans: keeps the volume until its PersistentVolume is deleted
    leak: data
    leaves: a volume purged while it is still claimed
    guards: true

# piraeusdatastore/piraeus-operator
- owner: Piraeus
  workloads: [piraeus-operator, "*piraeus-operator-controller-manager"]
  finalizers:
  - name: piraeus.io/satellite-protection
    cleans: moves the volumes off the node, then removes it from LINSTOR
    leak: data
    leaves: replicas on a node that was not evacuated
    guards: true

# juicedata/juicefs-csi-driver
- owner: JuiceFS CSI driver
  workloads: [juicefs-csi-controller]
  finalizers:
  - name: juicefs.com/finalizer
    kinds: [Secret]
    cleans: keeps the credentials while volumes need them
    leak: data
    leaves: volumes whose files can no longer be deleted
    guards: true

# juicedata/juicefs-csi-driver
- owner: JuiceFS CSI driver
  workloads: [juicefs-csi-node, juicefs-csi-controller]
  finalizers:
  - name: juicefs.com/finalizer
    kinds: [Pod]
    cleans: clears the mount away, or replaces the pod if the mount is in use

# csi-addons/kubernetes-csi-addons
- owner: CSI add-ons
  workloads: [csi-addons-controller-manager]
  finalizers:
  - name: replication.storage.openshift.io
    kinds: [VolumeReplication]
    cleans: turns the volume's replication off
    leak: external
    leaves: replication on the storage system
    holds: transient
  - name: replication.storage.openshift.io/pvc-protection
    cleans: keeps the claim until its replication is off
    leak: external
    leaves: replication on the storage system
    ids: [spec.volumeName]
    guards: true

# stashed/stash
# Backed-up workloads run its image as a sidecar, so it has no workload pattern.
- owner: Stash
  finalizers:
  - name: stash
    groups: [stash.appscode.com]
    kinds: [Repository]
    cleans: deletes the repository's files from the bucket
    leak: external
    leaves: backup files
    ids:
    - spec.backend.s3.{bucket,prefix}
    - spec.backend.gcs.{bucket,prefix}
    - spec.backend.azure.{container,prefix}
    onlyIf:
    - {path: spec.wipeOut, is: "true"}
    retain: {path: spec.wipeOut, value: false}
