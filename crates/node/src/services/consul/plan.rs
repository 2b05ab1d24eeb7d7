//! All that an allocation should have in Consul, in one situation.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;
use yurta_consul::{Claim, Registrar, Scope, Wanted};
use yurta_job::{Check, Service};
use yurta_model::{ConsulPlace, Timestamp};

use super::{is_consuls, registration};
use crate::alloc::{Alloc, Spec};
use crate::connect::{self, Site};
use crate::credentials::{self, Offer};
use crate::services::offer::{self, Gravity, Problem};
use crate::services::resolve::{Instance, Owner};
use crate::services::situation::{Situation, Standing};

/// A service that belongs in Consul now.
pub(super) struct Entry {
    /// Its task, or nothing for the group.
    pub(super) owner: String,
    /// The start of the run that its checks probe.
    pub(super) since: Timestamp,
    pub(super) registrar: Arc<Registrar>,
    pub(super) wanted: Wanted,
    /// The blocks of its checks, in their order.
    pub(super) blocks: Vec<Check>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) entries: Vec<Entry>,
    /// The beginnings of the IDs of services that wait for a token, or for their task to be taken back.
    pub(super) undecided: Vec<String>,
    pub(super) problems: BTreeSet<(String, Problem)>,
    /// A change of any of these calls for another plan.
    pub(super) tokens: Vec<watch::Receiver<Offer>>,
}

impl Plan {
    pub(super) fn of(alloc: &Arc<Alloc>, spec: &Spec, situation: &Situation) -> Self {
        let mut plan = Self::default();
        for (name, standing) in &situation.owners {
            match *standing {
                Standing::Excused | Standing::Absent | Standing::Withdrawn => {}
                Standing::Unknown => plan.undecided.push(format!("_nomad-task-{}-{name}-", alloc.id)),
                Standing::Offered(since) => {
                    let mut refused = Vec::new();
                    let problems =
                        offer::each(alloc, spec, situation, name, is_consuls, |owner, service, it| {
                            if let Err(cause) = plan.add(alloc, spec, owner, since, service, &it) {
                                let text = format!("service {:?} cannot be registered: {cause}", it.name);
                                refused.push(Problem { text, gravity: Gravity::OmitsService });
                            }
                        });
                    plan.problems.extend(problems.into_iter().chain(refused).map(|it| (name.clone(), it)));
                }
            }
        }
        plan
    }

    fn add(
        &mut self,
        alloc: &Alloc,
        spec: &Spec,
        owner: &Owner<'_>,
        since: Timestamp,
        service: &Service,
        instance: &Instance,
    ) -> Result<(), String> {
        let task = spec.group().tasks.iter().find(|task| task.name == owner.task);
        let ConsulPlace { cluster, namespace } =
            ConsulPlace::of(spec.job(), spec.group(), task, Some(service));
        let registrar = alloc.context.consul.registrar(cluster).cloned();
        let registrar =
            registrar.ok_or_else(|| format!("this node has no `consul` block named {cluster:?}"))?;
        let mut written = registration::of(owner, service, instance).map_err(|error| error.to_string())?;
        let site = Site { allocation: owner.allocation, id: &written.id, fill: owner.fill };
        written.connect = connect::registration(service, &site)?;

        let mut offers = credentials::consul_of_service(alloc, service);
        let offer = offers.borrow_and_update().clone();
        self.tokens.push(offers);
        let token = match offer {
            Offer::Unneeded => None,
            Offer::Token(token) => Some(token.to_string()),
            Offer::Pending => {
                self.undecided.push(written.id);
                return Ok(());
            }
        };
        // A node's Consul agent is in one partition, and the job's choice of it is a constraint.
        let scope = Scope {
            token,
            namespace: (!namespace.is_empty()).then(|| namespace.to_owned()),
            partition: None,
        };
        let wanted = Wanted { scope, service: written };
        self.entries.push(Entry {
            owner: owner.task.to_owned(),
            since,
            registrar,
            wanted,
            blocks: service.checks.clone(),
        });
        Ok(())
    }

    /// Tells each cluster's registrar its part.
    pub(super) fn claim(&self, alloc: &Alloc, is_judged: bool) {
        for (_, registrar) in alloc.context.consul.registrars() {
            let entries = || self.entries.iter().filter(|entry| Arc::ptr_eq(&entry.registrar, registrar));
            let restarts = |entry: &Entry| entry.blocks.iter().any(|check| check.check_restart.is_some());
            let claim = Claim {
                services: entries().map(|entry| entry.wanted.clone()).collect(),
                spared: self.undecided.clone(),
                is_urgent: entries().any(|entry| is_judged || restarts(entry)),
            };
            registrar.claim(&alloc.id.to_string(), claim);
        }
    }
}
