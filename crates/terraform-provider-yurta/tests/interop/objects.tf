variable "note" {
  default = "first"
}

variable "revision" {
  default = 1
}

resource "nomad_namespace" "it" {
  name        = "team"
  description = var.note
  meta        = { note = var.note }
  capabilities {
    disabled_task_drivers = ["docker"]
  }
}

resource "nomad_node_pool" "it" {
  name        = "team"
  description = var.note
}

resource "nomad_variable" "it" {
  namespace = nomad_namespace.it.name
  path      = "team/plain"
  items     = { note = var.note }
}

resource "nomad_variable" "hidden" {
  path             = "team/hidden"
  items_wo         = jsonencode({ password = "hunter${var.revision}" })
  items_wo_version = var.revision
}

resource "nomad_scheduler_config" "it" {
  scheduler_algorithm = var.note == "first" ? "spread" : "binpack"
  preemption_config   = { batch_scheduler_enabled = true }
}

resource "nomad_acl_policy" "it" {
  name        = "team"
  description = var.note
  rules_hcl   = "node { policy = \"read\" }"
  job_acl {
    job_id = "web"
  }
}

resource "nomad_acl_role" "it" {
  name = "team-${var.note}"
  policy {
    name = nomad_acl_policy.it.name
  }
}

resource "nomad_acl_token" "it" {
  name           = var.note
  type           = "client"
  policies       = ["team", "another"]
  expiration_ttl = "60m"
  role {
    id = nomad_acl_role.it.id
  }
}

resource "nomad_acl_auth_method" "it" {
  name           = "team"
  type           = "JWT"
  token_locality = "local"
  max_token_ttl  = "10m"
  default        = var.note == "first"
  config {
    jwks_url          = "http://127.0.0.1:1/keys"
    bound_audiences   = [var.note]
    expiration_leeway = "90s"
    claim_mappings    = { sub = "user" }
  }
}

resource "nomad_acl_auth_method" "sso" {
  name           = "sso"
  type           = "OIDC"
  token_locality = "global"
  max_token_ttl  = "1h"
  config {
    oidc_discovery_url            = "http://127.0.0.1:1"
    oidc_client_id                = var.note
    oidc_client_secret_wo         = "hunter${var.revision}"
    oidc_client_secret_wo_version = var.revision
    allowed_redirect_uris         = ["http://localhost:4649/oidc/callback"]
  }
}

resource "nomad_acl_binding_rule" "it" {
  auth_method = nomad_acl_auth_method.it.name
  description = var.note == "first" ? "Only Ann" : null
  selector    = var.note == "first" ? "value.user == ann" : null
  bind_type   = "role"
  bind_name   = nomad_acl_role.it.name
}
