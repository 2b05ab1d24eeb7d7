//! The README's first command.

use std::path::Path;
use std::process::Command;

use yurta_testkit::{Api, Running, Signal, wait_for, wait_until};

#[test]
fn the_example_answers_where_up_says_until_ctrl_c() {
    check_example(Path::new(crate::YURTA), Path::new(env!("CARGO_MANIFEST_DIR")));
}

/// Runs the job in the `examples` of `place`.
pub(crate) fn check_example(yurta: &Path, place: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(yurta);
    command.args(["up", "examples/hello.nomad.hcl"]).current_dir(place);
    yurta_testkit::consul::keep_away(&mut command, folder.path());
    let mut up = Running::start(&mut command, &folder.path().join("log"));
    let site = Api::new(&up.wait_line("answers on port \"http\" at"));
    assert_eq!(
        wait_for("the page", || site.try_request("GET", "/hi", "")),
        (200, "Hello from Yurta\n".into())
    );
    up.wait_line("| GET /hi");
    assert!(up.end(Signal::INT).success());
    wait_until("the site to be gone", || site.try_request("GET", "/", "").is_none());
}
