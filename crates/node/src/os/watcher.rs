//! Waits for a file, or a folder's files, to change.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// How often to look when the kernel will not tell, as when the user's inotify instances are used up.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Remembers changes from when it was made. The default watches nothing, and polls.
#[derive(Default)]
pub(crate) struct Watcher(Option<Receiver>);

impl Watcher {
    pub(crate) fn of(target: impl AsFd) -> Self {
        let watch = || -> io::Result<_> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            let changes = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CREATE | WatchFlags::MOVED_TO;
            inotify::add_watch(&events, super::path_of(&target), changes)?;
            // An inotify descriptor is read like a pipe.
            Receiver::from_owned_fd_unchecked(events)
        };
        Self(watch().ok())
    }

    /// Returns once something may have changed since the previous call.
    pub(crate) async fn changed(&mut self) {
        if let Some(events) = &mut self.0
            && events.read(&mut [0; 4096]).await.is_ok()
        {
            return;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
