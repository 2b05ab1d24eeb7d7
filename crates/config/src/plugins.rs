//! The `plugin` blocks, which configure task drivers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use yurta_hcl::{Body, Diagnostic, Mismatch, Value, suggest};

use crate::reader::{Item, Reader, Section, Setting, section};
use crate::scalar::{Scalar, interval, minutes, ranges, unless_zero, words};

/// Docker's own set, less `net_raw`.
const USUAL_CAPS: &str = "audit_write chown dac_override fowner fsetid kill mknod net_bind_service setfcap setgid setpcap setuid sys_chroot";

/// The settings of the drivers that Yurta has.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plugins {
    pub docker: DockerConfig,
    pub exec: ExecConfig,
    pub java: ExecConfig,
    pub raw_exec: RawExecConfig,
}

impl Setting for Plugins {
    #[cfg(test)]
    fn keys(path: &str) -> Vec<String> {
        let at = |name| format!("{path}.{name}.config");
        let isolating = ["exec", "java"].map(|name| ExecConfig::keys(&at(name))).concat();
        [DockerConfig::keys(&at("docker")), isolating, RawExecConfig::keys(&at("raw_exec"))].concat()
    }

    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        for (name, span, body) in reader.labelled(item) {
            reader.within(name, |reader| match name {
                "docker" => configure(&mut self.docker, body, reader),
                "exec" => configure(&mut self.exec, body, reader),
                "java" => configure(&mut self.java, body, reader),
                "raw_exec" => configure(&mut self.raw_exec, body, reader),
                _ => {
                    let hint =
                        suggest(name, yurta_job::DRIVERS).map(|meant| format!("; did you mean `{meant}`?"));
                    let message = format!("Yurta has no plugin `{name}`, so its block has no effect");
                    reader
                        .diagnostics
                        .push(Diagnostic::warning(message + &hint.unwrap_or_default()).at(span));
                }
            });
        }
    }
}

/// As in Nomad, a later `config` replaces all of an earlier one.
fn configure<S: Section + Setting>(driver: &mut S, body: &Body, reader: &mut Reader) {
    if let Some(config) = body.blocks_of("config").next() {
        *driver = S::default();
        let path = reader.path();
        if reader.places.insert(path.clone(), config.span).is_some() {
            let message = format!("this replaces all earlier settings of `{path}`");
            reader.diagnostics.push(Diagnostic::warning(message).at(config.span));
        }
    }
    for item in Item::all(body) {
        reader.within(item.name(), |reader| match item.name() {
            "config" => driver.set(item, reader),
            _ => reader.foreign(item, &["config"]),
        });
    }
}

/// Whether a task has a namespace of its own, or shares the host's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NamespaceMode {
    Private,
    Host,
}

impl NamespaceMode {
    /// The mode that configuration and job files call `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "private" => Some(Self::Private),
            "host" => Some(Self::Host),
            _ => None,
        }
    }
}

impl Scalar for NamespaceMode {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        Self::from_name(&value.to_text()?).ok_or_else(|| value.mismatch("\"private\" or \"host\""))
    }
}

section! {
    /// The settings of the `exec` driver, or of `java`.
    pub struct ExecConfig {
        default_pid_mode: NamespaceMode = NamespaceMode::Private,
        default_ipc_mode: NamespaceMode = NamespaceMode::Private,
        /// For a machine whose root is a ramdisk, where `pivot_root` does not work.
        no_pivot_root: bool = false,
        /// The capabilities that a task may have, or "all".
        allow_caps: Vec<String> = words(USUAL_CAPS),
        denied_host_uids: Vec<RangeInclusive<u32>> = Vec::new() => ranges,
        denied_host_gids: Vec<RangeInclusive<u32>> = Vec::new() => ranges,
    }
}

section! {
    /// The settings of the `raw_exec` driver.
    pub struct RawExecConfig {
        enabled: bool = false,
        /// User IDs that no task may run as.
        denied_host_uids: Vec<RangeInclusive<u32>> = Vec::new() => ranges,
        /// Group IDs that no task may run with.
        denied_host_gids: Vec<RangeInclusive<u32>> = Vec::new() => ranges,
        /// Variables that are taken out of every task's environment. `*` stands for any text.
        denied_envvars: Vec<String> = Vec::new(),
    }
}

section! {
    /// The settings of the `docker` driver.
    pub struct DockerConfig {
        /// `None` is `DOCKER_HOST`, or else the engine's usual socket.
        endpoint: Option<String> = None,
        allow_privileged: bool = false,
        /// The capabilities that a task may have, or "all".
        allow_caps: Vec<String> = words(USUAL_CAPS),
        allow_runtimes: Vec<String> = words("runc nvidia"),
        /// The default and the cap of a task's `pids_limit`.
        pids_limit: Option<i64> = None => unless_zero,
        /// How long a pull may go without progress.
        pull_activity_timeout: Duration = minutes(2) => interval,
        /// How long a pull may take, unless the task says otherwise.
        image_pull_timeout: Duration = minutes(5) => interval,
        /// The image of the container that holds a group's network. `None` is one that the node makes.
        infra_image: Option<String> = None,
        infra_image_pull_timeout: Duration = minutes(5) => interval,
        disable_log_collection: bool = false,
        /// Which of `job_name`, `job_id`, `task_group_name`, `task_name`, `namespace`, `node_name` and
        /// `node_id` become labels of a container. `*` stands for any text.
        extra_labels: Vec<String> = Vec::new(),
        auth: DockerAuth = DockerAuth::default(),
        logging: DockerLogging = DockerLogging::default(),
        gc: DockerGc = DockerGc::default(),
        volumes: DockerVolumes = DockerVolumes::default(),
    }
}

section! {
    /// Where credentials for registries come from when a task gives none.
    pub struct DockerAuth {
        /// A file in the form of Docker's `config.json`.
        config: Option<PathBuf> = None,
        /// What follows `docker-credential-` in the name of a program.
        helper: Option<String> = None,
    }
}

section! {
    /// The engine's logging for a task that does not choose its own.
    pub struct DockerLogging {
        driver as "type": String = "json-file".into(),
        /// If empty, `json-file` keeps two files of 2 MB.
        config: BTreeMap<String, String> = BTreeMap::new(),
    }
}

section! {
    /// What the driver removes once a task has ended.
    pub struct DockerGc {
        image: bool = true,
        /// How long an image stays after its last use.
        image_delay: Duration = minutes(3),
        container: bool = true,
        dangling_containers: DanglingContainers = DanglingContainers::default(),
    }
}

section! {
    /// The removal of containers that the agent started and no longer knows.
    pub struct DanglingContainers {
        enabled: bool = true,
        dry_run: bool = false,
        period: Duration = minutes(5) => interval,
        creation_grace: Duration = minutes(5),
    }
}

section! {
    /// Mounts from the host.
    pub struct DockerVolumes {
        /// Whether a task may mount what lies outside its allocation's folder.
        enabled: bool = false,
        selinuxlabel: Option<String> = None,
    }
}
