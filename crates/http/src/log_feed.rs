//! Hands the agent's log lines to those who watch it through the API.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use tokio::sync::mpsc;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use yurta_rpc::{Channel, Fault, FaultKind, LogQuery, Reply};

const MAX_WATCHERS: usize = 32;
pub(crate) const CROWDED: &str = "too many callers watch this agent's log: end one";
/// Lines that one watcher may fall behind by. Later ones are dropped, so that logging never waits.
const MAX_WAITING_LINES: usize = 512;

/// How a line is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineFormat {
    pub json: bool,
    /// Whether it names the file and line that wrote it.
    pub located: bool,
}

/// Where the agent's logger and the API meet. A clone is another handle to the same feed.
#[derive(Clone, Default)]
pub struct LogFeed(Arc<Mutex<Vec<Watcher>>>);

struct Watcher {
    format: LineFormat,
    level: LevelFilter,
    lines: mpsc::Sender<Bytes>,
    dropped: Arc<AtomicU64>,
}

impl LogFeed {
    /// The lowest level that anybody wants in `format`. Tracing's cache of interests is rebuilt whenever that
    /// may have changed, so a logger need not ask for each line.
    pub fn level(&self, format: LineFormat) -> LevelFilter {
        let watchers = self.watchers();
        let levels = watchers.iter().filter(|watcher| watcher.format == format).map(|watcher| watcher.level);
        levels.max().unwrap_or(LevelFilter::OFF)
    }

    /// Gives a whole line to all who want it, without waiting for any.
    pub fn publish(&self, format: LineFormat, level: Level, line: &[u8]) {
        let line = Bytes::copy_from_slice(line);
        for watcher in self.watchers().iter().filter(|watcher| watcher.format == format) {
            if level <= watcher.level && watcher.lines.try_send(line.clone()).is_err() {
                watcher.dropped.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// Sends lines to a server that has asked for them, until it closes the channel.
    pub async fn serve(self, LogQuery { level, json, located }: LogQuery, channel: Channel) {
        let (mut reader, mut writer) = channel.split();
        let watch = self.watch(LineFormat { json, located }, level.parse().unwrap_or(LevelFilter::INFO));
        let verdict: Reply<()> =
            watch.as_ref().map(drop).ok_or_else(|| Fault::new(FaultKind::Unavailable, CROWDED));
        let (Ok(()), Some(mut watch)) = (writer.send(&verdict).await, watch) else { return };
        tokio::select! {
            _ = reader.receive::<()>() => {}
            () = async { while writer.send(&watch.next().await).await.is_ok() {} } => {}
        }
    }

    /// Starts to watch, unless too many do already.
    pub(crate) fn watch(&self, format: LineFormat, level: LevelFilter) -> Option<LogWatch> {
        let ((sender, lines), dropped) = (mpsc::channel(MAX_WAITING_LINES), Arc::default());
        let watcher = Watcher { format, level, lines: sender, dropped: Arc::clone(&dropped) };
        Some(self.watchers()).filter(|watchers| watchers.len() < MAX_WATCHERS)?.push(watcher);
        tracing::callsite::rebuild_interest_cache();
        Some(LogWatch { feed: self.clone(), format, lines, dropped })
    }

    fn watchers(&self) -> MutexGuard<'_, Vec<Watcher>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One watcher's end of the feed.
pub(crate) struct LogWatch {
    feed: LogFeed,
    format: LineFormat,
    lines: mpsc::Receiver<Bytes>,
    dropped: Arc<AtomicU64>,
}

impl LogWatch {
    /// All lines that wait, and then one that counts those that found no room. It is cancel-safe.
    pub(crate) async fn next(&mut self) -> Bytes {
        let mut lines = Vec::new();
        self.lines.recv_many(&mut lines, MAX_WAITING_LINES).await;
        if let dropped @ 1.. = self.dropped.swap(0, Ordering::Relaxed) {
            let message = format!("dropped {dropped} log lines, which came faster than they were read");
            let line = match self.format.json {
                true => format!("{}\n", serde_json::json!({"level": "WARN", "message": message})),
                false => format!("[WARN] monitor: {message}\n"),
            };
            lines.push(line.into());
        }
        lines.concat().into()
    }
}

impl Drop for LogWatch {
    fn drop(&mut self) {
        self.lines.close();
        self.feed.watchers().retain(|watcher| !watcher.lines.is_closed());
        tracing::callsite::rebuild_interest_cache();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: LineFormat = LineFormat { json: false, located: false };

    #[test]
    fn lines_are_wanted_only_while_somebody_watches() {
        let feed = LogFeed::default();
        let (info, debug) = (feed.watch(TEXT, LevelFilter::INFO), feed.watch(TEXT, LevelFilter::DEBUG));
        assert_eq!(feed.level(TEXT), LevelFilter::DEBUG);
        assert_eq!(feed.level(LineFormat { json: true, ..TEXT }), LevelFilter::OFF);
        drop(debug);
        assert_eq!(feed.level(TEXT), LevelFilter::INFO);
        drop(info);
        assert_eq!(feed.level(TEXT), LevelFilter::OFF);
    }

    #[test]
    fn only_so_many_may_watch() {
        let feed = LogFeed::default();
        let watches: Vec<_> = (0..100).filter_map(|_| feed.watch(TEXT, LevelFilter::INFO)).collect();
        assert_eq!(watches.len(), MAX_WATCHERS);
    }

    #[tokio::test]
    async fn a_slow_watcher_is_told_how_much_it_missed() {
        let feed = LogFeed::default();
        let mut watch = feed.watch(TEXT, LevelFilter::INFO).unwrap();
        feed.publish(TEXT, Level::DEBUG, b"unwanted\n");
        (0..MAX_WAITING_LINES + 3).for_each(|_| feed.publish(TEXT, Level::WARN, b"line\n"));
        let text = String::from_utf8(watch.next().await.into()).unwrap();
        let notice = text.strip_prefix(&"line\n".repeat(MAX_WAITING_LINES)).unwrap();
        assert!(notice.contains("dropped 3 log lines"), "{notice}");
    }
}
