//! `yurta up`.

use std::process::Command;

use yurta_testkit::{Running, Signal, alive, batch, service, task};

use crate::YURTA;

/// Starts `up` with its temporary folder inside `dir`.
fn up(dir: &tempfile::TempDir, job: &str) -> Running {
    std::fs::write(dir.path().join("job.hcl"), job).unwrap();
    std::fs::create_dir(dir.path().join("tmp")).unwrap();
    let mut command = Command::new(YURTA);
    command.args(["up", "job.hcl"]).current_dir(dir).env("TMPDIR", dir.path().join("tmp"));
    yurta_testkit::consul::keep_away(&mut command, dir.path());
    Running::start(&mut command, &dir.path().join("log"))
}

#[test]
fn up_says_where_the_job_answers_streams_its_logs_and_leaves_nothing_behind() {
    let dir = tempfile::tempdir().unwrap();
    let main = task("main", "echo pid=$$; echo address=$NOMAD_ADDR_http >&2; exec sleep 600", "");
    let mut up = up(&dir, &service("web", &format!("network {{\nport \"http\" {{}}\n}}\n{main}")));
    let pid = up.wait_line("pid=").parse().unwrap();
    let address = up.wait_line("address=");
    up.wait_line(&format!("http://{address}"));
    assert!(up.end(Signal::INT).success());
    assert!(!alive(pid));
    assert_eq!(dir.path().join("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn up_ends_with_a_batch_job_and_tells_how_it_went() {
    for (script, code) in [("echo done", 0), ("echo done; exit 3", 1)] {
        let dir = tempfile::tempdir().unwrap();
        let mut up = up(&dir, &batch("once", &task("main", script, "")));
        assert_eq!(up.wait().code(), Some(code), "{}", up.output());
        assert!(up.output().contains("| done\n"), "{}", up.output());
    }
}

#[test]
fn up_explains_a_job_that_cannot_be_placed() {
    let dir = tempfile::tempdir().unwrap();
    let mut up =
        up(&dir, &batch("big", &task("main", "true", "").replace("memory = 64", "memory = 900000000")));
    assert_eq!(up.wait().code(), Some(2), "{}", up.output());
    assert!(up.output().contains("memory"), "{}", up.output());
}
