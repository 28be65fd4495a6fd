# An operator's Helm release that `destroy` hands to `unwedge empty` first. unwedge must be on the PATH.

terraform {
  required_version = ">= 1.4"

  required_providers {
    helm = {
      source  = "registry.terraform.io/hashicorp/helm"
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

variable "chart" {
  description = "The operator's chart."
  type        = string
}

variable "name" {
  description = "The name of the release, and of its namespace."
  type        = string
}

variable "provisioned" {
  description = "What becomes of the databases, buckets, snapshots and disks behind the operator's objects."
  type        = string

  validation {
    condition     = contains(["keep", "delete"], var.provisioned)
    error_message = "Choose keep or delete."
  }
}

variable "timeout" {
  description = "How many seconds Helm waits."
  type        = number
  default     = 300
}

provider "helm" {
  kubernetes = {
    config_path    = pathexpand(var.kubeconfig)
    config_context = var.context
  }
}

resource "helm_release" "operator" {
  chart            = var.chart
  name             = var.name
  namespace        = var.name
  create_namespace = true
  timeout          = var.timeout
}

# This depends on the release, so it is destroyed first. If unwedge fails, the destroy stops.
# Replacing it also runs the provisioner, and that deletes all of the operator's objects.
resource "terraform_data" "empty" {
  # A destroy-time provisioner can refer only to its own resource.
  input = {
    kubeconfig  = pathexpand(var.kubeconfig)
    context     = var.context
    provisioned = var.provisioned
    release     = helm_release.operator.name
    namespace   = helm_release.operator.namespace
  }

  provisioner "local-exec" {
    when    = destroy
    command = <<-EOT
      unwedge empty "release/$EMPTY_RELEASE" -n "$EMPTY_NAMESPACE" --yes --managed keep --provisioned "$EMPTY_PROVISIONED" \
        --kubeconfig "$EMPTY_KUBECONFIG" --context "$EMPTY_CONTEXT"
    EOT

    environment = {
      EMPTY_KUBECONFIG  = self.input.kubeconfig
      EMPTY_CONTEXT     = self.input.context
      EMPTY_PROVISIONED = self.input.provisioned
      EMPTY_RELEASE     = self.input.release
      EMPTY_NAMESPACE   = self.input.namespace
    }
  }
}
