//! Artifacts, from a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use yurta_testkit::{Agent, batch, items, task, text};

use crate::agent;

/// A server's URL, and the head of each request. Without a body it never answers.
fn publish(body: Option<Vec<u8>>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (seen, requests)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let _ = seen.send(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"));
            let _ = match &body {
                Some(body) => {
                    let head = format!(
                        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                        body.len()
                    );
                    stream.write_all(&[head.as_bytes(), body].concat())
                }
                None => std::io::copy(&mut stream, &mut std::io::sink()).map(drop),
            };
        }
    });
    (url, requests)
}

fn app() -> Vec<u8> {
    let script = b"#!/bin/sh\necho from the archive\n";
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o755);
    header.set_size(script.len() as u64);
    archive.append_data(&mut header, "bin/hello", &script[..]).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

/// What the task of a job with this `artifact` block is told, when it fails without starting.
fn failure(agent: &Agent, job: &str, block: &str) -> String {
    agent.submit(&batch(job, &task("main", "true", &format!("artifact {{\n{block}\n}}"))));
    let events = items(&agent.task_state(&agent.wait_alloc(job, "failed"), "main")["Events"]);
    assert!(events.iter().all(|event| event["Type"] != "Started"), "{events:?}");
    let event = events.iter().find(|event| event["Type"] == "Failed Artifact Download");
    text(&event.unwrap_or_else(|| panic!("{events:?}"))["DisplayMessage"]).to_owned()
}

#[test]
fn artifacts_are_interpolated_and_in_place_before_the_task_starts() {
    let (agent, (url, requests)) = (agent().start(), publish(Some(app())));
    let blocks = format!(
        r#"artifact {{
             source      = "{url}/${{NOMAD_JOB_NAME}}.tar.gz"
             destination = "${{NOMAD_ALLOC_DIR}}/app"
             headers {{ X-Task = "${{NOMAD_TASK_NAME}}" }}
           }}
           artifact {{
             source      = "{url}/other.tgz"
             destination = "secrets/script"
             mode        = "file"
           }}"#
    );
    let script = "../alloc/app/bin/hello > local/said; sh secrets/script >> local/said";
    agent.submit(&batch("hello", &task("main", script, &blocks)));
    let alloc = agent.wait_alloc("hello", "complete");
    assert_eq!(agent.cat(&alloc, "main/local/said"), "from the archive\n".repeat(2));
    let requests: Vec<_> = requests.try_iter().collect();
    assert!(
        requests.iter().any(|head| head.starts_with("GET /hello.tar.gz ") && head.contains("x-task: main"))
    );
}

#[test]
fn a_wrong_checksum_or_a_limit_keeps_the_task_from_starting_and_shows_no_password() {
    let agent = agent().config("client { artifact { decompression_size_limit = \"10B\" } }").start();
    let url = publish(Some(app())).0.replace("//", "//me:hunter2@");
    let source = format!("source = \"{url}/app.tgz?token=hunter2\"");
    let checksum = format!("{source}\noptions {{ checksum = \"md5:{}\" }}", "0".repeat(32));
    for (job, block, word) in
        [("tampered", &checksum, "checksum"), ("large", &source, "decompression_size_limit")]
    {
        let message = failure(&agent, job, block);
        assert!(message.contains(word) && !message.contains("hunter2"), "{message}");
    }
    assert!(!agent.log().contains("hunter2"));
}

#[test]
fn a_job_stops_in_the_middle_of_a_download() {
    let (agent, (url, requests)) = (agent().start(), publish(None));
    agent.submit(&batch("slow", &task("main", "true", &format!("artifact {{ source = \"{url}/f\" }}"))));
    yurta_testkit::wait_for("the request", || requests.try_recv().ok());
    agent.cli(&["job", "stop", "-detach", "slow"]).exits(0);
    assert_eq!(agent.task_state(&agent.wait_alloc("slow", "complete"), "main")["Failed"], false);
}
