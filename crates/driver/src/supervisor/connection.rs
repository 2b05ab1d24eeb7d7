//! The agent's end of one request to a supervisor.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

use super::protocol::{self, Reply, Request, SOCKET};
use crate::DriverError;
use crate::os::socket::{self, ShortPath};

/// A supervisor answers at once unless it is stopped or stuck on a disk.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Connection(Lines<BufReader<UnixStream>>);

impl Connection {
    /// Fails with [`DriverError::NotRunning`] if there is no supervisor.
    pub(super) async fn open(state_dir: &Path) -> Result<Self, DriverError> {
        let socket = ShortPath::new(state_dir, SOCKET).map_err(classify)?;
        let stream = UnixStream::connect(&socket.path).await.map_err(classify)?;
        Ok(Self(BufReader::with_capacity(512, stream).lines()))
    }

    /// Sends the connection's one request, and reads the first reply.
    pub(super) async fn ask(
        &mut self,
        request: &Request,
        descriptors: &[BorrowedFd<'_>],
    ) -> Result<Reply, DriverError> {
        let exchange = async {
            let stream = self.0.get_mut().get_mut();
            // The socket's buffer is empty, so this cannot have to wait.
            socket::send_descriptors(&*stream, descriptors).map_err(classify)?;
            stream.write_all(&protocol::line(request).map_err(classify)?).await.map_err(classify)?;
            self.reply().await
        };
        tokio::time::timeout(PATIENCE, exchange).await.map_err(|_| classify(ErrorKind::TimedOut.into()))?
    }

    /// Reads the next reply. It may be cancelled.
    pub(super) async fn reply(&mut self) -> Result<Reply, DriverError> {
        let line = self.0.next_line().await.map_err(classify)?.ok_or(DriverError::NotRunning)?;
        match serde_json::from_str(&line).map_err(|error| classify(error.into()))? {
            Reply::Refused(reason) => Err(DriverError::Failed(reason)),
            reply => Ok(reply),
        }
    }
}

fn classify(error: io::Error) -> DriverError {
    match error.kind() {
        ErrorKind::NotFound
        | ErrorKind::ConnectionRefused
        | ErrorKind::ConnectionReset
        | ErrorKind::BrokenPipe => DriverError::NotRunning,
        _ => DriverError::Unavailable(format!("cannot talk to the task's supervisor: {error}")),
    }
}
