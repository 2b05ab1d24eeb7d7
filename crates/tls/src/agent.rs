//! An agent's TLS while it runs.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use yurta_config::{AgentConfig, Tls as Settings};

use crate::setup::{Mutual, Setup};
use crate::trust::End;
use crate::{Certificate, Error, HandshakeError, Role, WrongRole, role};

/// The first byte that a TLS client sends.
const HANDSHAKE_RECORD: u8 = 0x16;

/// An agent's certificate and the authorities that it trusts. All clones see a reload.
#[derive(Clone)]
pub struct Tls {
    setup: watch::Sender<Arc<Setup>>,
    own: Role,
    region: Arc<str>,
}

/// Another agent, as its certificate showed it.
pub struct Peer {
    tls: Tls,
    chain: Vec<CertificateDer<'static>>,
    end: End,
    /// Whether the two ends speak as servers, which may be of different regions.
    among_servers: bool,
}

/// Whether the other end opens with a TLS handshake. It waits for a byte, and consumes nothing.
pub async fn opens_with_tls(stream: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    match stream.peek(&mut first).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(first == [HANDSHAKE_RECORD]),
    }
}

impl Tls {
    /// Reads and checks the files. `None` if the agent uses no TLS.
    pub fn load(config: &AgentConfig) -> Result<Option<Self>, Error> {
        if !config.tls.http && !config.tls.rpc {
            return Ok(None);
        }
        let own = if config.server.enabled { Role::Server } else { Role::Client };
        let setup = Setup::read(&config.tls, own, &config.region, Timestamp::now())?;
        Ok(Some(Self {
            setup: watch::Sender::new(Arc::new(setup)),
            own,
            region: config.region.as_str().into(),
        }))
    }

    /// Reads the files again. If that fails, nothing changes.
    pub fn reload(&self, settings: &Settings) -> Result<(), Error> {
        let old = self.current();
        if (old.settings.http, old.settings.rpc) != (settings.http, settings.rpc) {
            return Err(Error::Switched);
        }
        self.setup.send_replace(Arc::new(Setup::read(settings, self.own, &self.region, Timestamp::now())?));
        Ok(())
    }

    /// When the agent's own certificate expires.
    pub fn expires(&self) -> Timestamp {
        self.current().expires
    }

    /// Whether agents that speak no TLS are let in too.
    pub fn admits_plain(&self) -> bool {
        self.current().settings.rpc_upgrade_mode
    }

    /// Shakes hands with a caller of the API.
    pub async fn accept_https<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> Result<TlsStream<S>, HandshakeError> {
        Ok(TlsAcceptor::from(self.current().https.clone()).accept(stream).await?.into())
    }

    /// Shakes hands with an agent that has dialled. The caller must then ask [`Peer::check_role`].
    pub async fn accept_agent<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> Result<(TlsStream<S>, Peer), HandshakeError> {
        let acceptor = TlsAcceptor::from(mutual(&self.current())?.listening.clone());
        Ok(self.meet(acceptor.accept(stream).await?.into(), End::Dialling))
    }

    /// Shakes hands with a server of this region.
    pub async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> Result<(TlsStream<S>, Peer), HandshakeError> {
        let (stream, peer) = self.connect_unchecked(stream).await?;
        peer.check_role()?;
        Ok((stream, peer))
    }

    /// Shakes hands with a server of any region. The caller must then ask [`Peer::take_as_server`].
    pub async fn connect_unchecked<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> Result<(TlsStream<S>, Peer), HandshakeError> {
        let connector = TlsConnector::from(mutual(&self.current())?.dialling.clone());
        // The name is only a hint for proxies, so a region that makes no DNS name sends none.
        let name = ServerName::try_from(Role::Server.name(&self.region, role::DOMAIN));
        let name = name.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        Ok(self.meet(connector.connect(name, stream).await?.into(), End::Listening))
    }

    fn meet<S>(&self, stream: TlsStream<S>, end: End) -> (TlsStream<S>, Peer) {
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
        (stream, Peer { tls: self.clone(), chain, end, among_servers: false })
    }

    /// Returns once a reload has ended `rpc_upgrade_mode`.
    pub async fn upgraded(&self) {
        // This cannot fail: `self` keeps the channel open.
        drop(self.setup.subscribe().wait_for(|setup| !setup.settings.rpc_upgrade_mode).await);
    }

    fn current(&self) -> Arc<Setup> {
        self.setup.borrow().clone()
    }
}

fn mutual(setup: &Setup) -> io::Result<&Mutual> {
    setup.mutual.as_ref().ok_or_else(|| io::Error::other("`tls.rpc` is off"))
}

impl Peer {
    /// Whether its certificate has a role that belongs at its end of the connection, in this region.
    pub fn check_role(&self) -> Result<(), WrongRole> {
        self.check_role_in(&self.tls.current())
    }

    /// The regions, in lower case, that its certificate makes it a server of. `None` is any.
    pub fn server_regions(&self) -> Result<Option<Vec<String>>, WrongRole> {
        role::server_regions(&self.names(), self.tls.current().settings.verify_server_hostname)
    }

    /// As [`Peer::server_regions`], and from now on it must be a server to stay trusted.
    pub fn take_as_server(&mut self) -> Result<Option<Vec<String>>, WrongRole> {
        self.among_servers = true;
        self.server_regions()
    }

    /// Returns once a reload has taken away the trust that it was let in with.
    pub async fn distrusted(&self) {
        let is_trusted = |setup: &Setup| {
            mutual(setup).is_ok_and(|mutual| mutual.trust.verify(&self.chain, self.end).is_ok())
                && self.check_role_in(setup).is_ok()
        };
        // This cannot fail: `self` keeps the channel open.
        drop(self.tls.setup.subscribe().wait_for(|setup| !is_trusted(setup)).await);
    }

    fn names(&self) -> Vec<String> {
        let leaf = self.chain.first().cloned().and_then(Certificate::parse);
        leaf.map(|leaf| leaf.dns_names).unwrap_or_default()
    }

    fn check_role_in(&self, setup: &Setup) -> Result<(), WrongRole> {
        let names = self.names();
        if self.among_servers {
            return role::server_regions(&names, setup.settings.verify_server_hostname).map(drop);
        }
        let roles = match self.end {
            End::Dialling => role::AGENTS,
            End::Listening => &[Role::Server],
        };
        role::check(&names, roles, &self.tls.region, setup.settings.verify_server_hostname)
    }
}
