//! The first six bytes that each end sends.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::connection::in_time;
use crate::{Error, Transport};

/// Raised only for a change that older agents cannot ignore. Added optional fields are no such change.
pub const PROTOCOL_VERSION: u8 = 1;

const MAGIC: [u8; 5] = *b"yurta";
/// A server that dials another says this instead, so that it is not taken for a node.
const SERVER_MAGIC: [u8; 5] = *b"yurts";
const NEEDS_TLS: [u8; 6] = *b"no tls";
const NEEDS_ROLE: [u8; 6] = *b"denied";

/// What a server says in place of its greeting, so that the reason shows in the log at both ends.
pub(crate) enum Refusal {
    Plain,
    Role,
}

/// What an end says that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Speaker {
    Agent,
    DiallingServer,
}

/// The caller sets a time limit.
pub(crate) async fn exchange(transport: &mut impl Transport, own: Speaker) -> Result<Speaker, Error> {
    let magic = if own == Speaker::Agent { MAGIC } else { SERVER_MAGIC };
    let mut theirs = [0; MAGIC.len() + 1];
    transport.write_all(&[magic.as_slice(), &[PROTOCOL_VERSION]].concat()).await?;
    transport.flush().await?;
    transport.read_exact(&mut theirs).await?;
    match theirs {
        NEEDS_TLS => Err(Error::NeedsTls),
        NEEDS_ROLE => Err(Error::NeedsRole),
        // A TLS handshake or alert record.
        [0x15 | 0x16, 0x03, ..] => Err(Error::NeedsTls),
        [magic @ .., _] if ![MAGIC, SERVER_MAGIC].contains(&magic) => Err(Error::NotYurta),
        [magic @ .., PROTOCOL_VERSION] if magic == SERVER_MAGIC => Ok(Speaker::DiallingServer),
        [.., PROTOCOL_VERSION] => Ok(Speaker::Agent),
        [.., theirs] => Err(Error::Version { ours: PROTOCOL_VERSION, theirs }),
    }
}

pub(crate) async fn refuse(mut transport: impl Transport, refusal: Refusal) {
    let words = match refusal {
        Refusal::Plain => NEEDS_TLS,
        Refusal::Role => NEEDS_ROLE,
    };
    let told = in_time(async {
        transport.write_all(&words).await?;
        transport.flush().await?;
        // Closing with their greeting unread would reset the connection, and might lose ours.
        transport.read(&mut [0; 64]).await
    });
    // One that has gone away is refused all the same.
    drop(told.await);
}
