# A namespace that `destroy` hands to `unwedge teardown` first. unwedge must be on the PATH.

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

variable "namespace" {
  description = "The namespace to create, and to tear down on destroy."
  type        = string
}

variable "managed" {
  description = "What becomes of the things that GitOps objects in the namespace deployed."
  type        = string
  default     = "keep"

  validation {
    condition     = contains(["keep", "delete"], var.managed)
    error_message = "Choose keep or delete."
  }
}

variable "provisioned" {
  description = "What becomes of the databases, buckets and snapshots that objects in the namespace stand for."
  type        = string
  default     = "keep"

  validation {
    condition     = contains(["keep", "delete"], var.provisioned)
    error_message = "Choose keep or delete."
  }
}

provider "kubernetes" {
  config_path    = pathexpand(var.kubeconfig)
  config_context = var.context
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
    kubeconfig  = pathexpand(var.kubeconfig)
    context     = var.context
    managed     = var.managed
    provisioned = var.provisioned
    namespace   = kubernetes_namespace_v1.this.metadata[0].name
    uid         = kubernetes_namespace_v1.this.metadata[0].uid
  }

  # Also runs the teardown when the namespace is replaced. That is the old namespace's teardown: if somebody has made it
  # again, as from a backup, --expect-uid leaves the new one alone.
  triggers_replace = kubernetes_namespace_v1.this.metadata[0].uid

  provisioner "local-exec" {
    when    = destroy
    command = <<-EOT
      unwedge teardown "$TEARDOWN_NAMESPACE" --yes --expect-uid "$TEARDOWN_UID" \
        --managed "$TEARDOWN_MANAGED" --provisioned "$TEARDOWN_PROVISIONED" \
        --kubeconfig "$TEARDOWN_KUBECONFIG" --context "$TEARDOWN_CONTEXT"
    EOT

    environment = {
      TEARDOWN_KUBECONFIG  = self.input.kubeconfig
      TEARDOWN_CONTEXT     = self.input.context
      TEARDOWN_MANAGED     = self.input.managed
      TEARDOWN_PROVISIONED = self.input.provisioned
      TEARDOWN_NAMESPACE   = self.input.namespace
      TEARDOWN_UID         = self.input.uid
    }
  }
}
