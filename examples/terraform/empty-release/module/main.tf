# A module: an operator's Helm release that `destroy` hands to `unwedge empty` first. unwedge must be on the PATH.
# The folder above shows its use.

terraform {
  required_version = ">= 1.4"

  required_providers {
    helm = {
      source  = "registry.terraform.io/hashicorp/helm"
      version = "~> 3.0"
    }
    kubernetes = {
      source  = "registry.terraform.io/hashicorp/kubernetes"
      version = "~> 3.0"
    }
  }
}

variable "chart" {
  description = "The operator's chart."
  type        = string
}

variable "name" {
  description = "The name of the release, and of its namespace."
  type        = string
}

variable "values" {
  description = "The chart's values, as YAML documents."
  type        = list(string)
  default     = []
}

variable "timeout" {
  description = "How many seconds Helm waits."
  type        = number
  default     = 300
}

variable "provisioned" {
  description = "What becomes of the databases, buckets, snapshots and disks behind the operator's objects. A destroy uses the last apply's choice."
  type        = string

  validation {
    condition     = contains(["keep", "delete"], var.provisioned)
    error_message = "Choose keep or delete."
  }
}

variable "context" {
  description = "The kubeconfig's context. KUBE_CTX overrules it at the time of the destroy, and the default is the current one."
  type        = string
  default     = ""
  nullable    = false
}

variable "flags" {
  description = "More flags for unwedge, a word each. UNWEDGE_DESTROY_FLAGS adds others at the time of the destroy."
  type        = list(string)
  default     = []
}

# Its uid names the cluster, whichever kubeconfig the destroy finds.
data "kubernetes_namespace_v1" "system" {
  metadata {
    name = "kube-system"
  }
}

# The cluster of the first apply.
resource "terraform_data" "cluster" {
  input = data.kubernetes_namespace_v1.system.metadata[0].uid

  lifecycle {
    ignore_changes = [input]
  }
}

# This stops a plan whose provider is in another cluster. It is a failing call, since a destroy passes over preconditions.
locals {
  cluster = data.kubernetes_namespace_v1.system.metadata[0].uid == terraform_data.cluster.output ? terraform_data.cluster.output : tobool(
    "This is not the cluster of the first apply. Correct the context or, for a new cluster, apply with -replace of this module's terraform_data.cluster."
  )
}

resource "helm_release" "operator" {
  chart            = var.chart
  name             = var.name
  namespace        = var.name
  create_namespace = true
  values           = var.values
  timeout          = var.timeout
}

# This depends on the release, so it is destroyed first. If unwedge fails, the destroy stops.
# Replacing it also runs the provisioner, and that deletes all of the operator's objects.
resource "terraform_data" "empty" {
  # A destroy-time provisioner can refer only to its own resource.
  input = {
    context = var.context
    words = concat([
      "empty", "release/${helm_release.operator.name}", "-n", helm_release.operator.namespace, "--yes",
      "--managed", "keep", "--provisioned", var.provisioned,
      "--expect-cluster", local.cluster,
    ], var.flags)
  }

  # The kubeconfig is that of the job which destroys, found by the providers' own variables or else as kubectl finds it.
  provisioner "local-exec" {
    when    = destroy
    command = <<-EOT
      export KUBECONFIG="$${KUBE_CONFIG_PATH:-$${KUBE_CONFIG_PATHS:-$KUBECONFIG}}"
      context="$${KUBE_CTX:-$STORED_CONTEXT}"
      exec unwedge ${join(" ", [for word in self.input.words : "'${replace(word, "'", "'\\''")}'"])} \
        $${context:+"--context=$context"} $UNWEDGE_DESTROY_FLAGS
    EOT

    environment = {
      STORED_CONTEXT = self.input.context
    }
  }
}
