//! Workload identities and the task API.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use yurta_testkit::{IDLE, Signal, service, task, wait_for, wait_until};

/// The status line of the reply to a request through a socket.
fn status(socket: &Path, token: &str) -> Option<String> {
    let mut stream = UnixStream::connect(socket).ok()?;
    let headers = format!("Host: localhost\r\nConnection: close\r\nX-Nomad-Token: {token}");
    write!(stream, "GET /v1/services HTTP/1.1\r\n{headers}\r\n\r\n").ok()?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).ok()?;
    reply.lines().next().map(str::to_owned)
}

#[test]
fn a_task_reaches_the_api_with_its_token_also_after_an_agent_crash() {
    let mut agent = crate::agent().start();
    let script = format!("printf %s $NOMAD_TOKEN > local/token; {IDLE}");
    agent.deploy(&service("app", &task("main", &script, "identity {\nenv = true\nfile = true\n}")));
    let alloc = agent.wait_alloc("app", "running");
    let pid = agent.pid(&alloc, "main");
    let token = agent.cat(&alloc, "main/local/token");
    // A link keeps the address short.
    let secrets = agent.dir().join("secrets");
    std::os::unix::fs::symlink(format!("data/alloc/{alloc}/main/secrets"), &secrets).unwrap();
    let (file, socket) = (secrets.join("nomad_token"), secrets.join("api.sock"));
    assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(status(&socket, &token).unwrap(), "HTTP/1.1 200 OK");
    assert_eq!(status(&socket, "").unwrap(), "HTTP/1.1 401 Unauthorized");
    assert!(!agent.log().contains(&token));

    agent.end(Signal::KILL);
    agent.start_again();
    wait_until("the socket", || status(&socket, &token).as_deref() == Some("HTTP/1.1 200 OK"));
    assert_eq!((std::fs::read_to_string(&file).unwrap(), agent.pid(&alloc, "main")), (token, pid));
}

#[test]
fn a_renewed_token_restarts_the_task_that_asks_for_it() {
    let agent = crate::agent().start();
    let identity = "identity {\nname = \"billing\"\naud = [\"billing\"]\nttl = \"4s\"\nenv = true\nfile = true\n\
        filepath = \"local/jwt\"\nchange_mode = \"restart\"\n}";
    let script = format!("echo $NOMAD_TOKEN_billing $(cat local/jwt) >> local/seen; {IDLE}");
    agent.submit(&service("app", &task("main", &script, identity)));
    let alloc = agent.wait_alloc("app", "running");
    let seen = wait_for("a second start", || {
        Some(agent.cat(&alloc, "main/local/seen")).filter(|seen| seen.matches('\n').count() >= 2)
    });
    let tokens: Vec<_> = seen.split_whitespace().collect();
    assert!(tokens[0] == tokens[1] && tokens[1] != tokens[2] && tokens[2] == tokens[3], "{seen}");
}
