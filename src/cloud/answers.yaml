# What the real CLIs printed in tests/cluster/clouds, each with the start of its question and what it means.
---
ask: compute disks describe
exit: 0
stdout: "{\n  \"name\": \"data\",\n  \"settings\": {}\n}\n"
means: found
---
ask: resource show
exit: 0
stdout: "\"/subscriptions/00000000-0000-4000-8000-000000000001/resourceGroups/shop/providers/Microsoft.DBforPostgreSQL/flexibleServers/orders\"\n"
means: found
---
ask: network lb list
exit: 0
stdout: "[]\n"
means: absent
---
ask: resource show
exit: 3
stderr: "ERROR: (SubscriptionNotFound) The mock says so.\nCode: SubscriptionNotFound\nMessage: The mock says so.\n"
means: failed
---
ask: efs describe-file-systems
exit: 254
stderr: "\naws: [ERROR]: An error occurred (FileSystemNotFound) when calling the DescribeFileSystems operation: File system 'fs-af247e53' does not exist.\n"
means: absent
---
ask: s3api head-bucket
exit: 0
stdout: "{\n    \"BucketRegion\": \"us-east-1\"\n}\n"
means: found
---
ask: ec2 describe-volumes
exit: 0
stdout: "[]\n"
means: absent
---
ask: ec2 describe-snapshots
exit: 254
stderr: "\naws: [ERROR]: An error occurred (InvalidSnapshot.NotFound) when calling the DescribeSnapshots operation: None\n"
means: absent
---
ask: network lb list
exit: 3
stderr: "ERROR: (SubscriptionNotFound) The mock says so.\nCode: SubscriptionNotFound\nMessage: The mock says so.\n"
means: failed
---
ask: elb describe-load-balancers
exit: 0
stdout: "[]\n"
means: absent
---
ask: ec2 describe-instances
exit: 254
stderr: "\naws: [ERROR]: An error occurred (InvalidInstanceID.NotFound) when calling the DescribeInstances operation: The instance ID 'i-b7191ca40aba05d91' does not exist\n"
means: absent
---
ask: elbv2 describe-load-balancers
exit: 0
stdout: "[]\n"
means: absent
---
ask: elbv2 describe-load-balancers
exit: 0
stdout: "[\n    [\n        \"Shop-Api-1.us-east-1.elb.amazonaws.com\",\n        \"arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/app/Shop-Api/b2da1d541514e60d\"\n    ]\n]\n"
means: absent
---
ask: elbv2 describe-load-balancers
exit: 0
stdout: "[\n    [\n        \"Shop-Api-1.us-east-1.elb.amazonaws.com\",\n        \"arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/app/Shop-Api/b2da1d541514e60d\"\n    ],\n    [\n        \"Shop-Web-1.us-east-1.elb.amazonaws.com\",\n        \"arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/app/Shop-Web/c989a340ff7ff31d\"\n    ]\n]\n"
means: found
---
ask: resource show
exit: 1
stderr: "ERROR: (AuthorizationFailed) The mock says so.\nCode: AuthorizationFailed\nMessage: The mock says so.\n"
means: failed
---
ask: ec2 describe-volumes
exit: 0
stdout: "[\n    \"vol-7972088422ee8b343\"\n]\n"
means: found
---
ask: filestore instances describe
exit: 1
stderr: "ERROR: (gcloud.filestore.instances.describe) PERMISSION_DENIED: Required permission is missing. This command is authenticated with an access token from the CLOUDSDK_AUTH_ACCESS_TOKEN environment variable\n"
means: failed
---
ask: sql instances describe
exit: 1
stderr: "ERROR: (gcloud.sql.instances.describe) There was no instance found at projects/shop-prod/instances/orders or you are not authorized to access it.\n"
means: failed
---
ask: compute snapshots describe
exit: 1
stderr: "ERROR: (gcloud.compute.snapshots.describe) Could not fetch resource:\n - Required permission is missing\n\n"
means: failed
---
ask: compute instances describe
exit: 1
stderr: "ERROR: (gcloud.compute.instances.describe) Could not fetch resource:\n - Required permission is missing\n\n"
means: failed
---
ask: network lb list
exit: 1
stderr: "ERROR: (AuthorizationFailed) The mock says so.\nCode: AuthorizationFailed\nMessage: The mock says so.\n"
means: failed
---
ask: storage buckets describe
exit: 1
stderr: "ERROR: (gcloud.storage.buckets.describe) [None] does not have permission to access b instance [photos] (or it may not exist): Required permission is missing. This command is authenticated with an access token from the CLOUDSDK_AUTH_ACCESS_TOKEN environment variable\n"
means: failed
---
ask: compute forwarding-rules list
exit: 0
stdout: "[]\n"
stderr: "WARNING: Some requests did not succeed.\n - Required permission is missing\n\nWARNING: The following filter keys were not present in any resource : IPAddress\n"
means: failed
---
ask: compute disks describe
exit: 1
stderr: "ERROR: (gcloud.compute.disks.describe) PERMISSION_DENIED: Required permission is missing. This command is authenticated with an access token from the CLOUDSDK_AUTH_ACCESS_TOKEN environment variable\n"
means: failed
---
ask: sql instances describe
exit: 1
stderr: "ERROR: (gcloud.sql.instances.describe) NOT_FOUND: The resource 'projects/shop-prod/instances/orders' was not found. This command is authenticated with an access token from the CLOUDSDK_AUTH_ACCESS_TOKEN environment variable\n"
means: absent
---
ask: filestore instances describe
exit: 1
stderr: "ERROR: (gcloud.filestore.instances.describe) NOT_FOUND: The resource 'projects/shop-prod/locations/europe-west1-b/instances/files' was not found. This command is authenticated with an access token from the CLOUDSDK_AUTH_ACCESS_TOKEN environment variable\n"
means: absent
---
ask: compute instances describe
exit: 1
stderr: "ERROR: (gcloud.compute.instances.describe) Could not fetch resource:\n - The resource 'projects/shop-prod/zones/europe-west1-b/instances/machine' was not found\n\n"
means: absent
---
ask: compute snapshots describe
exit: 1
stderr: "ERROR: (gcloud.compute.snapshots.describe) Could not fetch resource:\n - The resource 'projects/shop-prod/global/snapshots/nightly' was not found\n\n"
means: absent
---
ask: compute disks describe
exit: 1
stderr: "ERROR: (gcloud.compute.disks.describe) NOT_FOUND: The resource 'projects/shop-prod/zones/europe-west1-b/disks/data' was not found. This command is authenticated with an access token from the CLOUDSDK_AUTH_ACCESS_TOKEN environment variable\n"
means: absent
---
ask: storage buckets describe
exit: 1
stderr: "ERROR: (gcloud.storage.buckets.describe) gs://photos not found: 404.\n"
means: absent
---
ask: compute forwarding-rules list
exit: 0
stdout: "[]\n"
means: absent
---
ask: s3api head-bucket
exit: 254
stderr: "\naws: [ERROR]: An error occurred (404) when calling the HeadBucket operation: Not Found\n"
means: absent
---
ask: rds describe-db-instances
exit: 254
stderr: "\naws: [ERROR]: An error occurred (DBInstanceNotFound) when calling the DescribeDBInstances operation: DBInstance orders not found.\n"
means: absent
---
ask: resource show
exit: 3
stderr: "ERROR: (ResourceNotFound) The mock says so.\nCode: ResourceNotFound\nMessage: The mock says so.\n"
means: absent
---
# With a credential file that is missing.
ask: compute disks describe
exit: 1
stderr: "ERROR: (gcloud.compute.disks.describe) Failed to load credential file: [k.json].  File k.json was not found.\n"
means: failed
