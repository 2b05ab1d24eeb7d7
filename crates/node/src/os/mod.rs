//! All that is specific to Linux.

pub(crate) mod beneath;
pub(crate) mod folders;
pub(crate) mod machine;
pub(crate) mod place;
pub(crate) mod tree;
pub(crate) mod watcher;

use std::io;
use std::os::fd::{AsFd, AsRawFd};

/// Runs file system work off the async threads.
pub(crate) async fn blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

/// Adds the path to an error, since the system's messages leave it out.
pub(crate) fn at<E: Into<io::Error>>(path: &std::path::Path) -> impl Fn(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("{}: {error}", path.display()))
    }
}

/// A path that leads to an open file itself, wherever it has moved since.
fn path_of(fd: impl AsFd) -> String {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd())
}
