# A module: a namespace that `destroy` hands to `unwedge teardown` first. unwedge must be on the PATH.
# The folder above shows its use.

terraform {
  required_version = ">= 1.4"

  required_providers {
    kubernetes = {
      source  = "registry.terraform.io/hashicorp/kubernetes"
      version = "~> 3.0"
    }
  }
}

variable "namespace" {
  description = "The namespace to create, and to tear down on destroy."
  type        = string
}

variable "managed" {
  description = "What becomes of the things that GitOps objects in the namespace deployed. A destroy uses the last apply's choice."
  type        = string
  default     = "keep"

  validation {
    condition     = contains(["keep", "delete"], var.managed)
    error_message = "Choose keep or delete."
  }
}

variable "provisioned" {
  description = "What becomes of the databases, buckets and snapshots that objects in the namespace stand for. A destroy uses the last apply's choice."
  type        = string
  default     = "keep"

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

resource "kubernetes_namespace_v1" "this" {
  metadata {
    name = var.namespace
  }
}

# This depends on the namespace, so it is destroyed first. If unwedge fails, the destroy stops.
resource "terraform_data" "teardown" {
  # A destroy-time provisioner can refer only to its own resource.
  input = {
    context = var.context
    words = concat([
      "teardown", kubernetes_namespace_v1.this.metadata[0].name, "--yes",
      "--managed", var.managed, "--provisioned", var.provisioned,
      "--expect-uid", kubernetes_namespace_v1.this.metadata[0].uid,
      "--expect-cluster", local.cluster,
    ], var.flags)
  }

  # Also runs the teardown when the namespace is replaced. That is the old namespace's teardown: if somebody has made it
  # again, as from a backup, --expect-uid leaves the new one alone.
  triggers_replace = kubernetes_namespace_v1.this.metadata[0].uid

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

output "name" {
  description = "The namespace's name."
  value       = kubernetes_namespace_v1.this.metadata[0].name
}
