//! An agent with ACLs, and a working folder that uses it through the installed provider.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use yurta_testkit::{Agent, AgentBuilder, Output, run, text};

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-yurta");

pub(crate) const VERSIONS: &str =
    "terraform {\n required_providers {\n nomad = { source = \"yurta/yurta\" }\n }\n}\n";

pub(crate) fn agent() -> AgentBuilder {
    AgentBuilder::new(Path::new(PROVIDER).with_file_name("yurta"))
}

pub(crate) struct Rig {
    pub(crate) agent: Agent,
    /// The token that Terraform uses.
    pub(crate) token: String,
    program: &'static str,
    folder: TempDir,
}

impl Rig {
    /// Starts an agent, writes `files`, installs the provider and runs `program init`.
    pub(crate) fn new(program: &'static str, files: &[(&str, &str)]) -> Self {
        let mut agent = self::agent().config("acl { enabled = true }").start();
        agent.api.token = text(&agent.api.put("/v1/acl/bootstrap", &json!({}))["SecretID"]).to_owned();
        agent.wait_for_node();
        Self::around(agent, program, files)
    }

    /// The same with an agent that runs already.
    pub(crate) fn around(agent: Agent, program: &'static str, files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let rig = Self { token: agent.api.token.clone(), agent, program, folder };
        files.iter().for_each(|(name, content)| rig.write(name, content));
        run(Command::new(PROVIDER).arg("install").env("HOME", rig.folder.path()), "").exits(0);
        // Naming the folder rules out any registry.
        rig.run(&["init", "-plugin-dir=.terraform.d/plugins"]).exits(0);
        rig
    }

    pub(crate) fn write(&self, name: &str, content: &str) {
        std::fs::write(self.folder.path().join(name), content).expect("a writable folder");
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Output {
        let mut command = self.agent.command(Path::new(self.program), arguments);
        command.current_dir(&self.folder).env("HOME", self.folder.path()).env("NOMAD_TOKEN", &self.token);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        run(command.env("TF_CLI_ARGS", "-no-color").env("TF_INPUT", "0"), "")
    }

    /// Applies, and checks that nothing is left to do.
    pub(crate) fn converge(&self) {
        self.run(&["apply", "-auto-approve"]).exits(0);
        self.plan(0);
    }

    /// Plans. The code is 0 for no changes and 2 for some.
    pub(crate) fn plan(&self, code: i32) -> String {
        self.run(&["plan", "-detailed-exitcode"]).exits(code)
    }

    pub(crate) fn state(&self) -> Value {
        serde_json::from_str(&self.run(&["state", "pull"]).exits(0)).expect("a state in JSON")
    }
}
