//! Dialling over TCP, with or without mutual TLS.

use tokio::net::TcpStream;
use yurta_tls::{HandshakeError, Peer, Tls};

use crate::connection::in_time;
use crate::greeting::{Speaker, exchange};
use crate::{Connection, Error, Incoming, Regions, Transport};

/// Connects a node to a server of its region.
pub(crate) async fn dial(address: &str, tls: Option<&Tls>) -> Result<(Connection, Incoming), Error> {
    let stream = connect(address).await?;
    let Some(tls) = tls else { return greet(stream, Speaker::Agent).await };
    let (stream, peer) = in_time(tls.connect(stream)).await??;
    greet_trusted(stream, Speaker::Agent, peer).await
}

/// Connects a server to another, and tells which regions that one may be of.
pub async fn dial_peer(address: &str, tls: Option<&Tls>) -> Result<(Connection, Incoming, Regions), Error> {
    let plain = async {
        let (connection, incoming) = greet(connect(address).await?, Speaker::DiallingServer).await?;
        Ok::<_, Error>((connection, incoming, Regions(None)))
    };
    let Some(tls) = tls else { return plain.await };
    let (stream, mut peer) = match in_time(tls.connect_unchecked(connect(address).await?)).await? {
        // While TLS is being turned on, a leader that has it must still reach the servers that lack it.
        Err(HandshakeError::Plain) if tls.admits_plain() => {
            let (connected, tls) = (plain.await?, tls.clone());
            connected.0.close_when(async move { tls.upgraded().await });
            return Ok(connected);
        }
        shaken => shaken?,
    };
    let regions = Regions(peer.take_as_server().map_err(HandshakeError::from)?);
    let (connection, incoming) = greet_trusted(stream, Speaker::DiallingServer, peer).await?;
    Ok((connection, incoming, regions))
}

async fn connect(address: &str) -> Result<TcpStream, Error> {
    let stream = in_time(TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn greet(mut stream: impl Transport, own: Speaker) -> Result<(Connection, Incoming), Error> {
    in_time(exchange(&mut stream, own)).await??;
    Ok(Connection::greeted(Box::new(stream), yamux::Mode::Client))
}

async fn greet_trusted(
    stream: impl Transport,
    own: Speaker,
    peer: Peer,
) -> Result<(Connection, Incoming), Error> {
    let connected = match greet(stream, own).await {
        // In TLS 1.3 a client hears that its certificate was refused only when it first reads.
        Err(Error::Io(error)) => return Err(HandshakeError::from(error).into()),
        connected => connected?,
    };
    connected.0.close_when(async move { peer.distrusted().await });
    Ok(connected)
}
