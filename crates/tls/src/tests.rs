use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rustls::{CipherSuite, ClientConfig};
use tempfile::TempDir;
use tokio::io::duplex;
use yurta_config::{AgentConfig, Tls as Settings, TlsVersion};

use crate::setup::Setup;
use crate::trust::Trust;
use crate::*;

struct Authority(TempDir);

impl Authority {
    fn new(permitted: &[&str]) -> Self {
        let authority = Self(TempDir::new().unwrap());
        let permitted_domains = permitted.iter().map(|domain| (*domain).into()).collect();
        authority
            .save("ca", NewAuthority { days: 9, permitted_domains, ..Default::default() }.issue().unwrap());
        authority
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn save(&self, name: &str, issued: Issued) {
        std::fs::write(self.file(name), issued.certificate).unwrap();
        std::fs::write(self.file(&format!("{name}.key")), issued.key).unwrap();
    }

    fn settings(&self, role: Role, region: &str) -> Settings {
        let name = role.name(region, DOMAIN);
        self.save(&name, wanted(role, region).issue(&self.file("ca"), &self.file("ca.key")).unwrap());
        Settings {
            http: true,
            rpc: true,
            ca_file: Some(self.file("ca")),
            cert_file: Some(self.file(&name)),
            key_file: Some(self.file(&format!("{name}.key"))),
            verify_server_hostname: true,
            ..Settings::default()
        }
    }
}

fn wanted(role: Role, region: &str) -> NewCertificate {
    NewCertificate {
        role,
        region: region.into(),
        domain: DOMAIN.into(),
        days: 1,
        dns_names: vec![],
        ip_addresses: vec![],
    }
}

fn load(tls: Settings, is_server: bool) -> Result<Tls, Error> {
    let mut config = AgentConfig { tls, region: "eu".into(), ..AgentConfig::default() };
    config.server.enabled = is_server;
    Tls::load(&config).map(Option::unwrap)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, impl ToString>, words: &str) {
    let message = outcome.err().unwrap().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn each_mistake_in_the_files_is_named() {
    let (ours, theirs) = (Authority::new(&[]), Authority::new(&[]));
    let good = || ours.settings(Role::Server, "eu");
    for (settings, words) in [
        (Settings { cert_file: Some(ours.file("gone")), ..good() }, "gone: cannot be read"),
        (Settings { cert_file: Some(ours.file("ca.key")), ..good() }, "holds no valid certificate"),
        (Settings { key_file: Some(ours.file("ca")), ..good() }, "holds no unencrypted"),
        (Settings { key_file: Some(ours.file("ca.key")), ..good() }, "is not the key of"),
        (Settings { ca_file: Some(theirs.file("ca")), ..good() }, "another authority signed it"),
        (
            Settings { tls_cipher_suites: "TLS_RSA_WITH_RC4_128_SHA".into(), ..good() },
            "choose from TLS_ECDHE",
        ),
        (ours.settings(Role::Client, "eu"), "must be for server.eu.nomad"),
        (ours.settings(Role::Server, "us"), "must be for server.eu.nomad"),
    ] {
        assert_fails(load(settings, true), words);
    }
    for (hours, words) in [(25, "expired at"), (-1, "not valid until")] {
        let then = Timestamp::now() + SignedDuration::from_hours(hours);
        assert_fails(Setup::read(&good(), Role::Server, "eu", then), words);
    }
    let later = Timestamp::now() + SignedDuration::from_hours(24 * 10);
    assert_fails(Trust::read(&ours.file("ca"), later), "expired at");
}

#[test]
fn nothing_is_issued_that_would_not_be_believed() {
    let (ours, theirs) = (Authority::new(&["nomad", "localhost"]), Authority::new(&[]));
    let (ca, key) = (ours.file("ca"), ours.file("ca.key"));
    let leaf = ours.settings(Role::Cli, "eu");
    let named = |name: &str| NewCertificate { dns_names: vec![name.into()], ..wanted(Role::Server, "eu") };
    assert_fails(named("a.example").issue(&ca, &key), "cannot vouch");
    assert_fails(named("a b").issue(&ca, &key), "not a DNS name");
    assert_fails(named("a.nomad").issue(&ca, &theirs.file("ca.key")), "is not the key of");
    assert_fails(
        named("a.nomad").issue(&leaf.cert_file.unwrap(), &leaf.key_file.unwrap()),
        "not the certificate of an authority",
    );
    assert_eq!(Certificate::read(&ca).unwrap().permitted_domains, ["nomad", "localhost"]);
}

async fn meet(node: &Tls, server: &Tls) -> Result<Peer, HandshakeError> {
    let (near, far) = duplex(1 << 16);
    let (dialled, accepted) = tokio::join!(node.connect(near), server.accept_agent(far));
    dialled?;
    Ok(accepted?.1)
}

#[tokio::test]
async fn a_node_cannot_pose_as_a_server() {
    let ours = Authority::new(&[]);
    let node = load(ours.settings(Role::Client, "eu"), false).unwrap();
    assert_fails(meet(&node, &node).await, "must be for server.eu.nomad");
}

#[tokio::test]
async fn a_reload_distrusts_only_those_whose_authority_has_gone() {
    let (old, new) = (Authority::new(&[]), Authority::new(&[]));
    let server = load(old.settings(Role::Server, "eu"), true).unwrap();
    let node = load(old.settings(Role::Client, "eu"), false).unwrap();
    let peer = meet(&node, &server).await.unwrap();
    assert_fails(server.reload(&new.settings(Role::Client, "eu")), "must be for");
    assert_fails(
        server.reload(&Settings { rpc: false, ..new.settings(Role::Server, "eu") }),
        "only by a restart",
    );
    meet(&node, &server).await.unwrap();
    server.reload(&old.settings(Role::Server, "eu")).unwrap();
    tokio::select! {
        biased;
        () = peer.distrusted() => panic!("a new certificate ended a trusted connection"),
        () = async {} => {}
    }
    server.reload(&new.settings(Role::Server, "eu")).unwrap();
    peer.distrusted().await;
    assert_fails(meet(&node, &server).await, "another authority signed it");
}

/// The suite that a TLS 1.2 caller without a certificate ends up with.
async fn call_with_tls12(settings: Settings) -> Result<CipherSuite, HandshakeError> {
    let trust = Trust::read(settings.ca_file.as_ref().unwrap(), Timestamp::now()).unwrap();
    let config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_protocol_versions(&[&rustls::version::TLS12])
        .unwrap()
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust))
        .with_no_client_auth();
    let ((near, far), server) = (duplex(1 << 16), load(settings, true).unwrap());
    let call =
        tokio_rustls::TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), near);
    let (_caller, accepted) = tokio::join!(call, server.accept_https(far));
    Ok(accepted?.get_ref().1.negotiated_cipher_suite().unwrap().suite())
}

#[tokio::test]
async fn https_keeps_to_its_version_suites_and_need_for_a_certificate() {
    let ours = Authority::new(&[]);
    let good = ours.settings(Role::Server, "eu");
    let tls_cipher_suites =
        "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305".into();
    let suite = call_with_tls12(Settings { tls_cipher_suites, ..good.clone() }).await.unwrap();
    assert_eq!(suite, CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256);
    assert_fails(
        call_with_tls12(Settings { tls_min_version: TlsVersion::Tls13, ..good.clone() }).await,
        "incompatible",
    );
    assert_fails(call_with_tls12(Settings { verify_https_client: true, ..good }).await, "no certificates");
}
