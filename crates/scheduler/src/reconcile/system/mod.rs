//! The next step for a system or sysbatch job, whose groups have one allocation on each node that suits them.

mod census;
mod pace;
mod survey;

use std::collections::BTreeMap;

use yurta_job::{ReschedulePolicy, TaskGroup};
use yurta_model::{
    Allocation, ClientStatus, Deployment, DeploymentStatus, DesiredUpdates, JobKey, JobVersion, Node,
    Timestamp,
};
use yurta_state::State;

use self::census::Census;
use self::survey::{Survey, Vacancy};
use super::gate::{Gate, Phase};
use super::upgrade::Upgrades;
use super::{Ending, Intent, Request, success};
use crate::reschedule;
use crate::rules::Rules;

/// One pass over the nodes for each group.
pub(super) struct Sweep<'a> {
    state: &'a State,
    version: &'a JobVersion,
    now: Timestamp,
    upgrades: Upgrades<'a>,
    census: Census<'a>,
    intent: Intent<'a>,
}

/// What a group's part in the deployment comes to, with the nodes as they are now.
struct Goal {
    total: u32,
    /// How many canaries have yet to be promoted.
    canaries: u32,
    is_reached: bool,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(
        state: &'a State,
        version: &'a JobVersion,
        now: Timestamp,
        upgrades: Upgrades<'a>,
        intent: Intent<'a>,
    ) -> Self {
        Self { state, version, now, upgrades, census: Census::default(), intent }
    }

    pub(super) fn run(
        mut self,
        by_group: &BTreeMap<&'a str, Vec<&'a Allocation>>,
        known: Option<&Deployment>,
        opening: Option<Deployment>,
        is_held: bool,
    ) -> Intent<'a> {
        let job = &self.version.spec;
        let allocs = |group: &TaskGroup| by_group.get(group.name.as_str()).map_or(&[][..], Vec::as_slice);
        let groups: Vec<_> = job.task_groups.iter().map(|group| (group, Rules::new(job, group))).collect();
        for (group, rules) in &groups {
            let live = allocs(group).iter().filter(|alloc| !alloc.is_terminal());
            for node in live.filter_map(|alloc| self.state.nodes().get(&alloc.node_id)) {
                self.census.count(&group.name, rules, node, 1);
            }
        }
        // All that leaves is known before any vacancy is judged, since it may make room under a limit.
        let surveys: Vec<_> =
            groups.iter().map(|(group, rules)| self.survey(group, rules, allocs(group))).collect();
        let (mut deployment, mut rolled_out) = (known.cloned().or(opening), true);
        for ((group, rules), survey) in groups.iter().zip(surveys) {
            let gate =
                if is_held { Gate::shut() } else { Gate::new(group, deployment.as_ref(), known.is_none()) };
            let goal = self.step(group, rules, gate, survey);
            rolled_out &= goal.is_reached || gate.phase == Phase::Free;
            let rollout =
                deployment.as_mut().and_then(|deployment| deployment.task_groups.get_mut(&group.name));
            if let Some(rollout) = rollout.filter(|_| !matches!(gate.phase, Phase::Free | Phase::Failed)) {
                rollout.desired_total = goal.total;
                rollout.desired_canaries =
                    if rollout.promoted { rollout.desired_canaries } else { goal.canaries };
            }
        }
        if let Some(mut deployment) = deployment {
            self.intent.deployment = Some(deployment.id);
            if rolled_out && deployment.status == DeploymentStatus::Running {
                self.intent.deployment_updates.push(success(&deployment));
            }
            if known != Some(&deployment) {
                deployment.status_description = deployment.running_description().into();
                self.intent.new_deployment = Some(deployment);
            }
        }
        self.intent
    }

    fn step(
        &mut self,
        group: &'a TaskGroup,
        rules: &Rules<'a>,
        mut gate: Gate,
        mut survey: Survey<'a>,
    ) -> Goal {
        survey.vacancies.retain(|Vacancy { node, .. }| {
            let has_room = self.census.has_room(&group.name, rules, node);
            self.census.count(&group.name, rules, node, has_room.into());
            has_room
        });
        let mut total = (survey.current.len() + survey.outdated.len() + survey.vacancies.len()) as u32;
        if total == 0 && survey.left_alone == 0 && group.count > 0 {
            self.intent.homeless.push((self.version, group));
            // What Yurta cannot run must not count as rolled out.
            total = (!rules.unsupported.is_empty()).into();
        }
        self.updates(group).ignore += survey.current.len() as u32 + survey.left_alone;
        gate.canaries = pace::canaries(gate, total, &survey);
        let proven =
            survey.current.iter().filter(|alloc| gate.includes(alloc) && alloc.healthy() == Some(true));
        let is_reached = gate.canaries == 0 && proven.count() >= total as usize;
        self.fill(group, gate, &survey.vacancies);
        self.upgrade(group, gate, survey);
        Goal { total, canaries: gate.canaries, is_reached }
    }

    /// Nodes are not left bare while the current version is held back: they get the last one that was stable.
    fn fill(&mut self, group: &'a TaskGroup, gate: Gate, vacancies: &[Vacancy<'a>]) {
        let fallback = self.last_stable(&group.name).filter(|_| gate.holds_back());
        let fallback_rules = fallback.map(|(version, group)| Rules::new(&version.spec, group));
        for &Vacancy { node, index, previous } in vacancies {
            if fallback_rules.as_ref().is_some_and(|rules| !suits(rules, node)) {
                continue;
            }
            let mut request = Request { index, previous, ..self.request(group, gate, node.id) };
            if let Some((version, group)) = fallback {
                request = Request { version, group, deployment: None, ..request };
            }
            if self.is_due(&mut request) {
                self.updates(group).place += 1;
                self.intent.requests.push(request);
            }
        }
    }

    /// An allocation that gave up is replaced by its own version only after a pause that grows, so that a broken
    /// node does not make allocations without end.
    fn is_due(&mut self, request: &mut Request<'a>) -> bool {
        let gave_up = |alloc: &&Allocation| {
            !alloc.is_stopping()
                && matches!(alloc.client_status, ClientStatus::Failed | ClientStatus::Complete)
                && alloc.spec.job_modify_index == request.version.index
        };
        let Some(alloc) = request.previous.filter(gave_up) else { return true };
        let policy = ReschedulePolicy::default();
        let asked = &alloc.desired_transition;
        let is_forced = asked.force_reschedule == Some(true) || asked.migrate == Some(true);
        if let Some(due) =
            reschedule::due(self.state, alloc, &policy).filter(|due| !is_forced && *due > self.now)
        {
            self.intent.postponed.push((alloc, due));
            self.updates(request.group).reschedule_later += 1;
            return false;
        }
        request.ends_previous = Some(Ending::Rescheduled);
        request.tracker = Some(reschedule::tracker(alloc, Some(&policy), self.now));
        self.updates(request.group).reschedule_now += 1;
        true
    }

    fn last_stable(&self, group: &str) -> Option<(&'a JobVersion, &'a TaskGroup)> {
        let job = self.state.jobs().get(&JobKey::of(&self.version.spec))?;
        let version = job.earlier.iter().find(|version| version.stable && !version.spec.stop)?;
        Some((version, version.spec.group(group).filter(|group| group.count > 0)?))
    }

    fn request(&self, group: &'a TaskGroup, gate: Gate, node: yurta_model::NodeId) -> Request<'a> {
        Request {
            version: self.version,
            group,
            index: 0,
            node: Some(node),
            previous: None,
            ends_previous: None,
            tracker: None,
            deployment: gate.joinable(),
            canary: false,
        }
    }

    fn updates(&mut self, group: &TaskGroup) -> &mut DesiredUpdates {
        self.intent.updates.entry(group.name.clone()).or_default()
    }
}

/// Whether `node` can take a new allocation, however much room it has.
fn suits(rules: &Rules<'_>, node: &Node) -> bool {
    node.takes_work()
        && rules.unsupported.is_empty()
        && rules.reaches(node)
        && rules.objection(node, 0).is_none()
}
