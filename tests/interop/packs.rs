//! Packs from git.

use std::process::Command;

use yurta_testkit::run;

use crate::YURTA;

#[test]
fn a_registry_is_fetched_at_a_ref_and_a_dependency_is_vendored() {
    let folder = tempfile::tempdir().unwrap();
    let call = |program: &str, line: &str| {
        let mut command = Command::new(program);
        command.args(line.split(' ')).current_dir(&folder).env("XDG_CACHE_HOME", folder.path().join("cache"));
        run(&mut command, "")
    };
    let pack = |line: &str| call(YURTA, &format!("pack {line}"));
    let git = |line: &str| {
        call("git", &format!("-C mine -c user.name=test -c user.email=test@example.com {line}")).exits(0)
    };
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    pack("generate registry mine").exits(0);
    git("init");
    for version in ["v1", "v2"] {
        write("mine/packs/hello/templates/version.tpl", &format!("this is {version}"));
        ["add .", "commit -m release", &format!("tag hello/{version}")]
            .into_iter()
            .for_each(|line| drop(git(line)));
    }

    assert!(pack("render hello").stderr.contains("yurta pack registry add default"));
    pack("registry add default mine").exits(0);
    assert!(pack("render hello").exits(0).contains("this is v2"));
    assert!(pack("render hello --ref=hello/v1").exits(0).contains("this is v1"));
    assert!(pack("render hello --ref=v9").stderr.contains("no tag, branch or commit"));
    pack("registry add default nowhere").exits(1);
    assert_eq!(pack("list").exits(0).matches("0.1.0").count(), 2);
    pack("registry delete default").exits(0);
    assert!(pack("registry list").exits(0).starts_with("No registries"));

    pack("generate pack top").exits(0);
    write(
        "top/metadata.hcl",
        "pack { name = \"top\" }\ndependency \"hello\" { source = \"mine//packs/hello?ref=hello/v1\" }",
    );
    assert!(pack("render top").stderr.contains("deps vendor"));
    pack("deps vendor -path top").exits(0);
    assert!(pack("render top").exits(0).contains("this is v1"));
}
