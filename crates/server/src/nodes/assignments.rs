//! Works out what a node has not been told yet.

use std::io;

use serde::Serialize;
use yurta_model::{AllocId, Index, NodeId};
use yurta_rpc::Assignments;
use yurta_state::State;

/// A message is closed once it is this large. It passes this by at most one allocation and its job.
const MESSAGE_BYTES: usize = 1 << 20;

/// What one session has sent.
pub(crate) struct Told {
    node: NodeId,
    /// The [`State::assignments`] that it has heard of, once the first message has gone.
    sent: Option<Vec<(AllocId, Index)>>,
}

impl Told {
    pub(crate) fn nothing(node: NodeId) -> Self {
        Self { node, sent: None }
    }

    /// The messages that bring the node up to `state`. The first call always gives one.
    pub(crate) fn catch_up(&mut self, state: &State) -> Vec<Assignments> {
        let current: Vec<_> = state.assignments(self.node).collect();
        let blank = Assignments { index: state.index(), ..Assignments::default() };
        let mut message = blank.clone();
        let sent = self.sent.take().unwrap_or_else(|| {
            message.all = Some(current.iter().map(|(id, _)| *id).collect());
            Vec::new()
        });
        let is_gone = |id: &AllocId| current.binary_search_by_key(id, |(id, _)| *id).is_err();
        message.removed = sent.iter().map(|(id, _)| *id).filter(is_gone).collect();
        let news = current.iter().filter(|assignment| sent.binary_search(assignment).is_err());
        let mut news: Vec<_> = news.filter_map(|(id, _)| state.allocs().get(id)).collect();
        // A node must hear that an allocation is to stop no later than it hears of the one that takes its room.
        news.sort_by_key(|alloc| (!alloc.is_terminal(), alloc.spec.job_modify_index));
        self.sent = Some(current);

        let (mut messages, mut size) = (Vec::new(), 0);
        for alloc in news {
            if size >= MESSAGE_BYTES {
                messages.push(std::mem::replace(&mut message, blank.clone()));
                size = 0;
            }
            if !message.jobs.contains_key(&alloc.spec.job_modify_index)
                && let Some(version) = state.version_of(alloc)
            {
                message.jobs.insert(version.index, version.spec.clone());
                size += encoded_size(&version.spec);
            }
            size += encoded_size(alloc);
            message.allocations.push(alloc.clone());
        }
        messages.extend((message != blank).then_some(message));
        messages
    }
}

fn encoded_size(value: &impl Serialize) -> usize {
    struct Counter(usize);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    rmp_serde::encode::write_named(&mut counter, value).map_or(MESSAGE_BYTES, |()| counter.0)
}

#[cfg(test)]
mod tests {
    use yurta_model::{ClientStatus, Timestamp};
    use yurta_state::Op;

    use super::*;
    use crate::tests::fixtures::{apply, job, node, register, register_node, report};

    fn place(state: &mut State, job: yurta_job::Job) {
        let id = apply(state, register(job)).evals[0];
        let decision = yurta_scheduler::schedule(
            state,
            state.evals().get(&id).unwrap(),
            Default::default(),
            Timestamp(1),
            &mut rand::rng(),
        );
        apply(state, Op::ApplyPlan(decision.plan.into()));
    }

    fn one_node() -> (State, Told) {
        let mut state = State::default();
        apply(&mut state, register_node(node(1)));
        (state, Told::nothing(node(1).id))
    }

    #[test]
    fn a_node_is_not_told_what_it_reported_itself() {
        let (mut state, mut told) = one_node();
        assert_eq!(told.catch_up(&state)[0].all, Some(vec![]));
        assert_eq!(told.catch_up(&state), []);
        place(&mut state, job("web", 1));
        let [message] = &told.catch_up(&state)[..] else { panic!("expected one message") };
        assert_eq!((message.allocations.len(), message.jobs.len(), &message.all), (1, 1, &None));
        let reports = vec![report(message.allocations[0].id, ClientStatus::Running)];
        apply(&mut state, Op::ReportAllocs { node: node(1).id, reports });
        assert_eq!(told.catch_up(&state), []);
    }

    #[test]
    fn large_jobs_are_spread_over_messages_that_each_carry_their_own() {
        let (mut state, mut told) = one_node();
        for id in ["a", "b", "c"] {
            let mut job = job(id, 1);
            job.meta.insert("padding".into(), "x".repeat(MESSAGE_BYTES / 2));
            place(&mut state, job);
        }
        let messages = told.catch_up(&state);
        let shapes =
            messages.iter().map(|m| (m.allocations.len(), m.jobs.len(), m.all.as_ref().map(Vec::len)));
        assert_eq!(shapes.collect::<Vec<_>>(), [(2, 2, Some(3)), (1, 1, None)]);
    }
}
