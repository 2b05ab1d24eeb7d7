//! Answers that come from this machine.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::watch;
use yurta_template::{Answer, InterfaceAddress};

use super::feeds::Reading;
use super::files::Files;
use crate::os::beneath::OpenError;
use crate::os::watcher::Watcher;
use crate::os::{blocking, machine};

/// Lets a writer finish, and bounds the work that a busy folder causes.
const SETTLE: Duration = Duration::from_millis(50);

pub(super) fn addresses() -> Answer {
    let (all, default) = match if_addrs::get_if_addrs() {
        Ok(all) => (all, machine::default_interface()),
        Err(error) => return Answer::Refused(error.to_string()),
    };
    let mut all: Vec<_> =
        all.into_iter().map(|it| InterfaceAddress { address: it.ip(), interface: it.name }).collect();
    all.sort_by_key(|it| Some(&it.interface) != default.as_ref());
    Answer::Addresses(all)
}

/// Reads a file whenever it changes, for as long as anybody listens. One that `is_awaited` may be absent at first.
pub(super) async fn follow_file(
    files: Files,
    path: PathBuf,
    is_awaited: bool,
    reading: watch::Sender<Reading>,
) {
    loop {
        // Watching comes before reading, so that no change falls between them.
        let (mut itself, mut around) = watchers(&files, &path);
        let (files, path) = (files.clone(), path.clone());
        let read = blocking(move || files.read(&path)).await;
        reading.send_if_modified(|reading| {
            let answer = match read {
                Ok(bytes) => Answer::File(bytes),
                // Some programs remove a file in order to replace it.
                Err(OpenError::Io(error))
                    if is_absent(&error) && (is_awaited || reading.answer.is_some()) =>
                {
                    return false;
                }
                Err(error) => Answer::Refused(error.to_string()),
            };
            reading.answer.replace(answer) != reading.answer
        });
        tokio::select! {
            () = changed(&mut itself) => {}
            () = changed(&mut around) => {}
            () = reading.closed() => return,
        }
        tokio::time::sleep(SETTLE).await;
    }
}

fn is_absent(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound
}

/// For the file, which a link may put elsewhere, and for the nearest folder above it that exists.
fn watchers(files: &Files, path: &Path) -> (Option<Watcher>, Option<Watcher>) {
    let folder = path.ancestors().skip(1).find_map(|folder| files.find(folder).ok());
    (files.find(path).ok().map(Watcher::of), folder.map(Watcher::of))
}

async fn changed(watcher: &mut Option<Watcher>) {
    match watcher {
        Some(watcher) => watcher.changed().await,
        None => std::future::pending().await,
    }
}
