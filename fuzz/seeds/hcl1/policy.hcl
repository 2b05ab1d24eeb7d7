/* For the shop's developers. */
namespace "def*" {
  policy       = "read"
  capabilities = ["submit-job"]
  variables {
    path "nomad/jobs/*" { capabilities = ["read"] }
  }
}

node { policy = "read" }
host_volume "*" { policy = "write" }
