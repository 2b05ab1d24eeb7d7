//! What reconciling asks for, before any node is chosen.

use std::collections::BTreeMap;

use yurta_job::TaskGroup;
use yurta_model::{
    AllocId, Allocation, ClientStatus, Deployment, DeploymentId, DesiredUpdates, JobVersion, NodeId,
    RescheduleTracker, Timestamp,
};
use yurta_state::{DeploymentUpdate, Stop};

use super::Upgrade;

/// The next step for one job.
#[derive(Default)]
pub(crate) struct Intent<'a> {
    /// Allocations that end whether or not anything is placed.
    pub stops: Vec<(&'a Allocation, Ending)>,
    /// Allocations that move to the current version where they run, each with the deployment that it joins.
    pub in_place: Vec<(AllocId, Option<DeploymentId>)>,
    /// The outdated allocations that this step updates or replaces.
    pub upgraded: Vec<Upgrade<'a>>,
    /// Those that the rollout will come to in later steps.
    pub later: Vec<Upgrade<'a>>,
    pub requests: Vec<Request<'a>>,
    /// There is more to place than one plan takes.
    pub is_partial: bool,
    /// The groups of a system or sysbatch job that no node suits. Nothing waits for them, but the user is told why.
    pub homeless: Vec<(&'a JobVersion, &'a TaskGroup)>,
    /// Failed and unknown allocations, each with the time at which its replacement is due.
    pub postponed: Vec<(&'a Allocation, Timestamp)>,
    /// Allocations whose node has returned, and that take their place back.
    pub reinstated: Vec<AllocId>,
    /// The deployment of the current version, whether new, under way or ended.
    pub deployment: Option<DeploymentId>,
    pub new_deployment: Option<Deployment>,
    pub deployment_updates: Vec<DeploymentUpdate>,
    pub updates: BTreeMap<String, DesiredUpdates>,
}

/// An allocation that needs a node.
pub(crate) struct Request<'a> {
    pub version: &'a JobVersion,
    pub group: &'a TaskGroup,
    /// The number in its name.
    pub index: u32,
    /// The only node that will do, in a system or sysbatch job.
    pub node: Option<NodeId>,
    pub previous: Option<&'a Allocation>,
    /// Set if `previous` is to be stopped, which happens only if this one finds a node.
    pub ends_previous: Option<Ending>,
    pub tracker: Option<RescheduleTracker>,
    pub deployment: Option<DeploymentId>,
    pub canary: bool,
}

/// Why an allocation is told to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    NotNeeded,
    Updated,
    Migrated,
    Lost,
    Rescheduled,
    /// A service's tasks all finished without being asked to.
    Exited,
    /// A node has returned, and either its allocation or the stand-in is one too many.
    Reconnected,
}

impl Ending {
    /// The instruction for `alloc`, in Nomad's words. One that was stopping already keeps its first reason.
    pub(crate) fn stop(self, alloc: &Allocation) -> Stop {
        let description = match self {
            _ if alloc.is_stopping() => &alloc.desired_description,
            Self::NotNeeded => "alloc not needed due to job update",
            Self::Updated => "alloc is being updated due to job update",
            Self::Migrated => "alloc is being migrated",
            Self::Lost => "alloc is lost since its node is down",
            Self::Rescheduled => "alloc was rescheduled because it failed",
            Self::Exited => "alloc is being replaced because its tasks ended",
            Self::Reconnected => "alloc not needed due to disconnected client reconnect",
        };
        let client_status = (self == Self::Lost).then_some(ClientStatus::Lost);
        Stop { alloc: alloc.id, description: description.to_owned(), client_status }
    }
}
