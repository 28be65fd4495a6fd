# Some operators, each of which finishes its cleanups before it is uninstalled.
# Set KUBE_CONFIG_PATH, and both the providers and unwedge find the cluster.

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

variable "chart" {
  description = "The operator's chart."
  type        = string
}

variable "name" {
  description = "The name of the release, and of its namespace."
  type        = string
}

variable "addons" {
  description = "The charts of more operators, which need the first, by name."
  type        = map(string)
  default     = {}
}

variable "provisioned" {
  description = "keep or delete, for the databases, buckets, snapshots and disks behind their objects. A destroy uses the last apply's choice."
  type        = string
}

variable "timeout" {
  description = "How many seconds Helm waits."
  type        = number
  default     = 300
}

provider "helm" {
  kubernetes = {
    config_path    = var.kubeconfig
    config_context = var.context
  }
}

provider "kubernetes" {
  config_path    = var.kubeconfig
  config_context = var.context
}

module "operator" {
  source = "./module"

  name        = var.name
  chart       = var.chart
  context     = var.context
  provisioned = var.provisioned
  timeout     = var.timeout
}

module "addon" {
  source   = "./module"
  for_each = var.addons

  name        = each.key
  chart       = each.value
  context     = var.context
  provisioned = var.provisioned
  timeout     = var.timeout
  depends_on  = [module.operator]
}

# Without these, an apply on the state of 0.2.0's example would destroy what it has, and make it anew.
moved {
  from = helm_release.operator
  to   = module.operator.helm_release.operator
}

moved {
  from = terraform_data.empty
  to   = module.operator.terraform_data.empty
}
