//! Which nodes a group may run on, and which it prefers. None of this depends on how full a node is.

mod condition;
mod version;

use std::fmt;

use wildmatch::WildMatchPattern;
use yurta_job::{Affinity, Constraint, Job, Network, Operator, Port, TaskGroup, Volume};
use yurta_model::{ALL_POOL, Node, NodeAddress};

use self::condition::Condition;
pub(crate) use self::condition::Target;

/// A group's rules together with those of its job and its tasks.
pub(crate) struct Rules<'a> {
    job: &'a Job,
    group: &'a TaskGroup,
    datacenters: Vec<WildMatchPattern<'*', '\0'>>,
    constraints: Vec<(&'a Constraint, Condition<'a>)>,
    affinities: Vec<(Condition<'a>, f64)>,
    pub distinct: Vec<Distinct<'a>>,
    /// The features that keep the group off every node, because Yurta cannot run them.
    pub unsupported: Vec<&'static str>,
}

/// All that [`Rules`] ask of a node. Groups with equal criteria are allowed the same nodes, for the same reasons.
#[derive(PartialEq)]
pub(crate) struct Criteria {
    pool: String,
    datacenters: Vec<String>,
    constraints: Vec<Constraint>,
    affinities: Vec<Affinity>,
    drivers: Vec<String>,
    /// The source of each, and whether it is read only.
    volumes: Vec<(String, bool)>,
    /// Those of the group, and those of its tasks.
    networks: [Vec<Network>; 2],
    unsupported: Vec<&'static str>,
}

/// A limit on how many allocations may share a value of an attribute.
#[derive(Clone, Copy)]
pub(crate) struct Distinct<'a> {
    pub attribute: Target<'a>,
    pub limit: u32,
    pub scope: Scope,
    /// It was written as `distinct_hosts`.
    pub hosts: bool,
}

/// What a [`Distinct`] counts: the group, unless the whole job is limited; the attribute; and its value.
pub(crate) type Shared<'a> = (Option<&'a str>, &'a str, String);

impl<'a> Distinct<'a> {
    /// What an allocation of `group` counts as on `node`, or `None` if the node lacks the attribute.
    pub(crate) fn shared(&self, group: &'a str, node: &Node) -> Option<Shared<'a>> {
        let value = self.attribute.on(node)?.into_owned();
        Some(((self.scope == Scope::Group).then_some(group), self.attribute.text(), value))
    }
}

/// Whose allocations are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Job,
    Group,
}

/// Why a node cannot run a group. It displays in Nomad's words.
pub(crate) enum Objection<'a> {
    Constraint(&'a Constraint),
    Driver,
    HostVolume,
    NetworkMode,
    HostNetwork(&'a Port),
    Property(Target<'a>),
}

impl fmt::Display for Objection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constraint(constraint) => constraint.fmt(f),
            Self::Driver => f.write_str("missing drivers"),
            Self::HostVolume => f.write_str("missing compatible host volumes"),
            Self::NetworkMode => f.write_str("missing network"),
            Self::HostNetwork(port) => {
                write!(f, "missing host network {:?} for port {:?}", port.host_network, port.label)
            }
            Self::Property(attribute) => write!(f, "missing property {:?}", attribute.text()),
        }
    }
}

impl<'a> Rules<'a> {
    pub(crate) fn new(job: &'a Job, group: &'a TaskGroup) -> Self {
        let of_tasks = group.tasks.iter().flat_map(|task| &task.constraints);
        let of_group = group.constraints.iter().chain(of_tasks).map(|constraint| (constraint, Scope::Group));
        let (mut constraints, mut distinct) = (Vec::new(), Vec::new());
        for (constraint, scope) in job.constraints.iter().map(|it| (it, Scope::Job)).chain(of_group) {
            let (left, right) = (constraint.l_target.as_str(), constraint.r_target.as_str());
            match constraint.operator() {
                Some(Operator::DistinctHosts) if right.eq_ignore_ascii_case("false") => {}
                Some(Operator::DistinctHosts) => {
                    distinct.push(Distinct {
                        attribute: Target("${node.unique.id}"),
                        limit: 1,
                        scope,
                        hosts: true,
                    });
                }
                Some(Operator::DistinctProperty) => {
                    let limit = right.parse().unwrap_or(1);
                    distinct.push(Distinct { attribute: Target(left), limit, scope, hosts: false });
                }
                operator => constraints.push((constraint, Condition::new(left, operator, right))),
            }
        }
        let affinities = (job.affinities.iter().chain(&group.affinities))
            .chain(group.tasks.iter().flat_map(|task| &task.affinities))
            .map(|it| (Condition::new(&it.l_target, it.operator(), &it.r_target), f64::from(it.weight)))
            .collect();
        let blockers = yurta_job::unsupported(job).into_iter().filter(|feature| feature.blocks(&group.name));
        let unsupported = blockers.map(|blocker| blocker.feature).collect();
        let datacenters = job.datacenters.iter().map(|pattern| WildMatchPattern::new(pattern)).collect();
        Self { job, group, datacenters, constraints, affinities, distinct, unsupported }
    }

    /// What [`reaches`](Self::reaches), [`objection`](Self::objection) and [`affinity`](Self::affinity) go by.
    pub(crate) fn criteria(&self, index: u32) -> Criteria {
        let (job, group, tasks) = (self.job, self.group, || self.group.tasks.iter());
        let constraints = job.constraints.iter().chain(&group.constraints);
        let affinities = job.affinities.iter().chain(&group.affinities);
        Criteria {
            pool: job.node_pool.clone(),
            datacenters: job.datacenters.clone(),
            constraints: constraints.chain(tasks().flat_map(|task| &task.constraints)).cloned().collect(),
            affinities: affinities.chain(tasks().flat_map(|task| &task.affinities)).cloned().collect(),
            drivers: tasks().map(|task| task.driver.clone()).collect(),
            volumes: group.volumes.values().map(|it| (it.source_for(index), it.read_only)).collect(),
            networks: [
                group.networks.clone(),
                tasks().flat_map(|it| it.resources.networks.clone()).collect(),
            ],
            unsupported: self.unsupported.clone(),
        }
    }

    pub(crate) fn pool(&self) -> &'a str {
        &self.job.node_pool
    }

    /// Whether the node is in the job's pool and one of its datacenters.
    pub(crate) fn reaches(&self, node: &Node) -> bool {
        (self.job.node_pool == ALL_POOL || self.job.node_pool == node.node_pool)
            && self.datacenters.iter().any(|pattern| pattern.matches(&node.datacenter))
    }

    /// Whether an allocation may go on running on `node`. A driver that is unwell for a moment evicts nothing.
    pub(crate) fn lets_stay(&self, node: &Node) -> bool {
        self.unsupported.is_empty() && self.reaches(node) && self.unmet_constraint(node).is_none()
    }

    /// The first reason why `node` cannot take a new allocation with this index, however much room it has.
    pub(crate) fn objection(&self, node: &Node, index: u32) -> Option<Objection<'a>> {
        let usable = |name| node.drivers.get(name).is_some_and(|driver| driver.detected && driver.healthy);
        let offered = |network: &Network| {
            network.is_host() || node.node_resources.node_networks.iter().any(|it| it.mode == network.mode)
        };
        let mountable = |volume: &Volume| {
            node.host_volumes
                .get(&volume.source_for(index))
                .is_some_and(|it| volume.read_only || !it.read_only)
        };
        let homeless = |port: &&Port| addresses(node, &port.host_network).next().is_none();
        let unset = |distinct: &&Distinct<'a>| !distinct.hosts && distinct.attribute.on(node).is_none();
        (self.unmet_constraint(node).map(Objection::Constraint))
            .or_else(|| {
                (!self.group.tasks.iter().all(|task| usable(&task.driver))).then_some(Objection::Driver)
            })
            .or_else(|| (!self.group.volumes.values().all(mountable)).then_some(Objection::HostVolume))
            .or_else(|| (!self.group.networks.iter().all(offered)).then_some(Objection::NetworkMode))
            .or_else(|| {
                networks(self.group).flat_map(Network::ports).find(homeless).map(Objection::HostNetwork)
            })
            .or_else(|| {
                self.distinct.iter().find(unset).map(|distinct| Objection::Property(distinct.attribute))
            })
    }

    /// From -1 to 1: the weight of the affinities that `node` matches, as a share of all.
    pub(crate) fn affinity(&self, node: &Node) -> f64 {
        let total: f64 = self.affinities.iter().map(|(_, weight)| weight.abs()).sum();
        let matched = self.affinities.iter().filter(|(condition, _)| condition.holds_on(node));
        matched.fold(0.0, |sum, (_, weight)| sum + weight) / total.max(1.0)
    }

    pub(crate) fn has_affinities(&self) -> bool {
        !self.affinities.is_empty()
    }

    fn unmet_constraint(&self, node: &Node) -> Option<&'a Constraint> {
        self.constraints
            .iter()
            .find(|(_, condition)| !condition.holds_on(node))
            .map(|(constraint, _)| *constraint)
    }
}

/// The group's `network` blocks, and then those inside its tasks' `resources`.
pub(crate) fn networks(group: &TaskGroup) -> impl Iterator<Item = &Network> {
    group.networks.iter().chain(group.tasks.iter().flat_map(|task| &task.resources.networks))
}

/// A node's addresses on a host network, each with its device. The name may be a property of the node.
pub(crate) fn addresses<'n>(
    node: &'n Node,
    host_network: &str,
) -> impl Iterator<Item = (&'n str, &'n NodeAddress)> {
    let name = Target(if host_network.is_empty() { "default" } else { host_network }).on(node);
    let networks = node.node_resources.node_networks.iter();
    let all = networks.flat_map(|network| network.addresses.iter().map(|it| (network.device.as_str(), it)));
    all.filter(move |(_, address)| name.as_deref() == Some(&address.alias))
}
