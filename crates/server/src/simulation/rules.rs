//! What must hold at every moment. The sums here are the simulation's own, and owe nothing to the state's indexes.

use std::collections::{BTreeMap, BTreeSet};

use yurta_job::Duration;
use yurta_model::{Allocation, EvalStatus, Index, JobKey, Node, NodeId, Timestamp};
use yurta_state::{Change, Command, CredentialKey, LedgerOp, Op, Outcome, State};

use super::Millis;
use super::tally::Seen;
use super::world::World;
use crate::ledger::Answer;

/// Far more than any run needs.
const MOST_WRITES: Index = 3000;
/// Ample time for a node that has come back to find the leader and be heard.
const TIME_TO_RETURN: Millis = 15_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    NoWriteLost,
    ReplicasAgree,
    NoOvercommitment,
    NoPortTwice,
    OneLaunchPerTick,
    NoHealthyNodeLost,
    NoTokenRevokedInUse,
    NoPanic,
    Convergence,
}

#[derive(Debug, PartialEq)]
pub(super) struct Violation {
    pub rule: Rule,
    pub detail: String,
}

/// What the rules must know of the past.
#[derive(Default)]
pub(super) struct Memory {
    /// The ticks that have had a launch, with the index at which their job was created.
    launched: BTreeSet<(Index, Timestamp)>,
    purged: BTreeSet<NodeId>,
    /// The tokens that the ledger has taken, and their issuers have not revoked.
    pub tokens: BTreeMap<CredentialKey, NodeId>,
}

type Check = Result<(), (Rule, String)>;

/// Whether `allocs` fit on `node` together.
pub(super) fn check_room(node: &Node, allocs: &[&Allocation]) -> Check {
    check_ports(node, allocs).and_then(|()| check_sums(node, allocs))
}

fn check_ports(node: &Node, allocs: &[&Allocation]) -> Check {
    let mut taken = BTreeSet::new();
    let mut ports = allocs.iter().flat_map(|alloc| alloc.allocated_resources.host_ports());
    match ports.find(|port| !taken.insert(*port)) {
        Some((_, port)) => Err((Rule::NoPortTwice, format!("{} has port {port} twice", node.name))),
        None => Ok(()),
    }
}

fn check_sums(node: &Node, allocs: &[&Allocation]) -> Check {
    let cpu: u64 = allocs.iter().map(|alloc| alloc.allocated_resources.cpu()).sum();
    let memory: u64 = allocs.iter().map(|alloc| alloc.allocated_resources.memory_mb()).sum();
    if cpu > node.node_resources.cpu.cpu_shares || memory > node.node_resources.memory.memory_mb {
        return Err((Rule::NoOvercommitment, format!("{} is to give {cpu} MHz and {memory} MB", node.name)));
    }
    Ok(())
}

/// A new allocation must also fit beside those that are still stopping, unless its own plan stopped them.
fn check_node(state: &State, node: &Node) -> Check {
    let all = state.allocs().values().map(|alloc| &**alloc);
    let unended = all.filter(|alloc| alloc.node_id == node.id && !alloc.client_status.is_terminal());
    let (mut lingering, staying): (Vec<&Allocation>, Vec<&Allocation>) =
        unended.partition(|it| it.is_stopping());
    check_room(node, &staying)?;
    let new: Vec<&Allocation> =
        staying.iter().copied().filter(|it| it.create_index == state.index()).collect();
    if new.is_empty() {
        return Ok(());
    }
    lingering.retain(|alloc| alloc.modify_index < state.index());
    check_sums(node, &[staying.as_slice(), lingering.as_slice()].concat())?;
    // One by one, since each may share a port with its own replacement.
    lingering.chunks(1).try_for_each(|old| check_ports(node, &[new.as_slice(), old].concat()))
}

impl World {
    /// Checks a write that has just been committed, and the state that it has left.
    pub(super) fn check_write(&mut self, command: &Command, outcome: &Outcome, state: &State) {
        if state.index() > MOST_WRITES {
            self.broke(Rule::Convergence, "the cluster writes without end".into());
        }
        let Ok(applied) = outcome else { return };
        if applied.changes.iter().any(|change| matches!(change, Change::Alloc { .. }))
            && let Err((rule, detail)) = self.machines.iter().try_for_each(|it| check_node(state, &it.node))
        {
            self.broke(rule, detail);
        }
        match &command.op {
            Op::LaunchPeriodic { job, tick: Some(tick), .. } if applied.launched.is_some() => {
                self.check_launch(state, job, tick.time);
            }
            Op::MissHeartbeat(node) => self.check_silence(*node, command.now),
            Op::ApplyPlan(plan) => {
                let failed = plan.evals.iter().filter(|eval| eval.status == EvalStatus::Failed);
                for eval in failed.filter(|eval| eval.status_description.contains("bug")) {
                    self.broke(Rule::NoPanic, format!("the scheduler has panicked on {}", eval.job_id));
                }
            }
            Op::StopJob { job, .. } | Op::RevertJob { job, .. } => {
                self.operator.note_stop(job, applied.index)
            }
            Op::PurgeNode(node) => _ = self.memory.purged.insert(*node),
            Op::Ledger(LedgerOp::Record(token)) => _ = self.memory.tokens.insert(token.key(), token.node),
            _ => {}
        }
    }

    fn check_launch(&mut self, state: &State, job: &JobKey, tick: Timestamp) {
        let created = state.jobs().get(job).map_or(0, |job| job.current.create_index);
        if !self.memory.launched.insert((created, tick)) {
            self.broke(Rule::OneLaunchPerTick, format!("{job} has launched twice for {tick}"));
        }
    }

    /// No trouble among the servers, and no lost connection, may make a node look lost.
    fn check_silence(&mut self, node: NodeId, proposed: Timestamp) {
        let machine = self.machines.iter().find(|machine| machine.node.id == node).unwrap();
        let Some(since) = machine.present_since else { return };
        let returned = self.time() - Duration::from_millis((self.elapsed() - since) as i64);
        if proposed > returned + Duration::from_millis(TIME_TO_RETURN as i64) {
            self.broke(Rule::NoHealthyNodeLost, format!("{} is said to be silent", machine.node.name));
        }
    }

    /// Checks that a server has all that the operator was told is stored.
    pub(super) fn check_promises(&mut self, state: &State) {
        let variable = self.operator.variables.iter().find(|key| state.variables().get(*key).is_none());
        let job = self
            .operator
            .jobs
            .iter()
            .find(|(key, index)| state.jobs().get(*key).is_none_or(|job| job.current.index < **index));
        let lost =
            variable.map(|(_, path)| format!("variable {path}")).or(job.map(|(job, _)| job.to_string()));
        if let Some(lost) = lost {
            self.broke(Rule::NoWriteLost, format!("a write of {lost} was acknowledged, and is gone"));
        }
    }

    /// The issuer's answer to the leader. An outage may hide that a revocation took effect.
    pub(super) fn revoke(&mut self, key: CredentialKey) -> Answer {
        let is_live = self.cluster.state().allocs().get(&key.0).is_some_and(|alloc| !alloc.is_terminal());
        if is_live && self.memory.tokens.get(&key).is_some_and(|node| !self.memory.purged.contains(node)) {
            self.broke(Rule::NoTokenRevokedInUse, format!("allocation {} needs its token", key.0.short()));
        }
        let is_answered = !self.mishap(3);
        if (is_answered || self.one_in(2)) && self.memory.tokens.remove(&key).is_some() {
            self.saw(Seen::Revocation);
        }
        if is_answered { Answer::Gone } else { Answer::Unavailable("an outage".into()) }
    }
}
