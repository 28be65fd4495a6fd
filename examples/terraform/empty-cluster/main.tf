# A module that runs `unwedge empty cluster` before a cluster is destroyed. unwedge must be on the PATH.
#
#   module "empty" {
#     source     = "./empty-cluster"
#     kubeconfig = "~/.kube/config"
#     context    = "staging"
#     managed    = "keep"
#     depends_on = [module.network, module.cluster, helm_release.controllers]
#   }
#
# Destroying or replacing this module alone empties the cluster too.

terraform {
  required_version = ">= 1.4"

  required_providers {
    kubernetes = {
      source  = "registry.terraform.io/hashicorp/kubernetes"
      version = "~> 3.0"
    }
  }
}

variable "kubeconfig" {
  description = "The path of the kubeconfig file."
  type        = string
}

variable "context" {
  description = "The kubeconfig's context to use."
  type        = string
}

variable "managed" {
  description = "What becomes of the databases, buckets and snapshots that operators provisioned."
  type        = string

  validation {
    condition     = contains(["keep", "delete"], var.managed)
    error_message = "Choose keep or delete."
  }
}

# Its uid names the cluster, whatever the context points at by the time of the destroy.
data "kubernetes_namespace_v1" "system" {
  metadata {
    name = "kube-system"
  }
}

# If unwedge fails, something is still billed, and the destroy stops while the controllers still run.
resource "terraform_data" "empty" {
  # A destroy-time provisioner can refer only to its own resource.
  input = {
    kubeconfig = pathexpand(var.kubeconfig)
    context    = var.context
    managed    = var.managed
    uid        = data.kubernetes_namespace_v1.system.metadata[0].uid
  }

  provisioner "local-exec" {
    when    = destroy
    command = <<-EOT
      unwedge empty cluster --yes --expect-cluster "$EMPTY_UID" --managed "$EMPTY_MANAGED" --grace 5m --timeout 30m \
        --kubeconfig "$EMPTY_KUBECONFIG" --context "$EMPTY_CONTEXT"
    EOT

    environment = {
      EMPTY_KUBECONFIG = self.input.kubeconfig
      EMPTY_CONTEXT    = self.input.context
      EMPTY_MANAGED    = self.input.managed
      EMPTY_UID        = self.input.uid
    }
  }
}
