//! Copies a container's output from the engine into the task's log files, each byte once.
//!
//! The engine can replay its log from a given second. A checkpoint pairs the last entry copied with the
//! place in the files where it ended. After a crash, the replay skips entries up to that one, and then as
//! many bytes as the files have gained since. So checkpoints may be rare.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::query_parameters::LogsOptions;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use yurta_model::Timestamp;

use super::engine;
use super::gaps::{GapWatch, Jump};
use crate::background::blocking;
use crate::rotation::{Position, RotatingLog};
use crate::{DriverError, LogLimits, Logs, TaskId, records};

const CHECKPOINT_RECORD: &str = "logs.json";
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
const BATCH_ENTRIES: usize = 1024;
/// Lets a batch gather.
const BATCH_PAUSE: Duration = Duration::from_millis(2);

/// The last entry copied: its time, and its rank among the entries of that time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Cursor {
    time: Timestamp,
    rank: u64,
}

impl Cursor {
    fn then(self, time: Timestamp) -> Self {
        Self { time, rank: if time == self.time { self.rank + 1 } else { 1 } }
    }
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    logs: Logs,
    streams: [Mark; 2],
}

/// A [`Stream`] at a checkpoint.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mark {
    copied: Cursor,
    end: Position,
    surplus: u64,
}

/// Standard output or standard error. The engine stamps each by itself, so each has its own cursor.
struct Stream {
    log: RotatingLog,
    copied: Cursor,
    /// How far a replay has come, until it passes `copied`.
    replay: Option<Cursor>,
    /// Bytes after `copied` that the files hold already.
    surplus: u64,
}

impl Stream {
    /// The part of an entry that has not been copied.
    fn fresh<'a>(&mut self, time: Timestamp, text: &'a [u8], now: Timestamp) -> &'a [u8] {
        // Docker 20.10 replays unasked when it rotates its log. An early entry is new only if the clock
        // has been set back, and then the cursor lies in the future.
        if self.replay.is_none() && time < self.copied.time && self.copied.time <= now {
            self.replay = Some(Cursor::default());
        }
        self.replay = self.replay.map(|replay| replay.then(time)).filter(|replay| *replay <= self.copied);
        if self.replay.is_some() {
            return &[];
        }
        self.copied = self.copied.then(time);
        let known = text.len().min(self.surplus.try_into().unwrap_or(usize::MAX));
        self.surplus -= known as u64;
        &text[known..]
    }
}

struct Sink {
    state_dir: PathBuf,
    logs: Logs,
    streams: [Stream; 2],
    saved_at: Instant,
    failure: Option<io::Error>,
    gaps: GapWatch,
}

impl Sink {
    /// Carries on from the checkpoint. Without one, it begins with `logs`, if there are any.
    fn open(id: &TaskId, logs: Option<Logs>) -> io::Result<Option<Self>> {
        let saved: Option<Checkpoint> = records::read(&id.state_dir, CHECKPOINT_RECORD)?;
        let Some(logs) = saved.as_ref().map(|saved| saved.logs.clone()).or(logs) else { return Ok(None) };
        let mut marks = saved.iter().flat_map(|saved| saved.streams);
        let streams = RotatingLog::open_both(&logs, &id.name)?.map(|log| {
            let Mark { copied, end, surplus } =
                marks.next().unwrap_or(Mark { copied: Cursor::default(), end: log.end(), surplus: 0 });
            Stream { surplus: surplus.saturating_add(log.bytes_after(end)), log, copied, replay: None }
        });
        let mut sink = Self {
            state_dir: id.state_dir.clone(),
            logs,
            streams,
            saved_at: Instant::now(),
            failure: None,
            gaps: GapWatch::default(),
        };
        if saved.is_none() {
            sink.save()?;
        }
        Ok(Some(sink))
    }

    /// Prepares for a replay, and says from which second it must start.
    fn rewind(&mut self) -> i32 {
        self.streams.iter_mut().for_each(|stream| stream.replay = Some(Cursor::default()));
        // The engine keeps one log, so what a silent stream may yet say comes after the other's cursor.
        let cursors = self.streams.iter().map(|stream| stream.copied).filter(|cursor| cursor.rank > 0);
        self.gaps.resume(cursors.clone().max().map(|cursor| cursor.time));
        cursors.min().and_then(|cursor| (cursor.time.0 / 1_000_000_000 - 1).try_into().ok()).unwrap_or(0)
    }

    /// Returns the first place where entries may be missing.
    fn append(&mut self, entries: &[LogOutput], now: Timestamp) -> Option<Jump> {
        let (mut fresh, mut jump) = ([Vec::new(), Vec::new()], None);
        for entry in entries {
            let which = usize::from(matches!(entry, LogOutput::StdErr { .. }));
            let stream = &mut self.streams[which];
            let (time, text) = unstamp(entry.as_ref()).unwrap_or((stream.copied.time, entry.as_ref()));
            fresh[which].extend_from_slice(stream.fresh(time, text, now));
            jump = jump.or(self.gaps.see(time, entry.as_ref().len(), now));
        }
        let mut is_due = self.saved_at.elapsed() > CHECKPOINT_INTERVAL;
        for (stream, bytes) in self.streams.iter_mut().zip(fresh) {
            let file = stream.log.end().index;
            if let Err(error) = stream.log.write(&bytes) {
                self.failure.get_or_insert(error);
                is_due = true;
            }
            // Rotation will remove the file that the checkpoint counts from.
            is_due |= stream.log.end().index != file;
        }
        if is_due && let Err(error) = self.save() {
            tracing::debug!(%error, "cannot record how far a container's logs are copied");
        }
        jump
    }

    /// Says on the task's standard error if the jump was a loss.
    fn report(&mut self, jump: Jump, oldest: Timestamp) {
        let Some(notice) = self.gaps.judge(jump, oldest) else { return };
        // The checkpoint must pass the notice, which no replay will bring.
        if let Err(error) = self.streams[1].log.write(notice.as_bytes()).and_then(|()| self.save()) {
            self.failure.get_or_insert(error);
        }
    }

    fn set_limits(&mut self, limits: LogLimits) -> io::Result<()> {
        self.logs.limits = limits;
        self.streams.iter_mut().for_each(|stream| stream.log.set_limits(limits));
        self.save()
    }

    fn save(&mut self) -> io::Result<()> {
        self.saved_at = Instant::now();
        let mark =
            |stream: &Stream| Mark { copied: stream.copied, end: stream.log.end(), surplus: stream.surplus };
        let checkpoint = Checkpoint { logs: self.logs.clone(), streams: self.streams.each_ref().map(mark) };
        records::write(&self.state_dir, CHECKPOINT_RECORD, &checkpoint)
    }
}

fn unstamp(entry: &[u8]) -> Option<(Timestamp, &[u8])> {
    let mut parts = entry.splitn(2, |byte| *byte == b' ');
    Some((engine::time(str::from_utf8(parts.next()?).ok()?)?, parts.next()?))
}

/// When the oldest entry that the engine still has was written.
async fn oldest_entry(docker: &Docker, container: &str) -> Option<Timestamp> {
    let options = LogsOptions { stdout: true, stderr: true, timestamps: true, ..LogsOptions::default() };
    let first = std::pin::pin!(docker.logs(container, Some(options))).try_next().await.ok()??;
    Some(unstamp(first.as_ref())?.0)
}

/// The copier of one container's output.
#[derive(Clone)]
pub(super) struct Collector(Arc<Mutex<Sink>>);

impl Collector {
    /// Begins with `logs` for a new run. For a recovered one, it is `None` if no logs were collected.
    pub(super) async fn open(id: &TaskId, logs: Option<Logs>) -> Result<Option<Self>, DriverError> {
        let id = id.clone();
        let sink = blocking(move || Sink::open(&id, logs)).await?;
        Ok(sink
            .map_err(DriverError::unavailable("collect logs"))?
            .map(|sink| Self(Arc::new(Mutex::new(sink)))))
    }

    /// Copies what is new. With `follow`, it goes on until the container stops. It may be cancelled.
    pub(super) async fn copy(&self, docker: &Docker, container: &str, follow: bool) -> Result<(), Error> {
        let since = self.with(Sink::rewind).await.unwrap_or(0);
        let options =
            LogsOptions { follow, since, stdout: true, stderr: true, timestamps: true, ..Default::default() };
        // Reading goes on during a write, so a flood is written in large batches. A follower that falls a
        // whole file behind the engine loses it.
        let (queue, mut queued) = mpsc::channel(BATCH_ENTRIES);
        let reading = async move {
            let mut entries = std::pin::pin!(docker.logs(container, Some(options)));
            while let Some(entry) = entries.try_next().await? {
                let _ = queue.send(entry).await;
            }
            Ok(())
        };
        let writing = async {
            let mut batch = Vec::new();
            while queued.recv_many(&mut batch, BATCH_ENTRIES).await > 0 {
                let entries = std::mem::take(&mut batch);
                if let Ok(Some(jump)) = self.with(move |sink| sink.append(&entries, Timestamp::now())).await
                    && let Some(oldest) = oldest_entry(docker, container).await
                {
                    let _ = self.with(move |sink| sink.report(jump, oldest)).await;
                }
                if queued.len() < BATCH_ENTRIES / 2 {
                    tokio::time::sleep(BATCH_PAUSE).await;
                }
            }
        };
        tokio::join!(reading, writing).0
    }

    pub(super) async fn set_limits(&self, limits: LogLimits) -> Result<(), DriverError> {
        let saved = self.with(move |sink| sink.set_limits(limits)).await?;
        saved.map_err(DriverError::unavailable("record the log limits"))
    }

    /// Why output was dropped, if any was.
    pub(super) async fn failure(&self) -> Option<String> {
        self.with(|sink| sink.failure.as_ref().map(crate::rotation::dropped)).await.ok()?
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Sink) -> T + Send + 'static,
    ) -> Result<T, DriverError> {
        let sink = Arc::clone(&self.0);
        blocking(move || work(&mut sink.lock().unwrap_or_else(PoisonError::into_inner))).await
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn entry(seconds: i64, is_error: bool, text: &str) -> LogOutput {
        let message = format!("{} {text}", Timestamp(seconds * 1_000_000_000)).into();
        if is_error { LogOutput::StdErr { message } } else { LogOutput::StdOut { message } }
    }

    #[test]
    fn an_early_entry_is_a_repeat_unless_the_clock_was_set_back() {
        let dir = tempfile::tempdir().unwrap();
        let id = TaskId { name: "t".into(), state_dir: dir.path().into(), ..TaskId::default() };
        let mut sink =
            Sink::open(&id, Some(Logs { dir: dir.path().into(), ..Logs::default() })).unwrap().unwrap();
        let repeating = [(7, "a"), (8, "b"), (7, "a"), (8, "b"), (9, "c")];
        sink.append(&repeating.map(|(time, text)| entry(time, false, text)), Timestamp(i64::MAX));
        sink.append(&[entry(2, false, "d")], Timestamp(3_000_000_000));
        assert_eq!(std::fs::read_to_string(dir.path().join("t.stdout.0")).unwrap(), "abcd");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 128,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn each_byte_is_copied_once_whenever_the_agent_dies(
            lines in prop::collection::vec((0..3i64, any::<bool>(), "[a-z ]{0,8}\n?"), 1..20),
            lives in prop::collection::vec((0..20usize, any::<bool>()), 0..6),
        ) {
            let dir = tempfile::tempdir().unwrap();
            let id = TaskId { name: "t".into(), state_dir: dir.path().into(), ..TaskId::default() };
            let limits = LogLimits { max_files: 100, max_file_bytes: 40, disabled: false };
            let mut now = 10;
            let log: Vec<_> = lines.iter().map(|(step, is_error, text)| {
                now += step;
                (now, entry(now, *is_error, text))
            }).collect();
            for (reach, saves) in lives.into_iter().chain([(log.len(), false)]) {
                let mut sink = Sink::open(&id, Some(Logs { dir: dir.path().into(), limits })).unwrap().unwrap();
                let since = i64::from(sink.rewind());
                for (_, entry) in log.iter().take(reach).filter(|(time, _)| *time >= since) {
                    sink.append(std::slice::from_ref(entry), Timestamp(i64::MAX));
                }
                if saves {
                    sink.save().unwrap();
                }
            }
            for (name, wanted) in [("stdout", false), ("stderr", true)] {
                let read = |index| std::fs::read_to_string(dir.path().join(format!("t.{name}.{index}"))).ok();
                let said = lines.iter().filter(|line| line.1 == wanted).map(|line| line.2.as_str());
                prop_assert_eq!((0..100).filter_map(read).collect::<String>(), said.collect::<String>());
            }
        }
    }

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<Checkpoint>("docker-logs");
    }
}
