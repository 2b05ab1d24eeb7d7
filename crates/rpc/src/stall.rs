//! Keeps a peer that has stopped reading, or never hangs up, from holding a connection for ever.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, copy, sink, split};
use tokio_io_timeout::TimeoutWriter;

use crate::Transport;

/// Long enough for a person who reads logs through a pager.
const WRITE_TIMEOUT: Duration = Duration::from_secs(300);
/// Closing with input unread would reset the connection, and could lose the last of the reply.
const LINGER: Duration = Duration::from_secs(5);

/// `transport`, on which a write fails once the other end has taken nothing for five minutes.
pub fn unless_stalled(transport: impl Transport) -> impl Transport {
    let mut timed = TimeoutWriter::new(transport);
    timed.set_timeout(Some(WRITE_TIMEOUT));
    Box::pin(timed)
}

/// Passes bytes both ways until the server has finished, so that its limits hold for the caller too.
pub async fn splice(caller: impl Transport, server: impl Transport) -> io::Result<()> {
    let ((mut from_caller, mut to_caller), (mut from_server, mut to_server)) =
        (split(unless_stalled(caller)), split(server));
    let requests = async {
        // A server that has stopped reading may still have its reply under way.
        drop(copy(&mut from_caller, &mut to_server).await);
        drop(to_server.shutdown().await);
        std::future::pending().await
    };
    tokio::select! {
        passed = copy(&mut from_server, &mut to_caller) => passed?,
        never = requests => never,
    };
    to_caller.shutdown().await?;
    drop(tokio::time::timeout(LINGER, copy(&mut from_caller, &mut sink())).await);
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, DuplexStream, duplex};
    use tokio::task::JoinHandle;
    use tokio::time::Instant;

    use super::*;

    fn spliced() -> (DuplexStream, DuplexStream, JoinHandle<io::Result<()>>) {
        let ((caller, near), (far, server)) = (duplex(4), duplex(64));
        (caller, server, tokio::spawn(splice(near, far)))
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_reader_is_served_and_one_that_stops_is_dropped() {
        let (mut caller, mut server, splicing) = spliced();
        server.write_all(&[0; 64]).await.unwrap();
        for _ in 0..4 {
            tokio::time::sleep(WRITE_TIMEOUT / 2).await;
            caller.read_u32().await.unwrap();
        }
        let stopped = Instant::now();
        assert_eq!(splicing.await.unwrap().unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert_eq!(stopped.elapsed(), WRITE_TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_that_never_hangs_up_is_let_go_after_its_reply() {
        let (mut caller, mut server, splicing) = spliced();
        caller.write_u8(1).await.unwrap();
        assert_eq!(server.read_u8().await.unwrap(), 1);
        server.write_u8(2).await.unwrap();
        drop(server);
        splicing.await.unwrap().unwrap();
        assert_eq!(caller.read_u8().await.unwrap(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_that_has_finished_sending_still_gets_its_reply() {
        let (mut caller, mut server, _splicing) = spliced();
        caller.shutdown().await.unwrap();
        assert_eq!(server.read_to_end(&mut Vec::new()).await.unwrap(), 0);
        tokio::time::sleep(2 * WRITE_TIMEOUT).await;
        server.write_u8(2).await.unwrap();
        assert_eq!(caller.read_u8().await.unwrap(), 2);
    }
}
