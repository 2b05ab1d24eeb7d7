//! The tarball and the Debian package, unpacked away from the checkout.

use std::path::Path;
use std::process::Command;

use yurta_testkit::run;

use crate::example::check_example;

#[test]
fn each_package_is_complete_and_runs_its_example() {
    let folder = tempfile::tempdir().unwrap();
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&folder).env("CHECKOUT", env!("CARGO_MANIFEST_DIR"));
        run(command.env("PROGRAMS", Path::new(crate::YURTA).parent().unwrap()), "").exits(0)
    };
    shell(
        r#""$CHECKOUT/packaging/build" . && mkdir tar && tar -C tar --strip-components=1 -xf yurta-*.tar.gz"#,
    );
    shell(
        "dpkg-deb --extract yurta_*.deb deb && cmp deb/etc/yurta.d/yurta.hcl tar/share/doc/yurta/examples/yurta.hcl",
    );

    for (prefix, units) in [("tar", "tar/lib"), ("deb/usr", "deb/lib")] {
        assert!(shell(&format!("cat {units}/systemd/system/yurta.service")).contains("\nKillMode=process\n"));
        assert!(shell(&format!("zcat {prefix}/share/man/man1/yurta.1.gz")).contains("yurta job run"));
        assert!(shell(&format!("zcat {prefix}/share/doc/yurta/THIRD-PARTY.gz")).contains("==== openraft"));
        shell(&format!("bash -n {prefix}/share/bash-completion/completions/yurta"));
        shell(&format!("{prefix}/bin/terraform-provider-yurta install plugins"));
        shell(&format!("{prefix}/bin/yurta config validate deb/etc/yurta.d"));
        let prefix = folder.path().join(prefix);
        check_example(&prefix.join("bin/yurta"), &prefix.join("share/doc/yurta"));
    }
}
