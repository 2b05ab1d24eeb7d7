//! Evaluations.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use yurta_acl::Namespace::ReadJob;
use yurta_model::api::{EvalCountReply, EvalDeleteRequest, FullEvaluation};
use yurta_model::{EvalId, EvalStatus, Evaluation};
use yurta_server::Topic;
use yurta_state::{Op, State};

use crate::blocking::Stamp;
use crate::call::{Call, Reply, given};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Pair, Sieve};

/// Keeps each entry of the log small.
const MAX_DELETED_PER_WRITE: usize = 4096;

pub(super) fn find(state: &State, id: EvalId) -> Result<&Arc<Evaluation>> {
    state.evals().get(&id).ok_or_else(|| missing(id))
}

pub(crate) fn missing(id: EvalId) -> ApiError {
    ApiError::not_found("eval", format_args!("evaluation {id}"))
}

fn stamp<'a>(state: &State, evals: impl IntoIterator<Item = &'a Arc<Evaluation>>) -> Stamp {
    Stamp::of(evals.into_iter().map(|eval| eval.modify_index), state.evals().index())
}

/// The evaluations that the query's `namespace`, `prefix`, `job` and `status` pick.
fn picked<'a>(call: &'a Call, state: &'a State) -> impl Iterator<Item = &'a Arc<Evaluation>> {
    let query = &call.query;
    let (namespaces, job, status) = (call.namespaces(ReadJob), query.text("job"), query.text("status"));
    // Few evaluations are open, and they are what is asked for again and again.
    let is_open = [EvalStatus::Pending, EvalStatus::Blocked].iter().any(|open| Some(open.as_str()) == status);
    let within = move |ids: RangeInclusive<EvalId>| -> Box<dyn Iterator<Item = _>> {
        match is_open {
            true => Box::new(state.open_evals().filter(move |eval| ids.contains(&eval.id))),
            false => Box::new(state.evals().range(ids).map(|(_, eval)| eval)),
        }
    };
    EvalId::with_prefix(query.prefix()).into_iter().flat_map(within).filter(move |eval| {
        namespaces.include(&eval.namespace)
            && job.is_none_or(|job| eval.job_id == job)
            && status.is_none_or(|status| eval.status.as_str() == status)
    })
}

/// Pages through `evals`, oldest first.
fn page<'a>(call: &Call, evals: impl Iterator<Item = &'a Arc<Evaluation>>) -> Reply {
    let sieve = Sieve::of::<Evaluation>(&call.query)?;
    let position = |eval: &&Arc<Evaluation>| Pair(eval.create_index, eval.id);
    let mut evals: Vec<_> = evals.collect();
    evals.sort_unstable_by_key(position);
    Page::cut(&call.query, evals, position, |eval| sieve.passes(|| eval))?.reply(call, |eval| eval)
}

fn sifted<'a>(sieve: &Sieve, evals: impl Iterator<Item = &'a Arc<Evaluation>>) -> Result<Vec<EvalId>> {
    evals
        .filter_map(|eval| sieve.passes(|| eval).map(|passes| passes.then_some(eval.id)).transpose())
        .collect()
}

pub(crate) async fn list(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| page(call, picked(call, state));
    call.read_many([Topic::Evals], |state| state.evals().index().into(), reply).await
}

pub(crate) async fn count(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| {
        let count = sifted(&Sieve::of::<Evaluation>(&call.query)?, picked(call, state))?.len() as u64;
        call.json(&EvalCountReply { count, index: state.evals().index() })
    };
    call.read_many([Topic::Evals], |state| state.evals().index().into(), reply).await
}

pub(crate) async fn of_job(call: Call) -> Reply {
    let key = call.job_key();
    let reply = |call: &Call, state: &State| page(call, state.evals_of_job(&call.job_key()));
    call.read_many([Topic::JobEvals(key.clone())], |state| stamp(state, state.evals_of_job(&key)), reply)
        .await
}

pub(crate) async fn read(call: Call) -> Reply {
    let (id, with_related) = (call.id()?, call.query.flag("related")?);
    let reply = |call: &Call, state: &State| {
        let eval = find(state, id)?;
        let mut related_evals = if with_related { related(state, eval) } else { Vec::new() };
        related_evals.retain(|eval| call.reads(&eval.namespace));
        call.json(&FullEvaluation { eval: Evaluation::clone(eval), related_evals })
    };
    call.read([Topic::Eval(id)], |state| stamp(state, state.evals().get(&id)), reply).await
}

/// Every other evaluation that links lead to from `start`.
fn related(state: &State, start: &Evaluation) -> Vec<Evaluation> {
    let (mut seen, mut unvisited, mut found) = (BTreeSet::from([start.id]), vec![start], Vec::new());
    while let Some(eval) = unvisited.pop() {
        let links = [eval.previous_eval, eval.next_eval, eval.blocked_eval].into_iter().flatten();
        for linked in links.filter(|id| seen.insert(*id)).filter_map(|id| state.evals().get(&id)) {
            found.push(Evaluation::clone(linked));
            unvisited.push(linked);
        }
    }
    found
}

/// An open evaluation stands for work that is still owed, so it is deleted only while scheduling is paused.
pub(crate) async fn delete(call: Call) -> Reply {
    let request: EvalDeleteRequest = call.body().await?;
    let state = call.server()?.snapshot();
    let mut index = state.index();
    let paused = state.scheduler_settings().pause_eval_broker;
    let ids = call.api.workers.for_list(move || deletable(&state, request, paused)).await?;
    for batch in ids.chunks(MAX_DELETED_PER_WRITE) {
        index = call.write(Op::DeleteEvals(batch.to_vec())).await?.index;
    }
    call.written(index, &EvalCountReply { count: ids.len() as u64, index })
}

fn deletable(state: &State, request: EvalDeleteRequest, paused: bool) -> Result<Vec<EvalId>> {
    let ids = match (request.eval_ids.is_empty(), given(request.filter)) {
        (false, None) => BTreeSet::from_iter(request.eval_ids).into_iter().collect(),
        (true, Some(filter)) => sifted(&Sieve::new::<Evaluation>(Some(&filter))?, state.evals().values())?,
        _ => {
            return Err(ApiError::invalid(
                "give either EvalIDs or a Filter to say which evaluations to delete",
            ));
        }
    };
    for id in &ids {
        let status = find(state, *id)?.status;
        if !paused && !status.is_terminal() {
            let reason =
                format!("evaluation {id} is {status}, so none was deleted: leave it out, or stop its job");
            return Err(ApiError::invalid(reason));
        }
    }
    Ok(ids)
}
