//! Carries a task's output from its pipes into its log files.

use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;

use crate::rotation::RotatingLog;

/// Half of what a pipe holds: few calls, and little memory.
const CHUNK: usize = 32 << 10;
/// More than the largest pipe holds, so that only a writer that survived the kill is cut short.
const LAST_CHUNKS: usize = 64;

/// Standard output or standard error.
pub(super) struct Output {
    /// `None` once every writer has closed it.
    pub(super) pipe: Option<PipeReader>,
    pub(super) log: RotatingLog,
    /// The first failure to write. The task is not held up by a full disk: its output is dropped.
    pub(super) failure: Option<io::Error>,
}

impl Output {
    /// Also returns the end that the task writes to.
    pub(super) fn new(log: RotatingLog) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        Ok((Self { pipe: Some(reader), log, failure: None }, writer.into()))
    }

    /// Copies one chunk, and says whether there was one.
    pub(super) fn copy(&mut self) -> bool {
        let Some(pipe) = &mut self.pipe else { return false };
        let mut chunk = [0; CHUNK];
        match pipe.read(&mut chunk) {
            Ok(length @ 1..) => {
                if let Err(error) = self.log.write(&chunk[..length]) {
                    self.failure.get_or_insert(error);
                }
                return true;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => self.pipe = None,
        }
        false
    }

    /// Copies what the ended task left in the pipe.
    pub(super) fn drain(&mut self) {
        for _ in 0..LAST_CHUNKS {
            if !self.copy() {
                break;
            }
        }
    }
}
