data "nomad_acl_policies" "it" {}
data "nomad_acl_policy" "it" { name = "team" }
data "nomad_acl_role" "it" { id = nomad_acl_role.it.id }
data "nomad_acl_roles" "it" {}
data "nomad_acl_token" "it" { accessor_id = nomad_acl_token.it.id }
data "nomad_acl_tokens" "it" { prefix = substr(nomad_acl_token.it.id, 0, 8) }
data "nomad_allocations" "it" {}
data "nomad_datacenters" "it" {}
data "nomad_deployments" "it" {}
data "nomad_jwks" "it" {}
data "nomad_namespace" "it" { name = "team" }
data "nomad_namespaces" "it" {}
data "nomad_node" "it" { node_id = data.nomad_nodes.it.nodes[0].id }
data "nomad_node_pool" "it" { name = "team" }
data "nomad_node_pools" "it" { prefix = "te" }
data "nomad_nodes" "it" { resources = true }
data "nomad_regions" "it" {}
data "nomad_scaling_policies" "it" {}
data "nomad_scheduler_config" "it" {}
data "nomad_service" "it" { service_name = "web" }
data "nomad_services" "it" {}

data "nomad_variable" "it" {
  namespace = "team"
  path      = "team/plain"
}

ephemeral "nomad_acl_token" "it" { accessor_id = nomad_acl_token.it.id }
ephemeral "nomad_variable" "it" { path = "team/hidden" }

resource "nomad_variable" "copy" {
  path             = "team/copy"
  items_wo         = jsonencode(merge(ephemeral.nomad_variable.it.items, { type = ephemeral.nomad_acl_token.it.type }))
  items_wo_version = 1
}

locals {
  holds = {
    policies    = data.nomad_acl_policies.it.policies[0].name == "team"
    policy      = data.nomad_acl_policy.it.rules == nomad_acl_policy.it.rules_hcl
    role        = one(data.nomad_acl_role.it.policies).name == "team"
    roles       = data.nomad_acl_roles.it.roles[0].id == nomad_acl_role.it.id
    token       = nonsensitive(data.nomad_acl_token.it.secret_id == nomad_acl_token.it.secret_id)
    tokens      = one(data.nomad_acl_tokens.it.acl_tokens[0].roles).id == nomad_acl_role.it.id
    datacenters = one(data.nomad_datacenters.it.datacenters) == "dc1"
    jwks        = startswith(data.nomad_jwks.it.pem_keys[0], "-----BEGIN PUBLIC KEY-----")
    namespace   = one(data.nomad_namespace.it.capabilities[0].disabled_task_drivers) == "docker"
    namespaces  = contains(data.nomad_namespaces.it.namespaces, "team")
    node        = contains(data.nomad_node.it.drivers[*].name, "raw_exec")
    nodes       = data.nomad_nodes.it.nodes[0].node_resources[0].memory[0].memory_mb > 0
    pool        = data.nomad_node_pool.it.description == "first"
    pools       = one(data.nomad_node_pools.it.node_pools).name == "team"
    regions     = one(data.nomad_regions.it.regions) == "global"
    scheduler   = data.nomad_scheduler_config.it.preemption_config.batch_scheduler_enabled
    variable    = nonsensitive(data.nomad_variable.it.items.note == "first")
  }
}

output "wrong" {
  value = [for name, holds in local.holds : name if !holds]
}
