//! Starting and stopping an agent.

use std::process::Command;

use yurta_testkit::{IDLE, Signal, alive, run, service, task};

use crate::{YURTA, agent};

#[test]
fn version_names_the_product() {
    assert!(run(Command::new(YURTA).arg("version"), "").exits(0).starts_with("Yurta"));
}

#[test]
fn an_unknown_key_is_an_error_with_its_place_and_a_key_without_effect_is_logged() {
    let refused = run(&mut agent().config("\nregoin = \"eu\"").command(), "");
    assert!(refused.stderr.contains("02.hcl:2") && refused.stderr.contains("`region`"), "{}", refused.stderr);
    refused.exits(1);
    let log = agent().config("plugin_dir = \"/opt/plugins\"").start().log();
    assert_eq!(log.matches("plugin_dir").count(), 1, "{log}");
}

#[test]
fn a_port_that_is_taken_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let refused = run(&mut agent().config(&format!("ports {{ http = {} }}", address.port())).command(), "");
    assert!(refused.stderr.contains(&format!("{address}")) && refused.stderr.contains("ports.http"));
    refused.exits(1);
}

#[test]
fn a_second_agent_cannot_use_the_same_folder() {
    let first = agent().start();
    let second = agent().config(&format!("data_dir = {:?}", first.dir().join("data")));
    let refused = run(&mut second.command(), "");
    assert!(refused.stderr.contains(first.dir().to_str().unwrap()), "{}", refused.stderr);
    refused.exits(1);
}

#[test]
fn a_clean_stop_leaves_tasks_running() {
    let mut agent = agent().start();
    agent.deploy(&service("web", &task("main", IDLE, "")));
    let alloc = agent.wait_alloc("web", "running");
    let pid = agent.pid(&alloc, "main");
    assert!(agent.end(Signal::TERM).success());
    assert!(alive(pid));
    agent.start_again();
    assert_eq!(agent.pid(&alloc, "main"), pid);
}

#[test]
fn a_service_manager_hears_from_the_agent_and_tasks_do_not_learn_its_socket() {
    let setup = agent();
    let path = setup.dir().join("notify");
    let socket = std::os::unix::net::UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(yurta_testkit::PATIENCE)).unwrap();
    let heard = || {
        let mut message = [0; 64];
        let length = socket.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    };
    let mut agent = setup.env("NOTIFY_SOCKET", path.to_str().unwrap()).start();
    assert_eq!(heard(), "READY=1\n");

    agent.submit(&yurta_testkit::batch("env", &yurta_testkit::task("main", "echo [$NOTIFY_SOCKET]", "")));
    agent.wait_file(&agent.wait_alloc("env", "complete"), "alloc/logs/main.stdout.0", "[]\n");
    assert!(agent.end(Signal::TERM).success());
    assert_eq!(heard(), "STOPPING=1\n");
}
