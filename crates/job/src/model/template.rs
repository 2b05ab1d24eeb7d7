//! Files that are made for a task before it starts.

use std::collections::BTreeMap;

use yurta_job_derive::Spec;

use crate::Duration;
use crate::change::rules::template_text;
use crate::schema::words;

words! {
    /// What happens to a task when something that it was given is renewed.
    ChangeMode {
        /// It starts again.
        Restart = "restart",
        /// Nothing.
        Noop = "noop",
        /// It is sent a signal.
        Signal = "signal",
        /// A command is run in it.
        Script = "script",
    }
}

/// A file that is rendered for a task.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable)]
pub struct Template {
    /// A file that holds the text.
    #[spec(hcl = "source", on_change = Restart)]
    pub source_path: String,
    /// Where the result is written.
    #[spec(hcl = "destination", key, on_change = Restart)]
    pub dest_path: String,
    /// The text.
    #[spec(hcl = "data", may_hold_secrets, on_change = template_text)]
    pub embedded_tmpl: String,
    /// What happens to the task when the result changes.
    #[spec(eager, on_change = Restart)]
    pub change_mode: ChangeMode,
    /// The command of the `script` mode.
    #[spec(block, on_change = Restart)]
    pub change_script: Option<ChangeScript>,
    /// The signal of the `signal` mode.
    #[spec(on_change = Restart)]
    pub change_signal: String,
    /// Whether it is rendered only at the start.
    #[spec(on_change = Restart)]
    pub once: bool,
    /// The longest random wait before the mode is applied.
    #[spec(default = "5s", eager, on_change = Restart)]
    pub splay: Duration,
    /// The file's mode, in octal.
    #[spec(default = "0644", eager, on_change = Restart)]
    pub perms: String,
    /// The file's owner.
    #[spec(on_change = Restart)]
    pub uid: Option<i64>,
    /// The file's group.
    #[spec(on_change = Restart)]
    pub gid: Option<i64>,
    /// What opens an action.
    #[spec(hcl = "left_delimiter", default = "{{", on_change = Restart)]
    pub left_delim: String,
    /// What closes an action.
    #[spec(hcl = "right_delimiter", default = "}}", on_change = Restart)]
    pub right_delim: String,
    /// Whether the result is read into the task's environment.
    #[spec(hcl = "env", on_change = Restart)]
    pub envvars: bool,
    /// Without effect since Nomad 0.11.
    #[spec(on_change = InPlace)]
    pub vault_grace: Duration,
    /// How long the data must be still before rendering.
    #[spec(block, on_change = Restart)]
    pub wait: Option<Wait>,
    /// Whether a missing map key fails the task.
    #[spec(hcl = "error_on_missing_key", eager, on_change = Restart)]
    pub err_missing_key: bool,
}

/// A command that is run in a task when a template's result changes.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = Restart)]
pub struct ChangeScript {
    /// The program.
    pub command: String,
    /// Its arguments.
    #[spec(may_hold_secrets)]
    pub args: Vec<String>,
    /// How long it may take.
    #[spec(default = "5s", eager)]
    pub timeout: Duration,
    /// Whether its failure fails the task.
    #[spec(eager)]
    pub fail_on_error: bool,
}

/// How long a template's data must be still before rendering.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = Restart)]
pub struct Wait {
    /// The quiet time.
    pub min: Option<Duration>,
    /// The longest wait.
    pub max: Option<Duration>,
}

words! {
    /// What an artifact's destination is.
    ArtifactMode {
        /// Whatever the source is.
        Any = "any",
        /// A file.
        File = "file",
        /// A folder.
        Dir = "dir",
    }
}

/// Something that is fetched for a task.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = Restart)]
pub struct Artifact {
    /// Where it comes from.
    #[spec(hcl = "source", may_hold_secrets)]
    pub getter_source: String,
    /// Settings such as `checksum`.
    #[spec(block = "options", may_hold_secrets)]
    pub getter_options: BTreeMap<String, String>,
    /// HTTP headers.
    #[spec(block = "headers", may_hold_secrets)]
    pub getter_headers: BTreeMap<String, String>,
    /// What the destination is.
    #[spec(hcl = "mode")]
    pub getter_mode: ArtifactMode,
    /// Whether any TLS certificate is accepted.
    #[spec(hcl = "insecure")]
    pub getter_insecure: bool,
    /// Where it goes, from the task's folder.
    #[spec(hcl = "destination", key)]
    pub relative_dest: String,
    /// Whether it is given to the task's user.
    #[spec(plain)]
    pub chown: bool,
}
