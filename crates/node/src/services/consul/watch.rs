//! Follows what Consul says of an allocation's checks: for rollouts, for `check_restart` and for people.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;
use yurta_consul::{CheckState, Scope, Sighting};
use yurta_job::{Check, CheckKind, OnUpdate};
use yurta_model::{CheckResult, CheckStatus, Timestamp};

use super::plan::Entry;
use super::{reading, script};
use crate::alloc::Alloc;
use crate::services::restart::{self, Step, Streak};
use crate::services::situation::Situation;
use crate::task::Handle;

/// A script starts over, and so reports at once, whenever any of this changes.
type Occasion = (Check, Scope, Instant, Timestamp);

/// What one look at Consul leaves for the next. Each map is by the check's ID.
#[derive(Default)]
pub(super) struct Watch {
    streaks: BTreeMap<String, (Timestamp, Streak)>,
    scripts: BTreeMap<String, (Occasion, BoxFuture<'static, Infallible>)>,
    pub(super) results: BTreeMap<String, CheckResult>,
    /// Whether a service is not in Consul, or one of its checks is not as a rollout needs it.
    pub(super) holds_up_rollout: bool,
}

impl Watch {
    /// Takes in how each service stands, and restarts the tasks whose checks ask for it.
    pub(super) fn next(
        mut self,
        alloc: &Arc<Alloc>,
        situation: &Situation,
        seen: &[(&Entry, Sighting)],
    ) -> Self {
        let mut next = Self::default();
        for (entry, sighting) in seen {
            let own = entry.wanted.service.checks.iter().zip(&entry.blocks);
            let Sighting::Registered { since, checks } = sighting else {
                next.holds_up_rollout = true;
                let output = match sighting {
                    Sighting::Failed(error) => error.to_string(),
                    _ => "waiting to be registered in Consul".to_owned(),
                };
                for (check, block) in own {
                    let (id, name, output) = (check.id.clone(), check.name.clone(), output.clone());
                    next.show(
                        &self,
                        alloc,
                        entry,
                        block,
                        &CheckState { id, name, output, ..Default::default() },
                        false,
                    );
                }
                continue;
            };
            let blocks: BTreeMap<_, _> = own.map(|(check, block)| (&check.id, block)).collect();
            next.holds_up_rollout |= blocks.keys().any(|id| checks.iter().all(|state| state.id != **id));
            let of_sidecar = Check::default();
            for state in checks {
                // An operator's own checks on the service, and its maintenance mode, are not the job's.
                let others = (state.service_id != entry.wanted.service.id).then_some(&of_sidecar);
                let Some(block) = blocks.get(&state.id).copied().or(others) else { continue };
                let age = (Timestamp::now() - entry.since).to_std();
                let is_telling = reading::is_telling(block, state, since.elapsed(), age);
                next.holds_up_rollout |= !reading::lets_rollout_go_on(block.on_update, state.status);
                next.show(&self, alloc, entry, block, state, is_telling);
                if is_telling && next.is_unhealthy(&self, entry, block, state) {
                    restart::for_check(alloc, situation, &block.task_name, &state.name);
                }
                if block.kind == CheckKind::Script {
                    next.keep_script(&mut self, alloc, entry, block, &state.id, *since);
                }
            }
        }
        next
    }

    /// Runs the scripts.
    pub(super) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Infallible> {
        for (_, script) in self.scripts.values_mut() {
            let Poll::Pending = script.poll_unpin(context);
        }
        Poll::Pending
    }

    fn is_unhealthy(&mut self, before: &Self, entry: &Entry, block: &Check, state: &CheckState) -> bool {
        let Some(rules) = &block.check_restart else { return false };
        let streak = before.streaks.get(&state.id).filter(|(run, _)| *run == entry.since);
        let streak = streak.map(|(_, streak)| *streak).unwrap_or_default();
        let (age, passed) =
            (Timestamp::now() - entry.since, reading::is_well(state.status, rules.ignore_warnings));
        let step = restart::next_step(rules, block.interval.to_std(), streak, age.to_std(), passed);
        if let Step::Watch(streak) = step {
            self.streaks.insert(state.id.clone(), (entry.since, streak));
        }
        step == Step::Restart
    }

    fn keep_script(
        &mut self,
        before: &mut Self,
        alloc: &Arc<Alloc>,
        entry: &Entry,
        block: &Check,
        id: &str,
        sent: Instant,
    ) {
        let occasion = (block.clone(), entry.wanted.scope.clone(), sent, entry.since);
        let script =
            before.scripts.remove(id).filter(|(earlier, _)| *earlier == occasion).unwrap_or_else(|| {
                let task = if block.task_name.is_empty() { &entry.owner } else { &block.task_name };
                let consul = entry.registrar.client().within(&entry.wanted.scope);
                (
                    occasion,
                    script::repeat(Handle::new(alloc, task), block.clone(), id.to_owned(), consul).boxed(),
                )
            });
        self.scripts.insert(id.to_owned(), script);
    }

    fn show(
        &mut self,
        before: &Self,
        alloc: &Alloc,
        entry: &Entry,
        block: &Check,
        state: &CheckState,
        is_telling: bool,
    ) {
        let status = match reading::is_well(state.status, block.on_update == OnUpdate::IgnoreWarnings) {
            _ if !is_telling => CheckStatus::Pending,
            true => CheckStatus::Success,
            false => CheckStatus::Failure,
        };
        // Consul does not say when it last probed, so this is when the result last changed.
        let same =
            before.results.get(&state.id).filter(|it| it.status == status && it.output == state.output);
        let result = CheckResult {
            id: state.id.clone(),
            mode: if block.on_update == OnUpdate::Ignore { "readiness" } else { "healthiness" }.to_owned(),
            status,
            status_code: None,
            output: state.output.clone(),
            timestamp: same.map_or_else(|| Timestamp::now().to_jiff().as_second(), |it| it.timestamp),
            group: alloc.read().allocation.name.clone(),
            task: entry.owner.clone(),
            service: entry.wanted.service.name.clone(),
            check: state.name.clone(),
        };
        self.results.insert(state.id.clone(), result);
    }
}
