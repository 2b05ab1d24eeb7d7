//! The source of the event stream: a short history, and those who follow it.

mod acl;
mod event;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::broadcast::{self, error::RecvError};
use yurta_config::ServerConfig;
use yurta_model::Index;
use yurta_state::{Command, Outcome, State};

pub use event::{Event, Events, Row};

use crate::{Server, lock};

/// How many writes a reader may fall behind. It is well above what is applied in one batch, so that a burst does
/// not cut off a reader that keeps up. All readers share these writes.
const MOST_BEHIND: usize = 4096;
/// And how many events, since one write can have thousands, and each keeps a row in memory.
const MOST_EVENTS_BEHIND: usize = 65_536;

/// Why there are no more events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EventError {
    #[error("the event stream is turned off: set `enable_event_broker = true` in the server block")]
    Disabled,
    #[error("the subscription fell too far behind and has missed events: read the state and subscribe again")]
    TooSlow,
    #[error("the subscription was closed by the server: subscribe again")]
    Closed,
}

/// Which events a reader wants.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventFilter {
    /// `None` is all. Events that are in no namespace always pass.
    pub namespace: Option<String>,
    /// Topics and keys, where `*` is any. An empty list is all.
    pub topics: Vec<(String, String)>,
}

impl EventFilter {
    fn passes(&self, event: &Event) -> bool {
        let wanted = |(topic, key): &(String, String)| {
            (topic == "*" || topic == event.topic())
                && (key == "*" || *key == event.key() || event.filter_keys().contains(key))
        };
        self.namespace.as_ref().is_none_or(|own| ["", own].contains(&event.namespace()))
            && (self.topics.is_empty() || self.topics.iter().any(wanted))
    }
}

/// Keeps the events of the latest writes.
pub(crate) struct Broker {
    enabled: bool,
    capacity: usize,
    inner: Mutex<Inner>,
}

struct Inner {
    history: VecDeque<Arc<Events>>,
    /// The writes that some reader may have yet to take. Only this and `history` keep them.
    unread: VecDeque<Arc<Events>>,
    /// `None` after shutdown.
    live: Option<broadcast::Sender<Weak<Events>>>,
}

impl Inner {
    /// Lets go of the writes that are too far behind to wait for, and of all if nobody listens.
    fn forget_unread(&mut self) {
        let is_heard = self.live.as_ref().is_some_and(|live| live.receiver_count() > 0);
        let mut events = 0;
        let newest = self.unread.iter().rev().take(if is_heard { MOST_BEHIND } else { 0 });
        let kept = newest.take_while(|write| {
            let has_room = events < MOST_EVENTS_BEHIND;
            events += write.events.len();
            has_room
        });
        let surplus = self.unread.len() - kept.count();
        self.unread.drain(..surplus);
    }
}

impl Broker {
    pub(crate) fn new(config: &ServerConfig) -> Self {
        let inner = Inner {
            history: VecDeque::new(),
            unread: VecDeque::new(),
            live: Some(broadcast::Sender::new(MOST_BEHIND)),
        };
        Self { enabled: config.enable_event_broker, capacity: config.event_buffer_size, inner: inner.into() }
    }

    /// Applies a command, and adds what it did to `told`.
    pub(crate) fn apply(&self, state: &mut State, command: Command, told: &mut Vec<Events>) -> Outcome {
        let Some(kind) = event::kind_of(&command.op).filter(|_| self.enabled) else {
            return yurta_state::apply(state, command);
        };
        let before = event::Before::of(state, &command.op);
        let applied = yurta_state::apply(state, command)?;
        let events = event::events_of(kind, &before, state, &applied.changes);
        if !events.is_empty() {
            told.push(Events { index: applied.index, events });
        }
        Ok(applied)
    }

    /// Call it after the state is published, so that a reader of an event finds what it tells of.
    pub(crate) fn publish(&self, writes: Vec<Events>) {
        let mut inner = lock(&self.inner);
        inner.forget_unread();
        for events in writes.into_iter().map(Arc::new) {
            inner.history.push_back(events.clone());
            if inner.history.len() > self.capacity {
                inner.history.pop_front();
            }
            // It fails when nobody listens.
            if inner.live.as_ref().is_some_and(|live| live.send(Arc::downgrade(&events)).is_ok()) {
                inner.unread.push_back(events);
            }
        }
    }

    /// Ends the present subscriptions, when the state has changed in ways that no event tells of.
    pub(crate) fn interrupt(&self) {
        let mut inner = lock(&self.inner);
        inner.history.clear();
        inner.live = inner.live.take().map(|_| broadcast::Sender::new(MOST_BEHIND));
    }

    /// Ends the present subscriptions, and keeps the history for readers that come back.
    pub(crate) fn dismiss_readers(&self) {
        let mut inner = lock(&self.inner);
        inner.live = inner.live.take().map(|_| broadcast::Sender::new(MOST_BEHIND));
    }

    /// Ends all subscriptions.
    pub(crate) fn close(&self) {
        lock(&self.inner).live = None;
    }

    fn subscribe(&self, from: Index, filter: EventFilter) -> Result<Subscription, EventError> {
        if !self.enabled {
            return Err(EventError::Disabled);
        }
        let inner = lock(&self.inner);
        let live = inner.live.as_ref().ok_or(EventError::Closed)?.subscribe();
        Ok(Subscription { from, filter, history: inner.history.clone(), live: Ok(live) })
    }
}

impl Server {
    /// Follows the events of the write `index` and of later ones, starting at the oldest that is still kept.
    pub fn subscribe(&self, index: Index, filter: EventFilter) -> Result<Subscription, EventError> {
        self.0.events.subscribe(index, filter)
    }
}

/// One reader's place in the stream.
pub struct Subscription {
    from: Index,
    filter: EventFilter,
    history: VecDeque<Arc<Events>>,
    /// An error is for good, so that no reader carries on past a gap.
    live: Result<broadcast::Receiver<Weak<Events>>, EventError>,
}

impl Subscription {
    /// The wanted events of the next write that has any. Cancelling loses nothing.
    pub async fn next(&mut self) -> Result<Events, EventError> {
        loop {
            let write = self.next_write().await?;
            let wanted =
                write.events.iter().filter(|event| write.index >= self.from && self.filter.passes(event));
            let events: Vec<_> = wanted.cloned().collect();
            if !events.is_empty() {
                return Ok(Events { index: write.index, events });
            }
        }
    }

    async fn next_write(&mut self) -> Result<Arc<Events>, EventError> {
        if let Some(write) = self.history.pop_front() {
            return Ok(write);
        }
        let error = match self.live.as_mut().map_err(|error| *error)?.recv().await {
            Ok(write) => match write.upgrade() {
                Some(write) => return Ok(write),
                None => EventError::TooSlow,
            },
            Err(RecvError::Lagged(_)) => EventError::TooSlow,
            Err(RecvError::Closed) => EventError::Closed,
        };
        self.live = Err(error);
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn publish(broker: &Broker, indexes: std::ops::RangeInclusive<Index>) {
        let event = Event { kind: "NodeRegistration", row: Row::Node(Arc::default()), deleted: false };
        broker.publish(indexes.map(|index| Events { index, events: vec![event.clone()] }).collect());
    }

    fn next(subscription: &mut Subscription) -> Option<Result<Index, EventError>> {
        Some(tokio::task::unconstrained(subscription.next()).now_or_never()?.map(|events| events.index))
    }

    #[test]
    fn a_reader_starts_at_its_index_or_at_the_oldest_write_that_is_kept() {
        let broker = Broker::new(&ServerConfig { event_buffer_size: 3, ..ServerConfig::default() });
        publish(&broker, 1..=5);
        let mut readers = [0, 4, 7].map(|from| broker.subscribe(from, EventFilter::default()).unwrap());
        publish(&broker, 6..=7);
        let read =
            readers.each_mut().map(|reader| std::iter::from_fn(|| next(reader)?.ok()).collect::<Vec<_>>());
        assert_eq!(read, [vec![3, 4, 5, 6, 7], vec![4, 5, 6, 7], vec![7]]);
        broker.close();
        assert_eq!(next(&mut readers[0]), Some(Err(EventError::Closed)));
    }

    #[test]
    fn a_dismissed_reader_can_go_on_from_where_it_was() {
        let broker = Broker::new(&ServerConfig::default());
        let mut reader = broker.subscribe(0, EventFilter::default()).unwrap();
        publish(&broker, 1..=1);
        broker.dismiss_readers();
        assert_eq!([next(&mut reader), next(&mut reader)], [Some(Ok(1)), Some(Err(EventError::Closed))]);
        publish(&broker, 2..=2);
        let mut reader = broker.subscribe(1, EventFilter::default()).unwrap();
        assert_eq!([next(&mut reader), next(&mut reader)], [Some(Ok(1)), Some(Ok(2))]);
    }

    #[test]
    fn a_slow_reader_is_cut_off_for_good() {
        let broker = Broker::new(&ServerConfig::default());
        let mut reader = broker.subscribe(0, EventFilter::default()).unwrap();
        publish(&broker, 0..=MOST_BEHIND as Index);
        assert_eq!([next(&mut reader), next(&mut reader)], [Some(Err(EventError::TooSlow)); 2]);
    }

    #[test]
    fn large_writes_are_not_kept_for_a_reader_that_has_stalled() {
        let broker = Broker::new(&ServerConfig { event_buffer_size: 1, ..ServerConfig::default() });
        let mut reader = broker.subscribe(0, EventFilter::default()).unwrap();
        let node = Arc::<yurta_model::Node>::default();
        let event = Event { kind: "NodeRegistration", row: Row::Node(node.clone()), deleted: false };
        for index in 0..10 {
            broker.publish(vec![Events { index, events: vec![event.clone(); MOST_EVENTS_BEHIND / 2] }]);
        }
        assert!(Arc::strong_count(&node) < 2 * MOST_EVENTS_BEHIND);
        assert_eq!(next(&mut reader), Some(Err(EventError::TooSlow)));
    }

    #[test]
    fn a_broker_that_is_off_says_so() {
        let broker = Broker::new(&ServerConfig { enable_event_broker: false, ..ServerConfig::default() });
        assert_eq!(broker.subscribe(0, EventFilter::default()).err(), Some(EventError::Disabled));
    }
}
