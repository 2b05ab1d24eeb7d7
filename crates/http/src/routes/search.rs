//! Finding objects of any kind by the start of their ID, or by part of their name.

use std::collections::BTreeMap;

use yurta_config::SearchConfig;
use yurta_job::Job;
use yurta_model::api::{FuzzyMatch, FuzzySearchRequest, SearchContext, SearchReply, SearchRequest};
use yurta_model::{AllocId, DeploymentId, EvalId, Index, NodeId};
use yurta_server::Topic;
use yurta_state::{State, Table};

use super::{jobs, variables};
use crate::call::{Call, Reply};
use crate::error::ApiError;
use crate::query::Namespaces;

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

/// Answers with what `find` adds for each kind of object in `context`.
async fn search<M: serde::Serialize + Default>(
    call: Call,
    context: SearchContext,
    find: impl Fn(&Call, &State, SearchContext, &mut SearchReply<M>) + Send + 'static,
) -> Reply {
    let kinds =
        move || KINDS.into_iter().filter(move |(kind, ..)| [SearchContext::All, *kind].contains(&context));
    let index = move |state: &State| kinds().map(|(.., index)| index(state)).max().unwrap_or_default();
    let reply = move |call: &Call, state: &State| {
        let mut reply = SearchReply { index: index(state), ..SearchReply::default() };
        kinds().for_each(|(kind, ..)| find(call, state, kind, &mut reply));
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
    search(call, context, move |call, state, kind, reply| {
        add(
            reply,
            kind.as_str(),
            starting_with(state, call.query.namespaces(), kind, &prefix),
            MAX_PREFIX_MATCHES,
        );
    })
    .await
}

/// One more than the most that are shown, so that truncation can be told.
fn starting_with(
    state: &State,
    namespaces: Namespaces<'_>,
    kind: SearchContext,
    prefix: &str,
) -> Vec<String> {
    let visible = |namespace: &str| namespaces.include(namespace);
    match kind {
        SearchContext::Jobs => first(
            jobs::read::with_prefix(state, namespaces, prefix).into_iter().map(|job| &job.current.spec.id),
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
        SearchContext::NodePools => first(names(state.node_pools()).filter(|name| name.starts_with(prefix))),
        SearchContext::Namespaces => first(names(state.namespaces()).filter(|name| name.starts_with(prefix))),
        SearchContext::Variables => {
            first(variables::with_prefix(state, namespaces, prefix).into_iter().map(|meta| &meta.path))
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
    search(call, context, move |call, state, kind, reply| {
        let (namespaces, limits) = (call.query.namespaces(), &call.config().server.search);
        let mut hits = Hits { text: &text, objects_left: limits.limit_query, ..Hits::default() };
        hits.gather(state, namespaces, kind);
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
    fn gather(&mut self, state: &State, namespaces: Namespaces<'_>, kind: SearchContext) {
        let word = kind.as_str();
        match kind {
            SearchContext::Jobs => {
                let jobs = jobs::read::with_prefix(state, namespaces, "");
                jobs.into_iter().for_each(|job| self.offer(names_in(&job.current.spec)));
            }
            SearchContext::Allocs => {
                for alloc in state.allocs().values().filter(|alloc| namespaces.include(&alloc.namespace)) {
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
                for meta in variables::with_prefix(state, namespaces, "") {
                    self.offer(vec![(word, &meta.path, vec![&meta.namespace, &meta.path])]);
                }
            }
            SearchContext::NodePools => {
                names(state.node_pools()).for_each(|name| self.offer_plain(word, name))
            }
            SearchContext::Namespaces => {
                names(state.namespaces()).for_each(|name| self.offer_plain(word, name))
            }
            // These have no names, so only the start of an ID finds them.
            _ => starting_with(state, namespaces, kind, self.text)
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
