//! Connections over TCP, with or without mutual TLS.

use std::io;

use futures::future::BoxFuture;
use tokio::net::TcpStream;
use yurta_tls::{HandshakeError, Peer, Tls};

use crate::connection::in_time;
use crate::greeting::{Refusal, refuse};
use crate::{Connection, Dial, Error, Incoming};

/// Dials the first of some servers that lets it in.
pub struct TcpDialer {
    /// Each is `host:port`.
    pub addresses: Vec<String>,
    pub tls: Option<Tls>,
}

impl Dial for TcpDialer {
    fn dial(&self) -> BoxFuture<'_, Result<(Connection, Incoming), Error>> {
        Box::pin(async {
            let mut failure = Error::Io(io::Error::other("no server address is configured"));
            for address in &self.addresses {
                match dial(address, self.tls.as_ref()).await {
                    Ok(connected) => return Ok(connected),
                    Err(error) => failure = Error::At { address: address.clone(), error: error.into() },
                }
            }
            Err(failure)
        })
    }
}

async fn dial(address: &str, tls: Option<&Tls>) -> Result<(Connection, Incoming), Error> {
    let stream = in_time(TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    let Some(tls) = tls else { return Connection::dialed(stream).await };
    let (stream, peer) = in_time(tls.connect(stream)).await??;
    match Connection::dialed(stream).await {
        // In TLS 1.3 a client hears that its certificate was refused only when it first reads.
        Err(Error::Io(error)) => Err(HandshakeError::from(error).into()),
        connected => Ok(while_trusted(connected?, peer)),
    }
}

/// Starts the protocol with an agent that has dialled, if `tls` lets it in. The caller sets a time limit.
pub async fn admit(stream: TcpStream, tls: Option<Tls>) -> Result<(Connection, Incoming), Error> {
    stream.set_nodelay(true)?;
    let Some(tls) = tls else { return Connection::accepted(stream).await };
    if yurta_tls::opens_with_tls(&stream).await? {
        let (stream, peer) = tls.accept_agent(stream).await?;
        if let Err(wrong) = peer.check_role() {
            refuse(stream, Refusal::Role).await;
            return Err(HandshakeError::from(wrong).into());
        }
        Ok(while_trusted(Connection::accepted(stream).await?, peer))
    } else if tls.admits_plain() {
        let connected = Connection::accepted(stream).await?;
        connected.0.close_when(async move { tls.upgraded().await });
        Ok(connected)
    } else {
        refuse(stream, Refusal::Plain).await;
        Err(HandshakeError::Plain.into())
    }
}

fn while_trusted(connected: (Connection, Incoming), peer: Peer) -> (Connection, Incoming) {
    connected.0.close_when(async move { peer.distrusted().await });
    connected
}
