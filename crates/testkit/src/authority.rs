//! Certificates for agents and for their callers.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::{Agent, Output, run};

/// A certificate authority in a folder of its own.
pub struct Authority {
    program: PathBuf,
    dir: TempDir,
}

impl Authority {
    /// Makes one with `program`, which is a Nomad-compatible CLI.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let authority = Self { program: program.into(), dir: TempDir::new().unwrap() };
        authority.tls(&["ca", "create"]).exits(0);
        authority
    }

    /// The same authority, with further certificates made by another program.
    pub fn used_by(self, program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..self }
    }

    /// Runs a `tls` command in its folder.
    pub fn tls(&self, args: &[&str]) -> Output {
        let mut command = Command::new(&self.program);
        run(command.arg("tls").args(args).current_dir(&self.dir).env("CHECKPOINT_DISABLE", "1"), "")
    }

    /// A file in its folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The authority's certificate, and a role's certificate and key, which are made when first asked for.
    pub fn files(&self, role: &str, region: &str) -> [PathBuf; 3] {
        let certificate = self.file(&format!("{region}-{role}-nomad.pem"));
        if !certificate.exists() {
            self.tls(&["cert", "create", &format!("-{role}"), "-region", region]).exits(0);
        }
        [self.file("nomad-agent-ca.pem"), certificate, self.file(&format!("{region}-{role}-nomad-key.pem"))]
    }

    /// A `tls` block with every check turned on.
    pub fn block(&self, role: &str, region: &str) -> String {
        self.block_with(role, region, "http = true\nverify_https_client = true\n")
    }

    /// As [`Authority::block`], but HTTP stays plain, so that [`Agent::api`] works.
    pub fn rpc_block(&self, role: &str, region: &str) -> String {
        self.block_with(role, region, "")
    }

    fn block_with(&self, role: &str, region: &str, more: &str) -> String {
        let [ca, certificate, key] = self.files(role, region).map(|path| json!(path));
        format!(
            "tls {{\n{more}rpc = true\nverify_server_hostname = true\n\
             ca_file = {ca}\ncert_file = {certificate}\nkey_file = {key}\n}}\n"
        )
    }

    /// Runs `program` against `agent`, with a CLI's certificate.
    pub fn call(&self, program: &str, agent: &Agent, args: &[&str], stdin: &str) -> Output {
        let names = ["NOMAD_CACERT", "NOMAD_CLIENT_CERT", "NOMAD_CLIENT_KEY"];
        let mut command = agent.command(Path::new(program), args);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        run(command.envs(names.into_iter().zip(self.files("cli", "global"))), stdin)
    }
}
