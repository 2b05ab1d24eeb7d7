//! Certificates and mutual TLS, between Yurta and Nomad's own CLI.

use yurta_testkit::{Authority, batch, task, wait_until};

use crate::{YURTA, agent};

/// Runs a job with `cli` on a server and a node that have their certificates from `authority`.
fn run_a_job(authority: &Authority, cli: &str) {
    let server = agent().server_only().config(&authority.block("server", "global")).start();
    let node = agent().node_of(&server).config(&authority.block("client", "global")).start();
    wait_until("the node", || node.log().contains("registered with a server"));
    authority
        .call(cli, &server, &["job", "run", "-"], &batch("once", &task("main", "echo hello", "")))
        .exits(0);
    wait_until("the task's log", || {
        authority.call(cli, &server, &["alloc", "logs", "-job", "once"], "").stdout == "hello\n"
    });
}

#[test]
fn the_stock_cli_works_with_certificates_from_yurta() {
    run_a_job(&Authority::new(YURTA), "nomad");
}

#[test]
fn yurta_works_with_certificates_from_nomad() {
    run_a_job(&Authority::new("nomad"), YURTA);
}

#[test]
fn each_program_issues_from_the_authority_of_the_other() {
    run_a_job(&Authority::new("nomad").used_by(YURTA), "nomad");
    run_a_job(&Authority::new(YURTA).used_by("nomad"), YURTA);
}
