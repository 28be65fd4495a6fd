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
    kubeconfig = pathexpand(var.kubeconfig)
    context    = var.context
    namespace  = kubernetes_namespace_v1.this.metadata[0].name
  }

  # Also runs the teardown when the namespace is replaced.
  triggers_replace = kubernetes_namespace_v1.this.metadata[0].uid

  provisioner "local-exec" {
    when    = destroy
    command = <<-EOT
      unwedge teardown "$TEARDOWN_NAMESPACE" --yes --managed keep \
        --kubeconfig "$TEARDOWN_KUBECONFIG" --context "$TEARDOWN_CONTEXT"
    EOT

    environment = {
      TEARDOWN_KUBECONFIG = self.input.kubeconfig
      TEARDOWN_CONTEXT    = self.input.context
      TEARDOWN_NAMESPACE  = self.input.namespace
    }
  }
}
