//! One output stream of a task, kept as numbered files of bounded size.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::{LogLimits, Logs};

/// A place in a stream's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) index: u64,
    offset: u64,
}

/// What an exit says if writing a log had failed.
pub(crate) fn dropped(error: &io::Error) -> String {
    format!("some output could not be written to the logs: {error}")
}

/// Writes `TASK.STREAM.0`, `TASK.STREAM.1` and so on, and carries on after an earlier run.
///
/// The task can write to the folder, so no symbolic link in it is ever followed.
pub(crate) struct RotatingLog {
    folder: OwnedFd,
    prefix: String,
    limits: LogLimits,
    /// Opened when first needed, so that disabled logs make no file.
    file: Option<File>,
    end: Position,
    at_line_start: bool,
}

impl RotatingLog {
    /// The task's standard output and standard error.
    pub(crate) fn open_both(logs: &Logs, task: &str) -> io::Result<[Self; 2]> {
        let open = |stream| {
            Self::open(logs, format!("{task}.{stream}.")).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot keep logs in {}: {error}", logs.dir.display()))
            })
        };
        Ok([open("stdout")?, open("stderr")?])
    }

    fn open(logs: &Logs, prefix: String) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let folder = rustix::fs::open(&logs.dir, flags, Mode::empty())?;
        let mut log = Self {
            folder,
            prefix,
            limits: logs.limits,
            file: None,
            end: Position::default(),
            at_line_start: true,
        };
        log.end.index = log.indexes().max().unwrap_or(0);
        log.end.offset = log.size_of(log.end.index);
        if !logs.limits.disabled {
            log.file = Some(log.open_last()?);
        }
        Ok(log)
    }

    /// Takes effect with the next write, but files beyond the new count go at once.
    pub(crate) fn set_limits(&mut self, limits: LogLimits) {
        self.limits = limits;
        self.prune();
    }

    /// Appends `bytes`. A file never passes its limit, and ends with a whole line where it can.
    pub(crate) fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() && !self.limits.disabled {
            let mut file = self.file.take().map_or_else(|| self.open_last(), Ok)?;
            let room = self.limits.max_file_bytes.max(1).saturating_sub(self.end.offset);
            let may_wait = self.at_line_start && self.end.offset > 0;
            let (now, later) = bytes.split_at(fitting(bytes, room, may_wait));
            file.write_all(now)?;
            self.end.offset += now.len() as u64;
            self.at_line_start = now.last().map_or(self.at_line_start, |last| *last == b'\n');
            if later.is_empty() {
                self.file = Some(file);
            } else {
                let index = self.end.index.checked_add(1).ok_or(io::ErrorKind::FileTooLarge)?;
                self.end = Position { index, offset: 0 };
            }
            bytes = later;
        }
        Ok(())
    }

    /// Where the next byte goes.
    pub(crate) fn end(&self) -> Position {
        self.end
    }

    /// How many bytes the files hold after `position`.
    pub(crate) fn bytes_after(&self, position: Position) -> u64 {
        let sizes = self.indexes().filter(|index| *index >= position.index).map(|index| self.size_of(index));
        sizes.fold(0, u64::saturating_add).saturating_sub(position.offset)
    }

    fn open_last(&mut self) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND | OFlags::CLOEXEC;
        let guards = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
        let name = self.name(self.end.index);
        let file = File::from(rustix::fs::openat(&self.folder, &name, flags | guards, Mode::from(0o644))?);
        let found = file.metadata()?;
        if !found.is_file() {
            return Err(io::Error::other(format!("{name} is not a regular file")));
        }
        self.end.offset = found.len();
        self.prune();
        Ok(file)
    }

    fn prune(&self) {
        let oldest = self.end.index.saturating_sub(u64::from(self.limits.max_files.saturating_sub(1)));
        for index in self.indexes().filter(|index| *index < oldest) {
            // A file that stays is tried again at the next rotation.
            let _ = rustix::fs::unlinkat(&self.folder, self.name(index), AtFlags::empty());
        }
    }

    fn indexes(&self) -> impl Iterator<Item = u64> {
        let entries = Dir::read_from(&self.folder).into_iter().flatten().map_while(Result::ok);
        entries.filter_map(|entry| entry.file_name().to_str().ok()?.strip_prefix(&self.prefix)?.parse().ok())
    }

    fn size_of(&self, index: u64) -> u64 {
        let found = rustix::fs::statat(&self.folder, self.name(index), AtFlags::SYMLINK_NOFOLLOW);
        found.map_or(0, |found| found.st_size.try_into().unwrap_or(0))
    }

    fn name(&self, index: u64) -> String {
        format!("{}{index}", self.prefix)
    }
}

/// How many of `bytes` go into a file with `room` left. With `may_wait`, a line may begin the next file.
fn fitting(bytes: &[u8], room: u64, may_wait: bool) -> usize {
    let room = usize::try_from(room).unwrap_or(usize::MAX);
    if bytes.len() <= room {
        return bytes.len();
    }
    match bytes.iter().take(room).rposition(|byte| *byte == b'\n') {
        Some(line_end) => line_end + 1,
        None if may_wait => 0,
        None => room,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;

    fn limits(max_files: u32, max_file_bytes: u64) -> LogLimits {
        LogLimits { max_files, max_file_bytes, disabled: false }
    }

    fn open(dir: &Path, limits: LogLimits) -> io::Result<RotatingLog> {
        RotatingLog::open(&Logs { dir: dir.into(), limits }, "t.stdout.".into())
    }

    fn files(dir: &Path) -> Vec<String> {
        (0..400).filter_map(|index| fs::read_to_string(dir.join(format!("t.stdout.{index}"))).ok()).collect()
    }

    #[test]
    fn files_end_with_whole_lines_and_the_oldest_go() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = open(dir.path(), limits(2, 10)).unwrap();
        log.write(b"one\ntwo\nthree\nfour\nfive\n").unwrap();
        assert_eq!(files(dir.path()), ["three\n", "four\nfive\n"]);
        log.set_limits(limits(1, 4));
        assert_eq!(files(dir.path()), ["four\nfive\n"]);
        log.write(b"six\n").unwrap();
        assert_eq!(files(dir.path()), ["six\n"]);
    }

    #[test]
    fn disabled_logs_make_no_file_until_they_are_enabled() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = open(dir.path(), LogLimits { disabled: true, ..limits(2, 10) }).unwrap();
        log.write(b"lost\n").unwrap();
        assert!(files(dir.path()).is_empty());
        log.set_limits(limits(2, 10));
        log.write(b"kept\n").unwrap();
        assert_eq!(files(dir.path()), ["kept\n"]);
    }

    #[test]
    fn a_link_in_place_of_a_log_is_not_followed() {
        let dir = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(dir.path().join("other"), dir.path().join("t.stdout.0")).unwrap();
        assert!(open(dir.path(), limits(2, 10)).is_err());
        assert!(!dir.path().join("other").exists());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn nothing_is_lost_and_no_file_is_too_big(
            writes in prop::collection::vec(("[ab\n]{0,30}", any::<bool>()), 0..10),
            size in 1..20u64,
        ) {
            let dir = tempfile::tempdir().unwrap();
            let mut log = open(dir.path(), limits(400, size)).unwrap();
            for (text, reopen) in &writes {
                let before = log.end();
                log.write(text.as_bytes()).unwrap();
                if *reopen {
                    log = open(dir.path(), limits(400, size)).unwrap();
                }
                prop_assert_eq!(log.bytes_after(before), text.len() as u64);
            }
            let files = files(dir.path());
            prop_assert!(files.iter().all(|file| file.len() as u64 <= size));
            prop_assert_eq!(files.concat(), writes.into_iter().map(|(text, _)| text).collect::<String>());
        }
    }
}
