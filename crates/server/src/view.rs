//! The latest state, and those who wait for it to change.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;
use yurta_state::{Change, State};

use crate::{Topic, lock};

/// Where the state machine publishes, and everyone else reads.
pub(crate) struct View {
    state: Mutex<Arc<State>>,
    watchers: Mutex<Watchers>,
    feeds: Mutex<Vec<Weak<dyn Follow>>>,
}

#[derive(Default)]
struct Watchers {
    by_topic: HashMap<Topic, HashMap<u64, Arc<Notify>>>,
    last_id: u64,
}

impl View {
    pub(crate) fn new(state: State) -> Self {
        Self { state: Mutex::new(Arc::new(state)), watchers: Mutex::default(), feeds: Mutex::default() }
    }

    pub(crate) fn state(&self) -> Arc<State> {
        lock(&self.state).clone()
    }

    /// Makes `state` the latest, and then wakes those whom the writes that led to it concern.
    pub(crate) fn publish<'a>(&self, state: State, writes: impl Iterator<Item = &'a [Change]>) {
        let capacity = state.capacity_index();
        let earlier = self.swap(state);
        let feeds: Vec<_> = lock(&self.feeds).iter().filter_map(Weak::upgrade).collect();
        let mut topics = HashSet::new();
        if capacity != earlier.capacity_index() {
            topics.insert(Topic::Capacity);
        }
        for changes in writes {
            feeds.iter().for_each(|feed| feed.note(changes));
            for change in changes {
                Topic::each_of(change, |topic| _ = topics.insert(topic));
            }
        }
        let watchers = lock(&self.watchers);
        let concerned = topics.iter().filter_map(|topic| watchers.by_topic.get(topic));
        concerned.flat_map(HashMap::values).for_each(|signal| signal.notify_one());
    }

    /// Publishes a state in which anything may have changed. Feeds are not told: only a leader has them, and its
    /// loops start again after a restore.
    pub(crate) fn replace(&self, state: State) {
        self.swap(state);
        lock(&self.watchers)
            .by_topic
            .values()
            .flat_map(HashMap::values)
            .for_each(|signal| signal.notify_one());
    }

    pub(crate) fn watch(self: &Arc<Self>, topics: impl IntoIterator<Item = Topic>) -> Watch {
        let (topics, signal): (Vec<_>, _) = (topics.into_iter().collect(), Arc::new(Notify::new()));
        let mut watchers = lock(&self.watchers);
        watchers.last_id += 1;
        let id = watchers.last_id;
        for topic in &topics {
            watchers.by_topic.entry(topic.clone()).or_default().insert(id, signal.clone());
        }
        Watch { view: self.clone(), id, topics, signal }
    }

    /// Collects the keys that `pick` finds in later changes.
    pub(crate) fn feed<K: Ord + Send + 'static>(&self, pick: fn(&Change) -> Option<K>) -> Arc<Feed<K>> {
        let feed = Arc::new(Feed { pick, keys: Mutex::default(), signal: Notify::new() });
        let mut feeds = lock(&self.feeds);
        feeds.retain(|feed| feed.strong_count() > 0);
        feeds.push(Arc::downgrade(&feed) as _);
        feed
    }

    /// The earlier state is handed back so that it is freed outside the lock.
    fn swap(&self, state: State) -> Arc<State> {
        std::mem::replace(&mut lock(&self.state), Arc::new(state))
    }
}

/// A subscription to some topics. Make it before reading the state, and no change can slip between the two.
pub struct Watch {
    view: Arc<View>,
    id: u64,
    topics: Vec<Topic>,
    signal: Arc<Notify>,
}

impl Watch {
    /// Waits until a topic has changed since the watch was made or this last returned. Cancelling loses nothing.
    pub async fn changed(&mut self) {
        self.signal.notified().await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let by_topic = &mut lock(&self.view.watchers).by_topic;
        for topic in &self.topics {
            let Some(signals) = by_topic.get_mut(topic) else { continue };
            signals.remove(&self.id);
            if signals.is_empty() {
                by_topic.remove(topic);
            }
        }
    }
}

trait Follow: Send + Sync {
    fn note(&self, changes: &[Change]);
}

/// Tells a loop which things have changed, so that it need not look at the rest. It holds each key once.
pub(crate) struct Feed<K> {
    pick: fn(&Change) -> Option<K>,
    keys: Mutex<BTreeSet<K>>,
    signal: Notify,
}

impl<K> Feed<K> {
    /// The keys that have changed since the last call. Read the state after this, not before.
    pub(crate) fn take(&self) -> BTreeSet<K> {
        std::mem::take(&mut lock(&self.keys))
    }

    /// Waits until there may be something to take.
    pub(crate) async fn changed(&self) {
        self.signal.notified().await;
    }
}

impl<K: Ord + Send> Follow for Feed<K> {
    fn note(&self, changes: &[Change]) {
        let mut keys = lock(&self.keys);
        keys.extend(changes.iter().filter_map(self.pick));
        if !keys.is_empty() {
            self.signal.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use yurta_model::JobKey;

    use super::*;

    fn publish_job(view: &View, id: &str) {
        view.publish(State::default(), [[Change::Job(JobKey::new("default", id))].as_slice()].into_iter());
    }

    #[test]
    fn a_write_wakes_only_those_who_watch_it() {
        let view = Arc::new(View::new(State::default()));
        let job = |id| Topic::Job(JobKey::new("default", id));
        let mut watches = [job("web"), Topic::Jobs, job("db"), Topic::Nodes].map(|topic| view.watch([topic]));
        let mut woken = || watches.each_mut().map(|watch| watch.changed().now_or_never().is_some());
        publish_job(&view, "web");
        assert_eq!(woken(), [true, true, false, false]);
        assert_eq!(woken(), [false; 4]);
        view.replace(State::default());
        assert_eq!(woken(), [true; 4]);
    }

    #[test]
    fn watchers_leave_nothing_behind() {
        let view = Arc::new(View::new(State::default()));
        let (first, mut second) =
            (view.watch([Topic::Jobs, Topic::Jobs, Topic::Nodes]), view.watch([Topic::Jobs]));
        drop(first);
        publish_job(&view, "web");
        assert!(second.changed().now_or_never().is_some());
        drop(second);
        assert!(lock(&view.watchers).by_topic.is_empty());
    }

    #[test]
    fn a_feed_names_each_changed_thing_once() {
        let view = View::new(State::default());
        let feed =
            view.feed(|change| if let Change::Job(job) = change { Some(job.id.clone()) } else { None });
        ["web", "db", "web"].into_iter().for_each(|id| publish_job(&view, id));
        assert_eq!(feed.take(), BTreeSet::from(["web".into(), "db".into()]));
        assert!(feed.take().is_empty());
    }
}
