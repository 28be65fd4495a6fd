# A module that runs `unwedge empty cluster` before a cluster is destroyed. unwedge must be on the PATH.
# The folder above shows its use. Destroying or replacing this module alone empties the cluster too.

terraform {
  required_version = ">= 1.4"

  required_providers {
    kubernetes = {
      source  = "registry.terraform.io/hashicorp/kubernetes"
      version = "~> 3.0"
    }
  }
}

variable "managed" {
  description = "What becomes of the databases, buckets and snapshots that operators provisioned. A destroy uses the last apply's choice."
  type        = string

  validation {
    condition     = contains(["keep", "delete"], var.managed)
    error_message = "Choose keep or delete."
  }
}

variable "grace" {
  description = "How long a silent controller is waited for."
  type        = string
  default     = "5m"
}

variable "timeout" {
  description = "How long it may all take."
  type        = string
  default     = "30m"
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

# If unwedge fails, something is still billed, and the destroy stops while the controllers still run.
resource "terraform_data" "empty" {
  # A destroy-time provisioner can refer only to its own resource.
  input = {
    context = var.context
    words = concat([
      "empty", "cluster", "--yes", "--managed", var.managed, "--grace", var.grace, "--timeout", var.timeout,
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
