//! The handshake, and the socket that Terraform calls.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::grpc;
use super::service::Service;

/// Terraform sets this in the environment of a provider. It is a marker, not a secret.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// A socket's path holds about 100 bytes, and ours adds some 25 to that of the temporary folder.
const LONGEST_PARENT: usize = 70;

pub(crate) fn started_by_terraform() -> bool {
    std::env::var("TF_PLUGIN_MAGIC_COOKIE").is_ok_and(|cookie| cookie == COOKIE)
}

/// Answers Terraform until it says to shut down, or is gone.
pub(crate) async fn serve() -> io::Result<()> {
    // Ctrl-C reaches the whole process group. Terraform then asks for a stop, and needs our last answers.
    let _interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    let folder = private_folder()?;
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path)?;
    let tls = std::env::var_os("PLUGIN_CLIENT_CERT").map(|_| self_signed()).transpose()?;
    let (acceptor, certificate) = tls.unzip();
    writeln!(io::stdout(), "1|6|unix|{}|grpc|{}", path.display(), certificate.unwrap_or_default())?;

    let service = Arc::new(Service::new());
    let parent = parent_id();
    let mut ticks = tokio::time::interval(Duration::from_secs(1));
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                tokio::spawn(converse(accepted?.0, acceptor.clone(), service.clone()));
            }
            _ = terminations.recv() => service.stop(),
            _ = ticks.tick() => if parent_id() != parent { return Ok(()) },
            () = service.shut_down() => return Ok(()),
        }
    }
}

async fn converse(stream: UnixStream, acceptor: Option<TlsAcceptor>, service: Arc<Service>) {
    let ended = match acceptor {
        Some(acceptor) => async { grpc::serve(acceptor.accept(stream).await?, service).await }.await,
        None => grpc::serve(stream, service).await,
    };
    if let Err(error) = ended {
        // Terraform puts this in its log, and reports the failed call itself.
        let _ = writeln!(io::stderr(), "[DEBUG] a connection ended: {error}");
    }
}

/// The folder's mode is what keeps other users out. Terraform's client certificate is not checked.
fn private_folder() -> io::Result<TempDir> {
    let parent = std::env::var_os("PLUGIN_UNIX_SOCKET_DIR").map_or_else(std::env::temp_dir, PathBuf::from);
    let parent = if parent.as_os_str().len() > LONGEST_PARENT { "/tmp".into() } else { parent };
    tempfile::Builder::new().prefix("yurta-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// A TLS server for this run alone, and its certificate as the handshake carries it.
fn self_signed() -> io::Result<(TlsAcceptor, String)> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).map_err(io::Error::other)?;
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let mut config = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key.into())
        })
        .map_err(io::Error::other)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok((Arc::new(config).into(), STANDARD_NO_PAD.encode(made.cert.der())))
}
