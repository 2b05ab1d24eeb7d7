//! The `exec` driver: a program under a supervisor, with its own root, namespaces and limits.

mod config;
pub(crate) mod java;
mod layout;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use yurta_config::{ExecConfig, NamespaceMode};
use yurta_model::{DriverInfo, Timestamp};

use self::config::TaskConfig;
use crate::background::blocking;
use crate::os::cgroup::Version;
use crate::os::child::Surroundings;
use crate::os::privileges;
use crate::os::sandbox::{self, Sandbox};
use crate::supervisor::{Plan, SupervisedTask};
use crate::{
    Driver, DriverError, DriverTraits, NodeFacts, Progress, RunningTask, TaskId, TaskLaunch, host_user, os,
    resolver,
};

pub(crate) const NAME: &str = "exec";
const DEFAULT_USER: &str = "nobody";
/// The folder beside `secrets` that only the agent may see into.
const PRIVATE: &str = "private";

/// See [`crate::config_mistakes`].
pub(crate) fn config_mistakes(config: &serde_json::Map<String, serde_json::Value>) -> Vec<String> {
    crate::block::certain_mistakes(config, TaskConfig::read)
}

#[derive(Clone)]
pub(crate) struct Exec {
    /// That of the driver which the sandbox serves.
    name: &'static str,
    config: ExecConfig,
    chroot_env: BTreeMap<String, String>,
    /// Or the sentence that says why no task can be isolated here.
    cgroups: Result<Version, &'static str>,
    core_mhz: f64,
}

impl Exec {
    pub(crate) fn new(config: ExecConfig, chroot_env: BTreeMap<String, String>, node: &NodeFacts) -> Self {
        Self { name: NAME, config, chroot_env, cgroups: probe(), core_mhz: node.core_mhz() }
    }

    async fn run(&self, launch: &TaskLaunch, task: TaskConfig) -> Result<Arc<dyn RunningTask>, DriverError> {
        let (driver, wanted) = (self.clone(), launch.clone());
        let plan = blocking(move || driver.plan(&wanted, task)).await??;
        Ok(Arc::new(SupervisedTask::start(&launch.id, plan, self.core_mhz).await?))
    }

    /// Reads the file system and the machine's accounts, so it may block.
    fn plan(&self, launch: &TaskLaunch, task: TaskConfig) -> Result<Plan, DriverError> {
        let version = self.cgroups.map_err(|reason| DriverError::Invalid(reason.into()))?;
        let account =
            host_user::find(launch.user.as_deref().filter(|user| !user.is_empty()).unwrap_or(DEFAULT_USER))?;
        host_user::check_allowed(&account, &self.config.denied_host_uids, &self.config.denied_host_gids)?;
        let privileges =
            task.privileges(self.name, &self.config.allow_caps, account.uid == 0, privileges::available())?;
        let mut env = launch.env.clone();
        host_user::describe(&account, &mut env);
        host_user::replace_inherited(&mut env, "TMPDIR", "/tmp");
        let sandbox = self.sandbox(launch, &task)?;
        let surroundings = Surroundings {
            env,
            work_dir: task.work_dir.unwrap_or_else(|| "/".into()),
            account: Some(account),
            privileges: Some(privileges),
            cores: launch.limits.cores.clone(),
            ..Surroundings::default()
        };
        let command = [task.command].into_iter().chain(task.args).collect();
        Ok(Plan { sandbox: Some(sandbox), ..Plan::new(launch, command, surroundings, Some(version))? })
    }

    fn sandbox(&self, launch: &TaskLaunch, task: &TaskConfig) -> Result<Sandbox, DriverError> {
        let lent = layout::lent(&self.chroot_env, |path| path.canonicalize().ok())?;
        let all_allocations =
            launch.folders.task.ancestors().nth(2).and_then(|folder| folder.canonicalize().ok());
        let mut hidden = vec![PathBuf::from(PRIVATE)];
        hidden.extend(all_allocations.iter().flat_map(|folder| layout::sightings(&lent, folder)));
        let is_private =
            |asked: Option<NamespaceMode>, default| asked.unwrap_or(default) == NamespaceMode::Private;
        Ok(Sandbox {
            root: launch.folders.task.clone(),
            shared: launch.folders.shared.clone(),
            lent,
            hidden,
            etc_files: vec![
                (resolver::RESOLV_CONF.into(), resolver::resolv_conf(launch)?),
                (resolver::HOSTS.into(), resolver::hosts(launch)?),
            ],
            volumes: layout::volumes(&launch.attachments.mounts)?,
            hostname: launch.attachments.network.as_ref().and_then(|network| network.hostname.clone()),
            own_pids: is_private(task.pid_mode, self.config.default_pid_mode),
            own_ipc: is_private(task.ipc_mode, self.config.default_ipc_mode),
            no_pivot_root: self.config.no_pivot_root,
        })
    }
}

fn probe() -> Result<Version, &'static str> {
    if !os::is_root() {
        return Err("This driver needs the agent to run as root, to make namespaces and change users.");
    }
    if privileges::bit("SYS_ADMIN").is_none_or(|bit| privileges::available() & bit == 0) {
        return Err("This driver needs the capability CAP_SYS_ADMIN, which the agent was started without.");
    }
    if !sandbox::is_supported() {
        return Err("This driver needs Linux 5.12 or later, to make whole trees of mounts read-only.");
    }
    Version::usable().ok_or("This driver needs writable cgroups with the cpu and memory controllers.")
}

#[async_trait]
impl Driver for Exec {
    fn traits(&self) -> DriverTraits {
        DriverTraits {
            name: self.name,
            own_root: true,
            inherits_host_env: true,
            default_kill_signal: "SIGINT",
        }
    }

    async fn fingerprint(&self) -> DriverInfo {
        let works = self.cgroups.is_ok();
        DriverInfo {
            attributes: works.then(|| ("driver.exec".into(), "true".into())).into_iter().collect(),
            detected: works,
            healthy: works,
            health_description: self.cgroups.err().unwrap_or("Healthy").into(),
            update_time: Some(Timestamp::now()),
        }
    }

    async fn start(&self, launch: &TaskLaunch, _: Progress<'_>) -> Result<Arc<dyn RunningTask>, DriverError> {
        self.run(launch, TaskConfig::decode(&launch.config)?).await
    }

    async fn recover(&self, task: &TaskId) -> Result<Option<Arc<dyn RunningTask>>, DriverError> {
        Ok(SupervisedTask::recover(task, self.core_mhz).await?.map(|task| Arc::new(task) as _))
    }
}
