//! Stand-in images made of BusyBox, and a registry on loopback.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use yurta_testkit::{Output, Running, free_port, run, wait_until};

pub(crate) const USER: &str = "deployer";
pub(crate) const PASSWORD: &str = "open-sesame";
const PASSWORD_HASH: &str = "$2b$04$3JCSNFbmatdvmVx/tihLber.Eb81hs00QbbYdzD2vUMQOR48bLGrK";

pub(crate) fn docker(args: &[&str]) -> Output {
    run(Command::new("docker").args(args), "")
}

/// An image in the local engine. Dropping it removes it.
pub(crate) struct Image(pub String);

impl Image {
    /// Makes `repository:VERSION`, with a version that no other test run uses.
    pub(crate) fn new(repository: &str) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let name = format!("{repository}:1.{}", std::process::id());
        let script = r#"set -e; mkdir -p root/bin root/tmp root/etc; cp /bin/busybox root/bin; echo "$0" > root/etc/image
            for applet in $(/bin/busybox --list); do [ -e root/bin/$applet ] || ln -s busybox root/bin/$applet; done
            tar -C root -c . | docker import - "$0""#;
        run(Command::new("sh").args(["-c", script, &name]).current_dir(&folder), "").exits(0);
        Self(name)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        docker(&["rmi", "--force", &self.0]);
    }
}

/// A registry that asks for [`USER`] and [`PASSWORD`].
pub(crate) struct Registry {
    pub address: String,
    _process: Running,
    folder: TempDir,
}

impl Registry {
    pub(crate) fn start() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let address = format!("127.0.0.1:{}", free_port());
        let config = format!(
            "version: 0.1\nhttp: {{addr: '{address}'}}\nstorage: {{filesystem: {{rootdirectory: {root}/data}}}}\n\
             auth: {{htpasswd: {{realm: test, path: {root}/users}}}}\n",
            root = folder.path().display()
        );
        write(&folder.path().join("config.yml"), &config);
        write(&folder.path().join("users"), &format!("{USER}:{PASSWORD_HASH}\n"));
        let mut command = Command::new("docker-registry");
        let process = Running::start(
            command.args(["serve", "config.yml"]).current_dir(&folder),
            &folder.path().join("log"),
        );
        wait_until("the registry", || std::net::TcpStream::connect(&address).is_ok());
        Self { address, _process: process, folder }
    }

    /// Makes an image that only the registry has.
    pub(crate) fn publish(&self, repository: &str) -> Image {
        let image = Image::new(&format!("{}/{repository}", self.address));
        let settings = self.folder.path().join("client").display().to_string();
        docker(&["--config", &settings, "login", "-u", USER, "-p", PASSWORD, &self.address]).exits(0);
        docker(&["--config", &settings, "push", &image.0]).exits(0);
        docker(&["rmi", &image.0]).exits(0);
        image
    }
}

fn write(path: &Path, text: &str) {
    std::fs::write(path, text).expect("a writable temporary folder");
}
