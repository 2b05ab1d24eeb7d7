//! Notices when the engine has rotated output away before it was copied.
//!
//! The engine does not say so: its stream just jumps. A pause of the task looks the same, but after a pause
//! the engine still has the entry before it. Asking costs a request, so only some jumps are suspected.

use yurta_model::Timestamp;

/// The engine cannot fill a log file in less.
const SHORTEST_JUMP_NANOS: i64 = 10_000_000;
/// How long after a notice no other is written.
const QUIET_NANOS: i64 = 10_000_000_000;
/// A task that has written this much since the last suspicion may be in a burst.
const BURST_BYTES: usize = 64 << 10;

/// Two entries that were read one after the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Jump {
    from: Timestamp,
    to: Timestamp,
}

#[derive(Default)]
pub(super) struct GapWatch {
    /// When the latest entry was written, and when it was read.
    latest: Option<(Timestamp, Timestamp)>,
    bytes: usize,
    quiet_until: Timestamp,
}

impl GapWatch {
    /// Carries on after a time in which nothing was read.
    pub(super) fn resume(&mut self, copied: Option<Timestamp>) {
        self.latest = copied.map(|written| (written, Timestamp(i64::MAX)));
    }

    /// Takes note of an entry, and returns the jump before it if that is worth a question to the engine.
    pub(super) fn see(&mut self, written: Timestamp, bytes: usize, now: Timestamp) -> Option<Jump> {
        if self.latest.is_some_and(|(latest, _)| written <= latest) {
            return None;
        }
        self.bytes = self.bytes.saturating_add(bytes);
        let (from, read) = self.latest.replace((written, now))?;
        let is_jump = written.0.saturating_sub(from.0) >= SHORTEST_JUMP_NANOS && from >= self.quiet_until;
        (is_jump && (read > written || self.bytes >= BURST_BYTES)).then(|| {
            self.bytes = 0;
            Jump { from, to: written }
        })
    }

    /// The line for the task's log, given the time of the oldest entry that the engine has.
    pub(super) fn judge(&mut self, Jump { from, to }: Jump, oldest: Timestamp) -> Option<String> {
        (oldest > from).then(|| {
            self.quiet_until = Timestamp(to.0.saturating_add(QUIET_NANOS));
            format!(
                "yurta: output after {from} may be missing: Docker rotated its log before it could be copied. \
                 Raise `max-size` in the task's `logging` block.\n"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(count: i64) -> Timestamp {
        Timestamp(count * 1_000_000)
    }

    #[test]
    fn a_calm_task_that_is_read_in_time_raises_no_question() {
        let mut watch = GapWatch::default();
        assert!((0..100).all(|step| watch.see(millis(step * 50), 80, millis(step * 50 + 2)).is_none()));
    }

    #[test]
    fn a_jump_is_a_loss_only_if_the_engine_no_longer_has_its_beginning() {
        let mut watch = GapWatch::default();
        watch.resume(Some(millis(10)));
        assert_eq!(watch.see(millis(5), 80, millis(900)), None);
        let jump = watch.see(millis(500), 80, millis(900)).unwrap();
        assert_eq!(watch.judge(jump, millis(5)), None);
        assert!(watch.judge(jump, millis(300)).unwrap().contains("may be missing"));
        assert_eq!(watch.see(millis(800), BURST_BYTES, millis(901)), None);
    }
}
