//! Everything that the provider offers, by name.

use std::collections::BTreeMap;

use crate::job;
use crate::lookup::{cluster, jwks, objects, workloads};
use crate::managed::{Managed, acl, auth, scope};
use crate::resource::{DataSource, Resource};

pub(crate) struct Catalog {
    pub(crate) resources: BTreeMap<&'static str, Box<dyn Resource>>,
    pub(crate) data_sources: BTreeMap<&'static str, Box<dyn DataSource>>,
    /// Data sources whose results Terraform never stores.
    pub(crate) ephemeral_resources: BTreeMap<&'static str, Box<dyn DataSource>>,
}

macro_rules! by_name {
    ($($name:literal => $kind:expr,)*) => {
        BTreeMap::from([$(($name, Box::new($kind) as _)),*])
    };
}

impl Catalog {
    pub(crate) fn new() -> Self {
        Self {
            resources: by_name! {
                "nomad_acl_auth_method" => Managed(auth::AuthMethod),
                "nomad_acl_binding_rule" => Managed(auth::BindingRule),
                "nomad_acl_policy" => Managed(acl::Policy),
                "nomad_acl_role" => Managed(acl::Role),
                "nomad_acl_token" => Managed(acl::Token),
                "nomad_namespace" => Managed(scope::Namespace),
                "nomad_node_pool" => Managed(scope::NodePool),
                "nomad_scheduler_config" => Managed(scope::SchedulerConfig),
                "nomad_variable" => Managed(scope::Variable),
                "nomad_job" => job::Job,
            },
            data_sources: by_name! {
                "nomad_acl_policies" => objects::acl_policies(),
                "nomad_acl_policy" => objects::acl_policy(),
                "nomad_acl_role" => objects::acl_role(),
                "nomad_acl_roles" => objects::acl_roles(),
                "nomad_acl_token" => objects::acl_token(),
                "nomad_acl_tokens" => objects::acl_tokens(),
                "nomad_allocations" => workloads::allocations(),
                "nomad_datacenters" => cluster::datacenters(),
                "nomad_deployments" => workloads::deployments(),
                "nomad_jwks" => jwks::Jwks,
                "nomad_namespace" => objects::namespace(),
                "nomad_namespaces" => objects::namespaces(),
                "nomad_node" => cluster::node(),
                "nomad_node_pool" => objects::node_pool(),
                "nomad_node_pools" => objects::node_pools(),
                "nomad_nodes" => cluster::nodes(),
                "nomad_regions" => cluster::regions(),
                "nomad_scaling_policies" => workloads::scaling_policies(),
                "nomad_scaling_policy" => workloads::scaling_policy(),
                "nomad_scheduler_config" => objects::scheduler_config(),
                "nomad_service" => workloads::service(),
                "nomad_services" => workloads::services(),
                "nomad_variable" => objects::variable(),
                "nomad_job" => job::JobSource,
                "nomad_job_parser" => job::JobParser,
            },
            ephemeral_resources: by_name! {
                "nomad_acl_token" => objects::acl_token(),
                "nomad_variable" => objects::variable(),
            },
        }
    }
}
