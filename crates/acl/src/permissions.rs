//! What a caller may do.

use crate::capability::Grant;
use crate::{Area, Level, Namespace, NodePool, Operator, Policy, Variable, Volume};

/// All that a token or a workload may do. The default allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Permissions {
    management: bool,
    rules: Policy,
    /// For a workload, its namespace and the paths of its own variables.
    own: Option<(String, Vec<String>)>,
}

impl Permissions {
    /// Allows everything.
    pub fn management() -> Self {
        Self { management: true, ..Self::default() }
    }

    /// What these policies allow together.
    pub fn of<'a>(policies: impl IntoIterator<Item = &'a Policy>) -> Self {
        let mut rules = Policy::default();
        policies.into_iter().for_each(|policy| rules.merge(policy));
        Self { rules, ..Self::default() }
    }

    /// Adds what every workload may do: read its own variables, unless a rule denies them, and the services
    /// of its namespace. `job` is the parent's ID for a job that was launched by another.
    pub fn for_workload(self, namespace: &str, job: &str, group: &str, task: Option<&str>) -> Self {
        let steps = ["nomad/jobs", job, group].into_iter().chain(task).collect::<Vec<_>>();
        let paths = (1..=steps.len()).map(|length| steps[..length].join("/")).collect();
        Self { own: Some((namespace.to_owned(), paths)), ..self }
    }

    /// Whether it may do what no policy can grant, such as making tokens.
    pub fn is_management(&self) -> bool {
        self.management
    }

    /// Whether it has a capability in a namespace.
    pub fn in_namespace(&self, namespace: &str, capability: Namespace) -> bool {
        self.management || self.rules.namespaces.rule(namespace).allows(capability)
    }

    /// Whether it has a capability anywhere, and so may ask for a list across namespaces.
    pub fn in_some_namespace(&self, capability: Namespace) -> bool {
        self.management || self.rules.namespaces.grants().any(|grant| grant.allows(capability))
    }

    /// Whether it may know that a namespace exists.
    pub fn sees_namespace(&self, namespace: &str) -> bool {
        self.management || self.rules.namespaces.rule(namespace).allows_anything()
    }

    /// Whether it may know of any namespace at all.
    pub fn sees_some_namespace(&self) -> bool {
        self.management || self.rules.namespaces.grants().any(Grant::allows_anything)
    }

    /// Whether it may read the services of a namespace.
    pub fn reads_services(&self, namespace: &str) -> bool {
        self.in_namespace(namespace, Namespace::ReadJob)
            || self.own.as_ref().is_some_and(|(own, _)| own == namespace)
    }

    /// Whether it has a capability on a variable.
    pub fn on_variable(&self, namespace: &str, path: &str, capability: Variable) -> bool {
        let is_own = || {
            self.own
                .as_ref()
                .is_some_and(|(own, paths)| own == namespace && paths.iter().any(|own| own == path))
        };
        let rule = self.rules.variable_rule(namespace, path);
        self.management
            || rule.is_some_and(|rule| rule.allows(capability))
            || (matches!(capability, Variable::Read | Variable::List)
                && !rule.is_some_and(Grant::is_denial)
                && is_own())
    }

    /// Whether it has a capability on any variable at all.
    pub fn on_some_variable(&self, capability: Variable) -> bool {
        let mut grants = self.rules.variables.values().flat_map(|paths| paths.grants());
        let has_own = self.own.is_some() && matches!(capability, Variable::Read | Variable::List);
        self.management || has_own || grants.any(|grant| grant.allows(capability))
    }

    /// Whether it has a capability on any node pool at all.
    pub fn on_some_node_pool(&self, capability: NodePool) -> bool {
        self.management || self.rules.node_pools.grants().any(|grant| grant.allows(capability))
    }

    /// Whether it has a capability on a node pool.
    pub fn on_node_pool(&self, pool: &str, capability: NodePool) -> bool {
        self.management || self.rules.node_pools.rule(pool).allows(capability)
    }

    /// Whether its jobs may mount a host volume in this way.
    pub fn on_volume(&self, volume: &str, capability: Volume) -> bool {
        self.management || self.rules.volumes.rule(volume).allows(capability)
    }

    /// Whether an area is open to it this far.
    pub fn in_area(&self, area: Area, level: Level) -> bool {
        self.management || self.rules.areas.get(&area).is_some_and(|grant| grant.allows(level))
    }

    /// Whether it has one of an operator's capabilities.
    pub fn as_operator(&self, capability: Operator) -> bool {
        self.management || self.rules.operator.allows(capability)
    }
}
