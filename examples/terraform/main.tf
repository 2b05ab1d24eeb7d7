# A team's namespace, a setting, a job, and a token that may deploy there.
# It needs an agent with ACLs and raw_exec, and NOMAD_ADDR and NOMAD_TOKEN. See docs/terraform.md.

terraform {
  required_providers {
    nomad = { source = "yurta/yurta" }
  }
}

variable "greeting" {
  default = "Hello"
}

resource "nomad_namespace" "shop" {
  name        = "shop"
  description = "The web shop"
}

resource "nomad_variable" "greeter" {
  namespace = nomad_namespace.shop.name
  path      = "nomad/jobs/greeter"
  items     = { greeting = var.greeting }
}

resource "nomad_job" "greeter" {
  jobspec          = file("${path.module}/greeter.nomad.hcl")
  detach           = false
  purge_on_destroy = true

  hcl2 {
    vars = { namespace = nomad_variable.greeter.namespace }
  }
}

resource "nomad_acl_policy" "deploy" {
  name      = "shop-deploy"
  rules_hcl = <<-RULES
    namespace "${nomad_namespace.shop.name}" {
      policy = "write"
    }
  RULES
}

resource "nomad_acl_token" "deploy" {
  name     = "shop-deploy"
  type     = "client"
  policies = [nomad_acl_policy.deploy.name]
}

output "deploy_token" {
  value     = nomad_acl_token.deploy.secret_id
  sensitive = true
}
