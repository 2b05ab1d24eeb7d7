//! Artifacts that need `git`, a TLS server or root.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use yurta_artifact::Request;
use yurta_config::ArtifactConfig;
use yurta_job::{Artifact, ArtifactMode};
use yurta_testkit::{Running, Signal, batch, free_port, run, task, wait_for, wait_until};

use crate::docker::container;
use crate::images::Image;

/// `app` has the tag `v1`, the branch `next`, and `lib` as a submodule.
const REPOSITORIES: &str = "
    git init -qb main lib; echo lib > lib/file; git -C lib add .; git -C lib commit -qm lib
    git init -qb main app; cd app; mkdir conf; echo one > conf/file; git add .; git commit -qm one; git tag v1
    git checkout -qb next; echo next > conf/file; git commit -qam next; git checkout -q main
    echo two > conf/file; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qam two
    git config uploadpack.allowAnySHA1InWant true";

/// A folder with the repositories in it.
struct Site(tempfile::TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.sh(REPOSITORIES);
        site
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.0).env("GIT_CONFIG_GLOBAL", "/dev/null");
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "test@a.test")));
        command
    }

    fn sh(&self, script: &str) -> String {
        run(&mut self.command(script), "").exits(0).trim().to_owned()
    }

    /// Starts a server that listens on `$PORT` of loopback, and gives its address.
    fn serve(&self, server: &str) -> (Running, String) {
        let port = free_port();
        let mut command = self.command(&format!("exec {server}"));
        let running = Running::start(command.env("PORT", port.to_string()), &self.path("log"));
        wait_until("the server", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        (running, format!("127.0.0.1:{port}"))
    }

    /// `git daemon` would leave its child behind when it is killed.
    fn serve_git(&self) -> (Running, String) {
        self.serve(
            "$(git --exec-path)/git-daemon --listen=127.0.0.1 --port=$PORT --export-all --base-path=$PWD",
        )
    }

    /// Fetches into an empty `alloc/task/local`.
    fn fetch(&self, artifact: Artifact, limits: &ArtifactConfig) -> Result<(), String> {
        self.sh("rm -rf alloc; mkdir -p alloc/task/local");
        let [alloc_dir, task_dir, work_dir] = ["alloc", "alloc/task", "work"].map(|path| self.path(path));
        let request = Request { artifact, alloc_dir, task_dir, work_dir, user: Some((65534, 65533)) };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(yurta_artifact::fetch(request, limits)).map_err(|error| error.to_string())
    }

    /// What `script` prints in the destination of `source`.
    fn get(&self, source: &str, script: &str) -> Result<String, String> {
        self.fetch(artifact(source), &ArtifactConfig::default())?;
        Ok(self.sh(&format!("cd alloc/task/local; {script}")))
    }
}

fn artifact(source: &str) -> Artifact {
    let block = serde_json::json!({"GetterSource": source, "GetterMode": "any", "RelativeDest": "local/"});
    serde_json::from_value(block).unwrap()
}

#[test]
fn git_gives_the_ref_the_depth_and_the_folder_that_are_asked_for() {
    let site = Site::new();
    let (_server, address) = site.serve_git();
    let (url, commit) = (format!("git::git://{address}/app"), site.sh("git -C app rev-parse next"));
    let look = "echo $(cat conf/file */file | uniq) $(git rev-list --count HEAD) $(git status --porcelain)";
    for (query, expected) in [
        ("", "two lib 2"),
        ("depth=1", "two lib 1"),
        ("ref=main", "two lib 2"),
        ("ref=v1", "one 1"),
        ("ref=next", "next 2"),
        ("ref=next&depth=1", "next 1"),
        (&format!("ref={}", &commit[..8]), "next 2"),
        (&format!("ref={commit}&depth=1"), "next 1"),
    ] {
        assert_eq!(site.get(&format!("{url}?{query}"), look).as_deref(), Ok(expected), "{query}");
    }
    assert_eq!(site.get(&format!("{url}//conf"), "ls -A").unwrap(), "file");
    assert!(site.get(&format!("{url}?ref=missing"), "").unwrap_err().contains("missing"));

    let file = artifact(&format!("git::git://{address}/lib/file"));
    let file = Artifact { getter_mode: ArtifactMode::File, relative_dest: "local/one".into(), ..file };
    site.fetch(file, &ArtifactConfig::default()).unwrap();
    assert_eq!(site.sh("cat alloc/task/local/one"), "lib");
}

#[test]
fn a_repository_reaches_nothing_on_the_node() {
    let site = Site::new();
    let (_server, address) = site.serve_git();
    site.sh("cd app; git checkout -qb disk; git config -f .gitmodules submodule.lib.url $PWD/../lib; git commit -qam a
         git checkout -qb link main; ln -s $PWD up; git add up; git commit -qm a");
    for (source, words) in
        [("?ref=disk", "not allowed"), ("?ref=link", "escapes"), ("//up?ref=link", "no folder")]
    {
        let message = site.get(&format!("git::git://{address}/app{source}"), "").unwrap_err();
        assert!(message.contains(words), "{message}");
        assert_eq!(site.sh("ls -A alloc/task/local"), "");
    }
}

#[test]
fn a_git_password_is_used_and_neither_stored_nor_shown() {
    let site = Site::new();
    site.sh("git -C lib update-server-info; echo '/:me:hunter/2' > httpd.conf");
    let (_server, address) = site.serve("/bin/busybox httpd -f -p 127.0.0.1:$PORT -c httpd.conf");
    let get =
        |login| site.get(&format!("git::http://{login}{address}/lib/.git"), "cat file; ! grep -r hunter .");
    assert_eq!(get("me:hunter%2F2@").unwrap(), "lib");
    assert!(get("").unwrap_err().contains("prompts disabled"));
    let message = get("me:hunter3@").unwrap_err();
    assert!(message.contains("Authentication failed") && !message.contains("hunter"), "{message}");
}

#[test]
fn git_and_its_helpers_end_when_time_is_up() {
    let (site, silent) = (Site::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let source = artifact(&format!("git::http://{}/app", silent.local_addr().unwrap()));
    let limits = ArtifactConfig { git_timeout: Some(Duration::from_secs(3)), ..Default::default() };
    assert!(site.fetch(source, &limits).unwrap_err().contains("git_timeout"));
    silent.set_nonblocking(true).unwrap();
    let (connection, _) = silent.accept().unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert!(std::io::read_to_string(connection).unwrap().starts_with("GET /app/"));
}

#[test]
fn git_and_its_helpers_end_with_a_killed_agent() {
    let (mut agent, silent) = (crate::agent().start(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let block = format!("artifact {{\nsource = \"git::http://{}/app\"\n}}", silent.local_addr().unwrap());
    agent.submit(&batch("clone", &task("main", "true", &block)));
    silent.set_nonblocking(true).unwrap();
    let (mut connection, _) = wait_for("git's request", || silent.accept().ok());
    agent.end(Signal::KILL);
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    std::io::copy(&mut connection, &mut std::io::sink()).expect("git hangs up");
}

#[test]
fn an_unknown_certificate_needs_insecure_and_chown_gives_the_artifact_away() {
    let site = Site::new();
    site.sh("tar czf app.tgz -C app conf; openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a.test -keyout key -out cert");
    let (_server, address) =
        site.serve("openssl s_server -quiet -WWW -accept 127.0.0.1:$PORT -key key -cert cert");
    let (source, limits) = (artifact(&format!("https://{address}/app.tgz")), ArtifactConfig::default());
    assert!(site.fetch(source.clone(), &limits).unwrap_err().contains("certificate"));
    site.fetch(Artifact { getter_insecure: true, chown: true, ..source }, &limits).unwrap();
    let owner =
        |path| site.path("alloc/task/local").join(path).metadata().map(|found| (found.uid(), found.gid()));
    assert_eq!(
        ["", "conf", "conf/file"].map(|path| owner(path).unwrap()),
        [(0, 0), (65534, 65533), (65534, 65533)]
    );
}

#[test]
fn a_job_clones_over_ssh_with_its_own_key() {
    let site = Site::new();
    // It stands in for ssh: it notes the key, and serves the repository itself.
    let ssh = format!(
        "#!/bin/sh\ncd {}; [ $1 = -G ] && exit\nwhile [ $1 != -i ]; do shift; done\n\
         echo $(stat -c %a $2) $(cat $2) > seen; exec git upload-pack lib",
        site.0.path().display()
    );
    std::fs::write(site.path("ssh"), ssh).unwrap();
    std::fs::set_permissions(site.path("ssh"), PermissionsExt::from_mode(0o755)).unwrap();
    let block =
        "artifact {\nsource = \"git@127.0.0.1:lib\"\noptions { sshkey = base64encode(\"private\") }\n}";
    std::fs::write(site.path("job.hcl"), batch("ssh", &task("main", "echo got=$(cat local/file)", block)))
        .unwrap();
    let mut up = site.command("PATH=$PWD:$PATH TMPDIR=$PWD exec \"$YURTA\" up job.hcl");
    let mut up = Running::start(up.env("YURTA", crate::YURTA), &site.path("log"));
    assert_eq!(up.wait_line("| got="), "lib");
    assert!(up.wait().success());
    assert_eq!(site.sh("cat seen"), "600 private");
}

#[test]
fn isolated_tasks_find_their_artifacts_and_can_write_among_them() {
    let (site, image) = (Site::new(), Image::new("yurta-test-artifacts"));
    site.sh("tar czf app.tgz -C app conf");
    let (_server, address) = site.serve("/bin/busybox httpd -f -p 127.0.0.1:$PORT");
    let agent =
        crate::agent().config("client {\noptions = { \"driver.allowlist\" = \"exec,docker\" }\n}").start();
    let script = "touch /alloc/app/conf/more && stat -c %u /alloc/app/conf/file > /local/seen";
    let block = |rest| format!("artifact {{\nsource = \"http://{address}/app.tgz\"\n{rest}\n}}");
    let exec = task("main", script, &block("destination = \"/alloc/app\"")).replace("raw_exec", "exec");
    let given = block("destination = \"${NOMAD_ALLOC_DIR}/app\"\nchown = true");
    let docker =
        container(&image, script, "", "").replacen('\n', &format!("\nuser = \"4321:4321\"\n{given}\n"), 1);
    for (job, task, owner) in [("exec", exec, "65534\n"), ("docker", docker, "4321\n")] {
        agent.submit(&batch(job, &task));
        assert_eq!(agent.cat(&agent.wait_alloc(job, "complete"), "main/local/seen"), owner);
    }
}
