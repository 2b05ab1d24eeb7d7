//! Finding objects of any kind by the start of their ID, or by part of their name.

use std::collections::BTreeMap;

use yurta_acl::Namespace::{ListJobs, ReadJob};
use yurta_acl::{Area, Level, Namespace, NodePool, Variable};
use yurta_config::SearchConfig;
use yurta_job::Job;
use yurta_model::api::{FuzzyMatch, FuzzySearchRequest, SearchContext, SearchReply, SearchRequest};
use yurta_model::{AllocId, DeploymentId, EvalId, Index, NodeId};
use yurta_server::Topic;
use yurta_state::{State, Table};

use super::{jobs, variables};
use crate::access::require;
use crate::call::{Call, Reply};
use crate::error::ApiError;

const MAX_PREFIX_MATCHES: usize = 20;

/// A kind of object that Yurta stores, with the topic and the index of its table.
type Kind = (SearchContext, Topic, fn(&State) -> Index);

const KINDS: [Kind; 8] = [
    (SearchContext::Jobs, Topic::Jobs, |state| state.jobs().index()),
    (SearchContext::Allocs, Topic::Allocs, |state| state.allocs().index()),
    (SearchContext::Evals, Topic::Evals, |state| state.evals().index()),
    (SearchContext::Deployments, Topic::Deployments, |state| state.deployments().index()),
    (SearchContext::Nodes, Topic::Nodes, |state| state.nodes().index()),
    (SearchContext::NodePools, Topic::NodePools, |state| state.node_pools().index()),
    (SearchContext::Namespaces, Topic::Namespaces, |state| state.namespaces().index()),
    (SearchContext::Variables, Topic::Variables, |state| state.variables().index()),
];

/// Refuses a caller who may see no object of a kind. Jobs need `for_jobs`.
fn require_kind(call: &Call, kind: SearchContext, for_jobs: Namespace) -> crate::error::Result<()> {
    let permissions = call.permissions();
    match kind {
        SearchContext::Jobs => call.namespaces(for_jobs).require_any(),
        SearchContext::Nodes => call.require_area(Area::Node, Level::Read),
        SearchContext::NodePools => {
            require(permissions.on_some_node_pool(NodePool::Read), "`read` on a node pool")
        }
        SearchContext::Namespaces => {
            require(permissions.sees_some_namespace(), "some capability in a namespace")
        }
        SearchContext::Variables => {
            require(permissions.on_some_variable(Variable::List), "`list` on a variable")
        }
        _ => call.namespaces(ReadJob).require_any(),
    }
}

/// Answers with what `find` adds for each kind of object in `context` that the caller may see.
async fn search<M: serde::Serialize + Default>(
    call: Call,
    context: SearchContext,
    for_jobs: Namespace,
    find: impl Fn(&Call, &State, SearchContext, &mut SearchReply<M>) + Send + 'static,
) -> Reply {
    let kinds =
        move || KINDS.into_iter().filter(move |(kind, ..)| [SearchContext::All, *kind].contains(&context));
    let index = move |state: &State| kinds().map(|(.., index)| index(state)).max().unwrap_or_default();
    let reply = move |call: &Call, state: &State| {
        let is_allowed = |(kind, ..): &Kind| require_kind(call, *kind, for_jobs).is_ok();
        if !kinds().any(|kind| is_allowed(&kind)) {
            require_kind(call, context, for_jobs)?;
        }
        let mut reply = SearchReply { index: index(state), ..SearchReply::default() };
        kinds().filter(is_allowed).for_each(|(kind, ..)| find(call, state, kind, &mut reply));
        call.json(&reply)
    };
    let topics: Vec<_> = kinds().map(|(_, topic, _)| topic).collect();
    call.read_many(topics, move |state| index(state).into(), reply).await
}

fn add<M>(reply: &mut SearchReply<M>, kind: &str, mut matches: Vec<M>, most: usize) {
    *reply.truncations.entry(kind.to_owned()).or_default() |= matches.len() > most;
    matches.truncate(most);
    reply.matches.insert(kind.to_owned(), matches);
}

pub(crate) async fn by_prefix(call: Call) -> Reply {
    let SearchRequest { prefix, context } = call.body().await?;
    // The CLI finds a job this way before it reads it.
    let for_jobs = if call.namespaces(ListJobs).require_any().is_ok() { ListJobs } else { ReadJob };
    search(call, context, for_jobs, move |call, state, kind, reply| {
        add(reply, kind.as_str(), starting_with(call, state, kind, for_jobs, &prefix), MAX_PREFIX_MATCHES);
    })
    .await
}

/// One more than the most that are shown, so that truncation can be told.
fn starting_with(
    call: &Call,
    state: &State,
    kind: SearchContext,
    for_jobs: Namespace,
    prefix: &str,
) -> Vec<String> {
    let visible = |namespace: &str| call.namespaces(ReadJob).include(namespace);
    match kind {
        SearchContext::Jobs => first(
            jobs::read::with_prefix(state, call.namespaces(for_jobs), prefix)
                .into_iter()
                .map(|job| &job.current.spec.id),
        ),
        SearchContext::Allocs => {
            ids(state.allocs(), AllocId::with_prefix(prefix), |row| visible(&row.namespace))
        }
        SearchContext::Evals => {
            ids(state.evals(), EvalId::with_prefix(prefix), |row| visible(&row.namespace))
        }
        SearchContext::Deployments => {
            ids(state.deployments(), DeploymentId::with_prefix(prefix), |row| visible(&row.namespace))
        }
        SearchContext::Nodes => ids(state.nodes(), NodeId::with_prefix(prefix), |_| true),
        SearchContext::NodePools => first(pools(call, state).filter(|name| name.starts_with(prefix))),
        SearchContext::Namespaces => first(namespaces(call, state).filter(|name| name.starts_with(prefix))),
        SearchContext::Variables => {
            first(variables::with_prefix(call, state, prefix).into_iter().map(|meta| &meta.path))
        }
        _ => Vec::new(),
    }
}

fn first(names: impl Iterator<Item: ToString>) -> Vec<String> {
    names.take(MAX_PREFIX_MATCHES + 1).map(|name| name.to_string()).collect()
}

fn names<V>(table: &Table<String, V>) -> impl Iterator<Item = &String> {
    table.range(..).map(|(name, _)| name)
}

fn pools<'a>(call: &'a Call, state: &'a State) -> impl Iterator<Item = &'a String> {
    names(state.node_pools()).filter(|name| call.permissions().on_node_pool(name, NodePool::Read))
}

fn namespaces<'a>(call: &'a Call, state: &'a State) -> impl Iterator<Item = &'a String> {
    names(state.namespaces()).filter(|name| call.permissions().sees_namespace(name))
}

fn ids<K: Ord + Copy + ToString, V>(
    table: &Table<K, V>,
    range: Option<std::ops::RangeInclusive<K>>,
    visible: impl Fn(&V) -> bool,
) -> Vec<String> {
    first(
        range
            .into_iter()
            .flat_map(|range| table.range(range))
            .filter(|(_, row)| visible(row))
            .map(|(id, _)| *id),
    )
}

pub(crate) async fn fuzzy(call: Call) -> Reply {
    let FuzzySearchRequest { text, context } = call.body().await?;
    let SearchConfig { fuzzy_enabled, min_term_length: least, .. } = call.config().server.search;
    if !fuzzy_enabled {
        return Err(ApiError::invalid("fuzzy search is not enabled: see server.search.fuzzy_enabled"));
    }
    if text.chars().count() < least {
        return Err(ApiError::invalid(format!("fuzzy search query must be at least {least} characters")));
    }
    let text = text.to_lowercase();
    search(call, context, ReadJob, move |call, state, kind, reply| {
        let limits = &call.config().server.search;
        let mut hits = Hits { text: &text, objects_left: limits.limit_query, ..Hits::default() };
        hits.gather(call, state, kind);
        reply.truncations.insert(kind.to_string(), hits.truncated);
        for (kind, mut found) in hits.by_kind {
            found.sort_by(|(at, a), (other, b)| (at, a.id.len(), &a.id).cmp(&(other, b.id.len(), &b.id)));
            add(reply, kind, found.into_iter().map(|(_, found)| found).collect(), limits.limit_results);
        }
    })
    .await
}

/// The names that contain a text, each with how early it does.
#[derive(Default)]
struct Hits<'a> {
    /// In lower case.
    text: &'a str,
    objects_left: usize,
    truncated: bool,
    by_kind: BTreeMap<&'static str, Vec<(usize, FuzzyMatch)>>,
}

/// A kind of name, a name, and what it is part of.
type Named<'a> = (&'static str, &'a str, Vec<&'a str>);

impl Hits<'_> {
    fn gather(&mut self, call: &Call, state: &State, kind: SearchContext) {
        let (word, readable) = (kind.as_str(), call.namespaces(ReadJob));
        match kind {
            SearchContext::Jobs => {
                let jobs = jobs::read::with_prefix(state, readable, "");
                jobs.into_iter().for_each(|job| self.offer(names_in(&job.current.spec)));
            }
            SearchContext::Allocs => {
                for alloc in state.allocs().values().filter(|alloc| readable.include(&alloc.namespace)) {
                    self.offer(vec![(word, &alloc.name, vec![&alloc.namespace, &alloc.id.to_string()])]);
                }
            }
            SearchContext::Nodes => {
                state
                    .nodes()
                    .values()
                    .for_each(|node| self.offer(vec![(word, &node.name, vec![&node.id.to_string()])]));
            }
            SearchContext::Variables => {
                for meta in variables::with_prefix(call, state, "") {
                    self.offer(vec![(word, &meta.path, vec![&meta.namespace, &meta.path])]);
                }
            }
            SearchContext::NodePools => pools(call, state).for_each(|name| self.offer_plain(word, name)),
            SearchContext::Namespaces => {
                namespaces(call, state).for_each(|name| self.offer_plain(word, name))
            }
            // These have no names, so only the start of an ID finds them.
            _ => starting_with(call, state, kind, ReadJob, self.text)
                .iter()
                .for_each(|id| self.offer_plain(word, id)),
        }
    }

    fn offer_plain(&mut self, kind: &'static str, name: &str) {
        self.offer(vec![(kind, name, Vec::new())]);
    }

    /// Considers the names in one object.
    fn offer(&mut self, names: Vec<Named<'_>>) {
        let text = self.text;
        let mut found = names
            .into_iter()
            .filter_map(|named| Some((named.1.to_lowercase().find(text)?, named)))
            .peekable();
        if found.peek().is_none() {
            return;
        }
        let Some(left) = self.objects_left.checked_sub(1) else {
            self.truncated = true;
            return;
        };
        self.objects_left = left;
        for (at, (kind, name, scope)) in found {
            let scope = scope.into_iter().map(str::to_owned).collect();
            self.by_kind.entry(kind).or_default().push((at, FuzzyMatch { id: name.to_owned(), scope }));
        }
    }
}

fn names_in(job: &Job) -> Vec<Named<'_>> {
    let in_job = vec![job.namespace.as_str(), &job.id];
    let mut names = vec![("jobs", job.name.as_str(), in_job.clone())];
    for group in &job.task_groups {
        let in_group = [&in_job[..], &[&group.name]].concat();
        names.push(("groups", &group.name, in_job.clone()));
        names.extend(
            group.services.iter().map(|service| ("services", service.name.as_str(), in_group.clone())),
        );
        for task in &group.tasks {
            let in_task = [&in_group[..], &[&task.name]].concat();
            names.push(("tasks", &task.name, in_group.clone()));
            names.extend(
                task.services.iter().map(|service| ("services", service.name.as_str(), in_task.clone())),
            );
            for (kind, key) in [("images", "image"), ("commands", "command"), ("classes", "class")] {
                names.extend(
                    task.config.get(key).and_then(|value| Some((kind, value.as_str()?, in_task.clone()))),
                );
            }
        }
    }
    names
}
