//! An agent without root, started by a test that has it.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use yurta_testkit::{Running, batch, task};

#[test]
fn an_ordinary_user_runs_a_job_and_is_told_what_needs_root() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    std::fs::copy(crate::YURTA, folder.path().join("yurta")).unwrap();
    std::fs::write(folder.path().join("job.hcl"), batch("whoami", &task("main", "echo uid=$(id -u)", "")))
        .unwrap();
    let mut command = Command::new("setpriv");
    command.args([
        "--reuid=65534",
        "--regid=65534",
        "--clear-groups",
        "./yurta",
        "up",
        "-log-level=INFO",
        "job.hcl",
    ]);
    yurta_testkit::consul::keep_away(&mut command, folder.path());
    let mut up =
        Running::start(command.current_dir(&folder).env("TMPDIR", folder.path()), &folder.path().join("log"));
    assert_eq!(up.wait_line("| uid="), "65534");
    assert!(up.wait().success());
    assert!(up.output().contains("root"), "{}", up.output());
}
