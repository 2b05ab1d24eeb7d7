//! HTTPS, mutual TLS between agents, and `yurta tls`.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use yurta_testkit::{Agent, Api, Authority, batch, run, task, wait_until};

use crate::{YURTA, agent};

fn server(authority: &Authority) -> Agent {
    agent().server_only().config(&authority.block("server", "global")).start()
}

#[track_caller]
fn wait_log(agent: &Agent, words: &str) {
    wait_until(words, || agent.log().contains(words));
}

#[test]
fn a_job_runs_over_mutual_tls() {
    let authority = Authority::new(YURTA);
    let server = server(&authority);
    let node = agent().node_of(&server).config(&authority.block("client", "global")).start();
    wait_log(&node, "registered with a server");
    let job = batch("once", &task("main", "echo hello", ""));
    authority.call(YURTA, &node, &["job", "run", "-"], &job).exits(0);
    wait_until("the task's log", || {
        authority.call(YURTA, &server, &["alloc", "logs", "-job", "once"], "").stdout == "hello\n"
    });
    let described = authority.call(YURTA, &node, &["node", "status", "-self", "-json"], "").exits(0);
    assert!(described.contains("\"TLSEnabled\": true"), "{described}");
}

#[test]
fn the_api_serves_only_callers_with_a_certificate_and_waits_for_none() {
    let (authority, foreign) = (Authority::new(YURTA), Authority::new(YURTA));
    let unhurried = "limits { https_handshake_timeout = 0 }";
    let server = agent().server_only().config(&authority.block("server", "global")).config(unhurried).start();
    let address = server.api.address.strip_prefix("https://").unwrap();
    let _silent = TcpStream::connect(address).unwrap();
    authority.call(YURTA, &server, &["job", "status"], "").exits(0);

    let ca = format!("-ca-cert={}", authority.file("nomad-agent-ca.pem").display());
    server.cli(&["job", "status", &ca]).exits(1);
    wait_log(&server, "peer sent no certificates");
    foreign.call(YURTA, &server, &["job", "status", &ca], "").exits(1);
    wait_log(&server, "another authority signed it");
    let (status, body) = Api::new(&format!("http://{address}")).request("GET", "/v1/jobs", "");
    assert!(status == 400 && body.contains("https://"), "{status} {body}");
}

#[test]
fn only_a_node_of_this_region_and_authority_joins() {
    let (authority, foreign) = (Authority::new(YURTA), Authority::new(YURTA));
    let server = server(&authority);
    let both = foreign.file("both.pem");
    let bundle = [&authority, &foreign].map(|one| std::fs::read(one.file("nomad-agent-ca.pem")).unwrap());
    std::fs::write(&both, bundle.concat()).unwrap();
    let (lax, trusting) = ("tls { verify_server_hostname = false }", format!("tls {{ ca_file = {both:?} }}"));
    for (block, more, node_says, server_says) in [
        (authority.block("cli", "global"), lax, "must be for client.REGION", "is for [cli.global.nomad"),
        (authority.block("client", "eu"), lax, "must be for client.REGION", "is for [client.eu.nomad"),
        (authority.block("client", "us"), "region = \"us\"", "must be for server.us.nomad", ""),
        (foreign.block("client", "global"), "", "another authority signed it", "refused this agent's"),
        (foreign.block("client", "global"), &trusting, "refused this agent's", "another authority signed it"),
        (String::new(), "", "speaks TLS and this one does not", "does not speak TLS"),
    ] {
        let node = agent().node_of(&server).config(&block).config(more).start();
        wait_log(&node, node_says);
        wait_log(&server, server_says);
    }
    assert_eq!(authority.call(YURTA, &server, &["operator", "api", "/v1/nodes"], "").exits(0).trim(), "[]");
}

#[test]
fn a_node_with_tls_tells_of_a_server_without() {
    let (authority, server) = (Authority::new(YURTA), agent().server_only().start());
    let node = agent().node_of(&server).config(&authority.block("client", "global")).start();
    wait_log(&node, "does not speak TLS");
    wait_log(&server, "speaks TLS and this one does not");
}

#[test]
fn upgrade_mode_lets_plain_nodes_in_until_a_reload_ends_it() {
    let authority = Authority::new(YURTA);
    let builder = agent().server_only().config(&authority.block("server", "global"));
    let server = builder.config("tls { rpc_upgrade_mode = true }").start();
    let node = agent().node_of(&server).start();
    wait_log(&node, "registered with a server");
    server.reload("tls { rpc_upgrade_mode = false }");
    wait_log(&node, "speaks TLS and this one does not");
}

#[test]
fn a_hangup_changes_the_authority_unless_the_new_files_are_bad() {
    let (old, new) = (Authority::new(YURTA), Authority::new(YURTA));
    let server = server(&old);
    let node = agent().node_of(&server).config(&old.block("client", "global")).start();
    wait_log(&node, "registered with a server");

    server.reload(&format!("tls {{ key_file = {:?} }}", new.file("nomad-agent-ca-key.pem")));
    wait_log(&server, "is not the key of");
    old.call(YURTA, &server, &["job", "status"], "").exits(0);

    server.reload(&new.block("server", "global"));
    wait_log(&node, "another authority signed it");
    old.call(YURTA, &server, &["job", "status"], "").exits(1);
    node.reload(&new.block("client", "global"));
    wait_until("the node to return", || new.call(YURTA, &node, &["job", "status"], "").code == Some(0));
}

#[test]
fn an_agent_with_the_wrong_certificate_does_not_start() {
    let authority = Authority::new(YURTA);
    let builder = agent().config(&authority.block("client", "global"));
    let ended = run(&mut builder.command(), "");
    assert!(ended.stderr.contains("must be for server.global.nomad"), "{ended:?}");
    assert!(ended.code == Some(1) && !builder.dir().join("data").exists());
}

#[test]
fn keys_are_private_and_never_overwritten() {
    let authority = Authority::new(YURTA);
    let create = ["cert", "create", "-server", "-additional-dnsname=a.example", "-additional-ipaddress=::1"];
    authority.tls(&create).exits(0);
    let info = authority.tls(&["cert", "info", "global-server-nomad.pem"]).exits(0);
    assert!(info.contains("[server.global.nomad localhost a.example]") && info.contains("[127.0.0.1 ::1]"));

    let [_, certificate, key] = authority.files("server", "global");
    std::fs::remove_file(&certificate).unwrap();
    for (key, again) in [(key, &create[..]), (authority.file("nomad-agent-ca-key.pem"), &["ca", "create"])] {
        assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let before = std::fs::read(&key).unwrap();
        assert!(authority.tls(again).stderr.contains("exists already"));
        assert_eq!(std::fs::read(&key).unwrap(), before);
    }
    assert!(!certificate.exists());
}
