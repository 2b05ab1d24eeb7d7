//! Letting in those who dial a server.

use futures::future::BoxFuture;
use tokio::net::TcpStream;
use yurta_tls::{HandshakeError, Tls};

use crate::greeting::{Refusal, Speaker, exchange, refuse};
use crate::{Connection, Error, Incoming, Transport};

/// The regions that a server's certificate is for. Without TLS it may be of any.
#[derive(Clone, Debug)]
pub struct Regions(pub(crate) Option<Vec<String>>);

impl Regions {
    /// Whether the server may speak for `region`.
    pub fn include(&self, region: &str) -> bool {
        self.0.as_ref().is_none_or(|regions| regions.iter().any(|named| named.eq_ignore_ascii_case(region)))
    }
}

/// An agent that has dialled, greeted and been let in.
pub struct Admitted {
    /// Present if it has dialled as a server, and may. Otherwise it is a node.
    pub server: Option<Regions>,
    transport: Box<dyn Transport>,
    /// Ends once the TLS settings no longer let it in.
    shut_out: Option<BoxFuture<'static, ()>>,
}

impl Admitted {
    /// Greets the other end of a transport that needs no TLS. The caller sets a time limit.
    pub async fn greet(mut transport: impl Transport) -> Result<Self, Error> {
        let speaker = exchange(&mut transport, Speaker::Agent).await?;
        let server = (speaker == Speaker::DiallingServer).then_some(Regions(None));
        Ok(Self { server, ..Self::relayed(transport) })
    }

    /// A node that another server has admitted, and passes on with [`Admitted::relay`].
    pub fn relayed(transport: impl Transport) -> Self {
        Self { server: None, transport: Box::new(transport), shut_out: None }
    }

    /// Speaks with it here.
    pub fn connect(self) -> (Connection, Incoming) {
        let connected = Connection::greeted(self.transport, yamux::Mode::Server);
        if let Some(shut_out) = self.shut_out {
            connected.0.close_when(shut_out);
        }
        connected
    }

    /// Passes its bytes to another server and back, until either end stops.
    pub async fn relay(self, onward: impl Transport) {
        let (mut from_node, mut to_node) = tokio::io::split(crate::unless_stalled(self.transport));
        let (mut from_server, mut to_server) = tokio::io::split(onward);
        tokio::select! {
            _ = tokio::io::copy(&mut from_node, &mut to_server) => {}
            _ = tokio::io::copy(&mut from_server, &mut to_node) => {}
            () = self.shut_out.unwrap_or_else(|| Box::pin(std::future::pending())) => {}
        }
    }
}

/// Greets an agent that has dialled, if `tls` lets it in. The caller sets a time limit.
pub async fn admit(stream: TcpStream, tls: Option<Tls>) -> Result<Admitted, Error> {
    stream.set_nodelay(true)?;
    let Some(tls) = tls else { return Admitted::greet(stream).await };
    if yurta_tls::opens_with_tls(&stream).await? {
        let (stream, mut peer) = tls.accept_agent(stream).await?;
        if let (Err(wrong), Err(_)) = (peer.check_role(), peer.server_regions()) {
            refuse(stream, Refusal::Role).await;
            return Err(HandshakeError::from(wrong).into());
        }
        let mut admitted = Admitted::greet(stream).await?;
        match &mut admitted.server {
            Some(regions) => *regions = Regions(peer.take_as_server().map_err(HandshakeError::from)?),
            None => peer.check_role().map_err(HandshakeError::from)?,
        }
        Ok(Admitted { shut_out: Some(Box::pin(async move { peer.distrusted().await })), ..admitted })
    } else if tls.admits_plain() {
        let admitted = Admitted::greet(stream).await?;
        Ok(Admitted { shut_out: Some(Box::pin(async move { tls.upgraded().await })), ..admitted })
    } else {
        refuse(stream, Refusal::Plain).await;
        Err(HandshakeError::Plain.into())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_greeting_has_no_time_limit_but_the_callers() {
        let (_silent, far) = tokio::io::duplex(64);
        assert!(tokio::time::timeout(Duration::from_secs(60), Admitted::greet(far)).await.is_err());
    }
}
