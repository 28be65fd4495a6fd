# A namespace, and one more for each preview.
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

variable "namespace" {
  description = "The namespace to create, and to tear down on destroy."
  type        = string
}

variable "previews" {
  description = "More of them."
  type        = set(string)
  default     = []
}

variable "managed" {
  description = "keep or delete, for what GitOps objects in them deployed. A destroy uses the last apply's choice."
  type        = string
  default     = "keep"
}

variable "provisioned" {
  description = "keep or delete, for their databases, buckets and snapshots. A destroy uses the last apply's choice."
  type        = string
  default     = "keep"
}

provider "kubernetes" {
  config_path    = var.kubeconfig
  config_context = var.context
}

# This stands for the releases of your operators. They must outlast the teardowns, which need their cleanups.
resource "terraform_data" "operators" {}

module "namespace" {
  source = "./module"

  namespace   = var.namespace
  context     = var.context
  managed     = var.managed
  provisioned = var.provisioned
  depends_on  = [terraform_data.operators]
}

module "preview" {
  source   = "./module"
  for_each = var.previews

  namespace   = each.key
  context     = var.context
  managed     = var.managed
  provisioned = var.provisioned
  flags       = ["--timeout", "15m", "--reason", "the preview's end"]
  depends_on  = [terraform_data.operators]
}

# Without these, an apply on the state of 0.2.0's example would destroy what it has, and make it anew.
moved {
  from = kubernetes_namespace_v1.this
  to   = module.namespace.kubernetes_namespace_v1.this
}

moved {
  from = terraform_data.teardown
  to   = module.namespace.terraform_data.teardown
}
