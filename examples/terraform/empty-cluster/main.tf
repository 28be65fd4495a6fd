# A cluster that is emptied before its network goes.
# Set KUBE_CONFIG_PATH, and both the providers and unwedge find the cluster.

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
  description = "The providers' kubeconfig, instead of KUBE_CONFIG_PATH. unwedge goes by that variable, or by KUBECONFIG."
  type        = string
  default     = null
}

variable "context" {
  description = "The kubeconfig's context, instead of KUBE_CTX."
  type        = string
  default     = null
}

variable "managed" {
  description = "keep or delete, for the databases, buckets and snapshots that operators provisioned. A destroy uses the last apply's choice."
  type        = string
}

provider "kubernetes" {
  config_path    = var.kubeconfig
  config_context = var.context
}

# This stands for the network, the cluster and every controller in it.
resource "terraform_data" "infrastructure" {}

module "empty" {
  source = "./module"

  context    = var.context
  managed    = var.managed
  flags      = ["--reason", "terraform destroy"]
  depends_on = [terraform_data.infrastructure]
}

# Without these, an apply on the state of 0.2.0's example would destroy what it has, and make it anew.
moved {
  from = terraform_data.empty
  to   = module.empty.terraform_data.empty
}
