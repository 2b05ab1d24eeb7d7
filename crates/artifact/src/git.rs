//! Clones with the `git` program.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;

use base64::Engine;
use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::error::{Cause, Result, doing, invalid};
use crate::http::{Environment, without_login};
use crate::query::{Query, decode};
use crate::work::Work;

/// It also binds submodules and redirects. `file` would read the node's disk, and `ext` run a command.
const PROTOCOLS: &str = "http:https:ssh:git";
/// Answers git from the environment, which keeps a password out of `ps` and of the clone's configuration.
const HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$YURTA_GIT_USER" "$YURTA_GIT_PASSWORD"; }; f"#;
const MAX_COMPLAINT: u64 = 2048;

pub(crate) struct Repository {
    /// Without the login of an HTTP URL.
    url: Url,
    login: Option<(String, String)>,
    reference: Option<String>,
    depth: u32,
    key: Option<Vec<u8>>,
}

impl Repository {
    pub(crate) fn new(mut url: Url, mut query: Query) -> Result<Self> {
        let (user, password) = (decode(url.username()), decode(url.password().unwrap_or_default()));
        let host = decode(url.host_str().unwrap_or_default());
        if host.is_empty() || host.starts_with('-') || (url.scheme() == "ssh" && user.starts_with('-')) {
            return Err(invalid("a git source needs a host, and neither it nor the user may begin with `-`"));
        }
        let is_http = url.scheme().starts_with("http");
        if [&user, &password].iter().any(|part| part.contains(char::is_control)) {
            return Err(invalid("the user or the password has a control character"));
        }
        if !is_http && !password.is_empty() {
            return Err(invalid("git takes a password only over HTTP; for SSH use the `sshkey` option"));
        }
        let login = (is_http && !(user.is_empty() && password.is_empty())).then_some((user, password));
        if is_http {
            url = without_login(url);
        }
        let reference = query.take("ref");
        if reference.as_ref().is_some_and(|name| name.starts_with('-') || name.contains(char::is_control)) {
            return Err(invalid("`ref` must be a branch, a tag or a commit"));
        }
        let depth = query.take("depth").map_or(Ok(0), |depth| depth.parse());
        let depth = depth.map_err(|_| invalid("`depth` must be a number of commits"))?;
        let key = query.take("sshkey").map(|key| {
            let key: String = key.split_whitespace().collect();
            let decoded = base64::engine::general_purpose::STANDARD.decode(key);
            decoded.map_err(|_| invalid("`sshkey` must be a private key in base64"))
        });
        query.finish("a git", "`ref`, `depth` and `sshkey`")?;
        Ok(Self { url, login, reference, depth, key: key.transpose()? })
    }

    /// Drops the last part of the URL, for when it names a file in the repository.
    pub(crate) fn drop_file_name(&mut self) {
        if let Ok(mut parts) = self.url.path_segments_mut() {
            parts.pop();
        }
    }

    /// The commands that make a checkout in an empty folder.
    fn steps(&self) -> Vec<Vec<String>> {
        let depth = (self.depth > 0).then(|| format!("--depth={}", self.depth));
        let shallow = |verb: &[&str], rest: &[&str]| -> Vec<String> {
            let words = verb.iter().copied().chain(["--quiet"]).chain(depth.as_deref());
            words.chain(rest.iter().copied()).map(str::to_owned).collect()
        };
        let clone = |verb: &[&str]| shallow(verb, &["--origin=origin", "--", self.url.as_str(), "."]);
        let checkout = |name: &str| ["checkout", "--quiet", name, "--"].map(str::to_owned).to_vec();
        let is_commit = |name: &str| name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut steps = match self.reference.as_deref() {
            None => vec![clone(&["clone"])],
            Some(name) if depth.is_none() => vec![clone(&["clone", "--no-checkout"]), checkout(name)],
            Some(name) if is_commit(name) => {
                vec![
                    clone(&["clone", "--no-checkout"]),
                    shallow(&["fetch"], &["origin", name]),
                    checkout(name),
                ]
            }
            Some(name) => vec![clone(&["clone", &format!("--branch={name}")])],
        };
        steps.push(shallow(&["submodule", "update", "--init", "--recursive"], &[]));
        steps
    }

    /// Makes a checkout in the new folder `folder`.
    pub(crate) async fn clone_to(
        &self,
        folder: &Path,
        insecure: bool,
        environment: &Environment,
        work: &Work,
    ) -> Result<()> {
        tokio::fs::create_dir(folder).await.map_err(doing("make a folder to clone to"))?;
        let key_file = work.path("key");
        if let Some(key) = &self.key {
            write_key(&key_file, key).await.map_err(doing("write the SSH key"))?;
        }
        for step in self.steps() {
            let mut command = self.command(&key_file, environment);
            command.envs(insecure.then_some(("GIT_SSL_NO_VERIFY", "1"))).args(&step).current_dir(folder);
            if let Some(complaint) = run(command).await? {
                let verb = step.first().map_or("", String::as_str);
                return Err(Cause::Git(format!("`git {verb}` failed: {}", self.scrub(complaint))));
            }
        }
        Ok(())
    }

    fn command(&self, key_file: &Path, environment: &Environment) -> Command {
        let mut ssh = environment.get("GIT_SSH_COMMAND").map_or("ssh", String::as_str).to_owned();
        ssh.push_str(" -o BatchMode=yes");
        let mut command = Command::new("git");
        command.env_clear();
        command.envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(environment);
        if self.key.is_some() {
            ssh.push_str(r#" -o IdentitiesOnly=yes -i "$YURTA_SSH_KEY""#);
            command.env("YURTA_SSH_KEY", key_file);
        }
        command.env("GIT_SSH_COMMAND", ssh).env("GIT_ALLOW_PROTOCOL", PROTOCOLS);
        command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        // Housekeeping would detach from the process group, and outlive the fetch.
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
        if let Some((user, password)) = &self.login {
            let setting = format!("credential.{}.helper=", self.url.origin().ascii_serialization());
            // The empty value turns off the machine's own helpers, which might store the password.
            command.args(["-c", &setting, "-c", &format!("{setting}{HELPER}")]);
            command.env("YURTA_GIT_USER", user).env("YURTA_GIT_PASSWORD", password);
        }
        command
    }

    /// Git repeats what the server says, and a server may repeat the login. A lone user name is a token.
    fn scrub(&self, complaint: String) -> String {
        match &self.login {
            Some((user, password)) => {
                complaint.replace(if password.is_empty() { user } else { password }, "[redacted]")
            }
            None => complaint,
        }
    }
}

async fn write_key(path: &Path, key: &[u8]) -> std::io::Result<()> {
    let mut file = tokio::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path).await?;
    // OpenSSH refuses a key whose last line has no end.
    file.write_all(&[key, b"\n"].concat()).await?;
    file.flush().await
}

/// A process group for git and its helpers. Its leader kills it when its input closes, which happens when this
/// is dropped, and also when the agent dies.
struct Group(Child);

impl Group {
    fn new() -> std::io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read -r line; kill -s KILL 0"]).env_clear().process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn spawn(&self, command: &mut Command) -> std::io::Result<Child> {
        let id = self.0.id().and_then(|id| id.try_into().ok()).ok_or(ErrorKind::Other)?;
        command.process_group(id).spawn()
    }
}

/// Gives the start of what the command said, on one line, if it failed.
async fn run(mut command: Command) -> Result<Option<String>> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let failed = doing("run git");
    let group = Group::new().map_err(doing("run /bin/sh, which git needs"))?;
    let mut git = group.spawn(&mut command).map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            Cause::Git("the node has no `git` program on the agent's PATH; install it".into())
        }
        _ => failed(error),
    })?;
    let mut said = Vec::new();
    if let Some(mut output) = git.stderr.take() {
        (&mut output).take(MAX_COMPLAINT).read_to_end(&mut said).await.map_err(&failed)?;
        tokio::io::copy(&mut output, &mut tokio::io::sink()).await.map_err(&failed)?;
    }
    let status = git.wait().await.map_err(&failed)?;
    let said = String::from_utf8_lossy(&said);
    let lines: Vec<_> = said.split(char::is_control).map(str::trim).filter(|line| !line.is_empty()).collect();
    Ok((!status.success()).then(|| if lines.is_empty() { status.to_string() } else { lines.join(" ") }))
}
