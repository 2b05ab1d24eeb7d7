//! The live answers to one task's queries.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use yurta_rpc::DataQuery;
use yurta_template::{Answer, Query, Scope};

use super::files::Files;
use super::watches::{self, Key, Share};
use super::{Phase, consul, local, vault};
use crate::alloc::TaskSpec;
use crate::credentials::Offer;
use crate::task::Handle;

/// What is known of a query.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Reading {
    pub(super) answer: Option<Answer>,
    /// Why there is no answer, or no newer one.
    pub(super) trouble: Option<String>,
}

impl Reading {
    pub(super) fn of(answer: Answer) -> Self {
        Self { answer: Some(answer), trouble: None }
    }

    /// Says why nothing newer is known, and leaves the answer standing.
    pub(super) fn excuse(sender: &watch::Sender<Self>, trouble: impl ToString) {
        let trouble = trouble.to_string();
        sender.send_if_modified(|reading| reading.trouble.replace(trouble) != reading.trouble);
    }

    /// Wakes the listeners only if it differs.
    pub(super) fn publish(self, sender: &watch::Sender<Self>) {
        sender.send_if_modified(|reading| std::mem::replace(reading, self) != *reading);
    }
}

/// Runs `work` on each offer of a token, until the next one.
pub(super) async fn with_each<F: Future>(mut offers: watch::Receiver<Offer>, work: impl Fn(Offer) -> F) {
    loop {
        let offer = offers.borrow_and_update().clone();
        let working = async {
            work(offer.clone()).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            is_last = async { offers.wait_for(|next| *next != offer).await.is_err() } => if is_last { return },
            () = working => {}
        }
    }
}

struct Feed {
    reading: watch::Receiver<Reading>,
    /// The answer that [`Feeds::changed`] last took up.
    answer: Option<Answer>,
    _share: Option<Share>,
}

/// Who asks.
pub(super) struct Asker<'a> {
    pub(super) task: &'a Handle,
    pub(super) spec: &'a TaskSpec,
    pub(super) phase: Phase,
    /// The files that its own templates write.
    pub(super) destinations: &'a [PathBuf],
}

#[derive(Default)]
pub(super) struct Feeds(HashMap<Query, Feed>);

impl Feeds {
    /// Follows exactly these queries from now on.
    pub(super) fn keep(&mut self, wanted: &BTreeSet<&Query>, asker: &Asker<'_>) {
        self.0.retain(|query, _| wanted.contains(query));
        for query in wanted {
            self.0.entry((*query).clone()).or_insert_with(|| asker.open(query));
        }
    }

    /// Takes up what has arrived, and tells which answers differ.
    pub(super) fn refresh(&mut self) -> BTreeSet<Query> {
        let differing = self.0.iter_mut().filter_map(|(query, feed)| {
            let latest = feed.reading.borrow_and_update();
            (latest.answer != feed.answer).then(|| {
                feed.answer.clone_from(&latest.answer);
                query.clone()
            })
        });
        differing.collect()
    }

    /// Returns when something has arrived since the last [`Feeds::refresh`].
    pub(super) async fn changed(&mut self) {
        let mut changes: FuturesUnordered<_> =
            self.0.values_mut().map(|feed| feed.reading.changed()).collect();
        while let Some(change) = changes.next().await {
            if change.is_ok() {
                return;
            }
        }
        std::future::pending().await
    }

    pub(super) fn answers(&self) -> HashMap<Query, Answer> {
        self.0.iter().filter_map(|(query, feed)| Some((query.clone(), feed.answer.clone()?))).collect()
    }

    /// Whether a first answer is still on its way.
    pub(super) fn is_expecting(&self) -> bool {
        self.0.values().any(|feed| feed.answer.is_none())
    }

    /// The answers of Consul and Vault that stand only because no newer can be had.
    pub(super) fn stale(&self) -> BTreeSet<&Query> {
        let troubled = self.0.iter().filter(|(_, feed)| feed.reading.borrow().trouble.is_some());
        troubled
            .map(|(query, _)| query)
            .filter(|it| matches!(it, Query::Consul(_) | Query::Vault(_)))
            .collect()
    }

    /// A query that is waited for, with the reason if one is known.
    pub(super) fn describe(&self, query: &Query) -> String {
        match self.0.get(query).and_then(|feed| feed.reading.borrow().trouble.clone()) {
            Some(trouble) => format!("{query} ({trouble})"),
            None => query.to_string(),
        }
    }
}

impl Asker<'_> {
    fn open(&self, query: &Query) -> Feed {
        let fixed = |answer| (watch::channel(Reading::of(answer)).1, None);
        let watched = |key: Result<Key, String>| match key {
            Ok(key) => {
                let (reading, share) = watches::join(&self.task.alloc.context, key, self.task.workload());
                (reading, Some(share))
            }
            Err(reason) => fixed(Answer::Refused(reason)),
        };
        let (mut reading, share) = match query.clone() {
            Query::Variable { path, scope } => {
                watched(self.of_variables(scope, |namespace| DataQuery::Variable { namespace, path }))
            }
            Query::Variables { prefix, scope } => {
                watched(self.of_variables(scope, |namespace| DataQuery::Variables { namespace, prefix }))
            }
            Query::Service { name, scope } => watched(self.of_services(scope, DataQuery::Service { name })),
            Query::Services { scope } => watched(self.of_services(scope, DataQuery::Services)),
            Query::File { path } => (self.file(&path), None),
            Query::Addresses => fixed(local::addresses()),
            Query::Consul(query) => {
                (self.spawn(|to| consul::follow(self.task.clone(), self.spec.clone(), query, to)), None)
            }
            Query::Vault(query) => {
                let (task, spec) = (self.task.clone(), self.spec.clone());
                (self.spawn(|to| vault::follow(task, spec, self.phase, query, to)), None)
            }
        };
        reading.mark_changed();
        Feed { reading, answer: None, _share: share }
    }

    /// Runs `follow` for as long as its readings are listened to.
    fn spawn<F>(&self, follow: impl FnOnce(watch::Sender<Reading>) -> F) -> watch::Receiver<Reading>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (sender, reading) = watch::channel(Reading::default());
        let following = follow(sender.clone());
        self.task.alloc.context.workers.spawn(async move {
            tokio::select! {
                biased;
                () = sender.closed() => {}
                () = following => {}
            }
        });
        reading
    }

    fn namespace(&self) -> String {
        self.task.alloc.read().allocation.namespace.clone()
    }

    fn namespace_in(&self, scope: Scope) -> Result<String, String> {
        let own = &self.task.alloc.context.region;
        if scope.region.is_some_and(|region| region != *own) {
            return Err(format!("a template can read only from its own region, {own:?}"));
        }
        Ok(scope.namespace.unwrap_or_else(|| self.namespace()))
    }

    fn of_variables(&self, scope: Scope, query: impl FnOnce(String) -> DataQuery) -> Result<Key, String> {
        let spec = &self.spec.spec;
        let reader = [spec.job().id.clone(), spec.group().name.clone(), self.spec.name.clone()];
        Ok(Key { query: query(self.namespace_in(scope)?), namespace: self.namespace(), reader: Some(reader) })
    }

    fn of_services(&self, scope: Scope, query: DataQuery) -> Result<Key, String> {
        let namespace = self.namespace();
        if self.namespace_in(scope)? != namespace {
            return Err(format!("a template can read only the services of its own namespace, {namespace:?}"));
        }
        Ok(Key { query, namespace, reader: None })
    }

    fn file(&self, path: &str) -> watch::Receiver<Reading> {
        let context = &self.task.alloc.context;
        let is_absolute = Path::new(path).is_absolute();
        let files = match context.config.template.disable_file_sandbox && is_absolute {
            true => Files::unconfined(),
            false => Files::of(self.task, &self.spec.driver),
        };
        // A task with a root of its own is told that the shared folder is `/alloc`.
        let located = match path.strip_prefix('/') {
            Some(shared) if shared.starts_with("alloc/") => shared.into(),
            _ => files.locate(path),
        };
        let is_awaited = self.destinations.contains(&located);
        let (sender, reading) = watch::channel(Reading::default());
        context.workers.spawn(local::follow_file(files, located, is_awaited, sender));
        reading
    }
}
