//! The `raw_exec` driver: a program of the host, under a supervisor and with no isolation.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use yurta_config::RawExecConfig;
use yurta_model::{DriverInfo, Timestamp};

use crate::background::blocking;
use crate::block::{self, Block};
use crate::os::cgroup::Version;
use crate::os::child::Surroundings;
use crate::os::user::Account;
use crate::supervisor::{Plan, SupervisedTask};
use crate::{
    Driver, DriverError, DriverTraits, NodeFacts, Progress, RunningTask, TaskId, TaskLaunch, glob, host_user,
    os,
};

pub(crate) const NAME: &str = "raw_exec";

#[derive(Clone)]
pub(crate) struct RawExec {
    config: RawExecConfig,
    cgroups: Option<Version>,
    core_mhz: f64,
}

/// See [`crate::config_mistakes`].
pub(crate) fn config_mistakes(config: &serde_json::Map<String, serde_json::Value>) -> Vec<String> {
    block::certain_mistakes(config, TaskConfig::read)
}

/// A task's `config` block.
struct TaskConfig {
    command: String,
    args: Vec<String>,
    work_dir: Option<PathBuf>,
    oom_score_adj: Option<i64>,
    denied_envvars: Vec<String>,
    cgroup_v1_override: BTreeMap<String, String>,
    cgroup_v2_override: Option<String>,
}

impl TaskConfig {
    fn read(block: &mut Block<'_>) -> Self {
        Self {
            command: block.required("command"),
            args: block.get("args"),
            work_dir: block.absolute_path("work_dir"),
            oom_score_adj: block.within("oom_score_adj", 0, 1000),
            denied_envvars: block.get("denied_envvars"),
            cgroup_v1_override: block.get("cgroup_v1_override"),
            cgroup_v2_override: block.text("cgroup_v2_override"),
        }
    }

    /// The files through which the task joins the groups that it chose itself.
    fn own_cgroups(&self, version: Version) -> Result<Vec<PathBuf>, DriverError> {
        let wrong = |key| Err(DriverError::Invalid(format!("this node's cgroups need `{key}` instead")));
        match (version, &self.cgroup_v2_override, self.cgroup_v1_override.is_empty()) {
            (Version::V1, Some(_), true) => wrong("cgroup_v1_override"),
            (Version::V2, None, false) => wrong("cgroup_v2_override"),
            (Version::V1, ..) => {
                let chosen = self.cgroup_v1_override.iter();
                Ok(chosen.map(|(controller, path)| version.entrance(controller, path.as_ref())).collect())
            }
            (Version::V2, path, _) => {
                Ok(path.iter().map(|path| version.entrance("", path.as_ref())).collect())
            }
        }
    }
}

impl RawExec {
    pub(crate) fn new(config: RawExecConfig, node: &NodeFacts) -> Self {
        let cgroups = config.enabled.then(Version::usable).flatten();
        Self { config, cgroups, core_mhz: node.core_mhz() }
    }

    /// What the agent's privileges rule out.
    pub(crate) fn limitations(&self) -> Vec<String> {
        let no_user = "The agent is not root, so a raw_exec task cannot run as another `user`.";
        let no_cgroups = "The agent cannot make cgroups, so the memory limits and CPU shares of raw_exec \
                          tasks are not enforced, and an out-of-memory kill is reported as a plain SIGKILL.";
        let all = [(!os::is_root(), no_user), (self.cgroups.is_none(), no_cgroups)];
        let apply = all.into_iter().filter(|(applies, _)| *applies && self.config.enabled);
        apply.map(|(_, sentence)| sentence.to_owned()).collect()
    }

    /// Reads the file system and the machine's accounts, so it may block.
    fn plan(&self, launch: &TaskLaunch) -> Result<Plan, DriverError> {
        let config = block::decode(NAME, &launch.config, TaskConfig::read)?;
        if let Some(mount) = launch.attachments.mounts.first() {
            return Err(DriverError::Invalid(format!(
                "a raw_exec task has no root of its own to hold the `volume_mount` at {:?}: use the host's \
                 path, or the exec driver",
                mount.destination
            )));
        }
        let account = self.account(launch.user.as_deref().filter(|user| !user.is_empty()))?;
        let mut env = launch.env.clone();
        account.iter().for_each(|account| host_user::describe(account, &mut env));
        let denied = || self.config.denied_envvars.iter().chain(&config.denied_envvars);
        env.retain(|key, _| !denied().any(|pattern| glob::matches(pattern, key)));
        let cgroups = config.own_cgroups(Version::mounted())?;
        let version = self.cgroups.filter(|_| cgroups.is_empty());
        let program = find_program(&config.command, launch)?.to_string_lossy().into_owned();
        let surroundings = Surroundings {
            env,
            work_dir: config.work_dir.unwrap_or_else(|| launch.folders.task.clone()),
            account,
            privileges: None,
            cgroups,
            cores: launch.limits.cores.clone(),
            oom_score_adj: config.oom_score_adj,
        };
        Plan::new(launch, [program].into_iter().chain(config.args).collect(), surroundings, version)
    }

    /// The account to change to, if the task's is not the agent's.
    fn account(&self, user: Option<&str>) -> Result<Option<Account>, DriverError> {
        let agent = Account::current();
        let RawExecConfig { denied_host_uids, denied_host_gids, .. } = &self.config;
        let check = |account| host_user::check_allowed(account, denied_host_uids, denied_host_gids);
        let Some(user) = user else { return check(&agent).map(|()| None) };
        let account = host_user::find(user)?;
        check(&account)?;
        match account.uid == agent.uid {
            true => Ok(None),
            false if os::is_root() => Ok(Some(account)),
            false => Err(DriverError::Invalid(format!(
                "the agent is not root, so the task cannot run as {user:?}: remove the task's `user`"
            ))),
        }
    }
}

#[async_trait]
impl Driver for RawExec {
    fn traits(&self) -> DriverTraits {
        DriverTraits { name: NAME, own_root: false, inherits_host_env: true, default_kill_signal: "SIGINT" }
    }

    async fn fingerprint(&self) -> DriverInfo {
        let enabled = self.config.enabled;
        DriverInfo {
            attributes: enabled.then(|| ("driver.raw_exec".into(), "true".into())).into_iter().collect(),
            detected: enabled,
            healthy: enabled,
            health_description: if enabled { "Healthy" } else { "disabled" }.into(),
            update_time: Some(Timestamp::now()),
        }
    }

    async fn start(
        &self,
        launch: &TaskLaunch,
        progress: Progress<'_>,
    ) -> Result<Arc<dyn RunningTask>, DriverError> {
        if !self.config.enabled {
            let advice = "raw_exec is disabled on this node: set `enabled = true` in its plugin block";
            return Err(DriverError::Invalid(advice.into()));
        }
        let (driver, wanted) = (self.clone(), launch.clone());
        let plan = blocking(move || driver.plan(&wanted)).await??;
        if launch.dns.is_some() {
            progress(
                "The `dns` block has no effect on a raw_exec task, which reads the host's files",
                BTreeMap::new(),
            );
        }
        Ok(Arc::new(SupervisedTask::start(&launch.id, plan, self.core_mhz).await?))
    }

    async fn recover(&self, task: &TaskId) -> Result<Option<Arc<dyn RunningTask>>, DriverError> {
        Ok(SupervisedTask::recover(task, self.core_mhz).await?.map(|task| Arc::new(task) as _))
    }
}

/// Looks in `local/`, in the task's folder, and then on the host. A file that came with the job is made
/// executable, since downloads and templates seldom are.
fn find_program(command: &str, launch: &TaskLaunch) -> Result<PathBuf, DriverError> {
    let folders = &launch.folders;
    let own = [&folders.local, &folders.task].map(|folder| folder.join(command.trim_start_matches('/')));
    let search = launch.env.get("PATH").cloned().into_iter().chain(std::env::var("PATH").ok());
    let on_path = search.flat_map(|search| std::env::split_paths(&search).collect::<Vec<_>>());
    let on_path =
        on_path.filter(|_| !command.contains('/')).map(|folder| folders.task.join(folder).join(command));
    let mode = |path: &Path| {
        path.metadata().ok().filter(|found| found.is_file()).map(|found| found.permissions().mode())
    };
    let (program, mode) = (own.into_iter().chain([folders.task.join(command)]))
        .filter_map(|path| Some((path.clone(), mode(&path)?)))
        .chain(on_path.filter_map(|path| Some((path.clone(), mode(&path).filter(|mode| mode & 0o111 != 0)?))))
        .next()
        .ok_or_else(|| {
            DriverError::Failed(format!(
                "binary {command:?} could not be found in the task's `local` folder, in its own folder or on the host"
            ))
        })?;
    let allocation = folders.task.parent().and_then(|folder| folder.canonicalize().ok());
    let is_own =
        allocation.zip(program.canonicalize().ok()).is_some_and(|(folder, real)| real.starts_with(folder));
    if is_own && mode & 0o111 != 0o111 {
        // If this fails and matters, starting the program says so.
        let _ = std::fs::set_permissions(&program, PermissionsExt::from_mode(mode | 0o111));
    }
    Ok(program)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::{Value, json};

    use super::*;
    use crate::Folders;

    fn plan(config: RawExecConfig, task: Value, folder: &Path) -> Result<Plan, DriverError> {
        let mut launch = TaskLaunch { config: task.as_object().unwrap().clone(), ..TaskLaunch::default() };
        launch.id.state_dir = folder.join("state");
        launch.folders =
            Folders { task: folder.join("t"), local: folder.join("t/local"), ..Folders::default() };
        launch.env = ["A_TOKEN", "KEPT", "SECRET"].map(|key| (key.into(), "x".into())).into();
        RawExec { config, cgroups: None, core_mhz: 1.0 }.plan(&launch)
    }

    #[test]
    fn a_program_of_the_job_comes_before_one_of_the_host_and_is_made_executable() {
        let dir = tempfile::tempdir().unwrap();
        let program = |command| plan(RawExecConfig::default(), json!({"command": command}), dir.path());
        assert!(!Path::new(&program("sh").unwrap().command[0]).starts_with(dir.path()));
        let own = dir.path().join("t/local/sh");
        fs::create_dir_all(own.parent().unwrap()).unwrap();
        fs::write(&own, "").unwrap();
        for command in ["sh", "local/sh", own.to_str().unwrap()] {
            assert_eq!(Path::new(&program(command).unwrap().command[0]), own);
        }
        assert_eq!(own.metadata().unwrap().permissions().mode() & 0o111, 0o111);
        assert!(program("no-such-program").unwrap_err().to_string().contains("could not be found"));
    }

    #[test]
    fn both_the_node_and_the_task_can_deny_variables() {
        let config = RawExecConfig { denied_envvars: vec!["*_TOKEN".into()], ..RawExecConfig::default() };
        let task = json!({"command": "/bin/sh", "denied_envvars": ["SECRET"]});
        let plan = plan(config, task, Path::new("/nowhere")).unwrap();
        assert_eq!(plan.surroundings.env.into_keys().collect::<Vec<_>>(), ["KEPT"]);
    }

    #[test]
    fn a_volume_mount_is_refused_by_name() {
        let config = json!({"command": "/bin/sh"}).as_object().unwrap().clone();
        let mut launch = TaskLaunch { config, ..TaskLaunch::default() };
        launch
            .attachments
            .mounts
            .push(crate::VolumeMount { destination: "/data".into(), ..Default::default() });
        let driver = RawExec { config: RawExecConfig::default(), cgroups: None, core_mhz: 1.0 };
        assert!(driver.plan(&launch).unwrap_err().to_string().contains("`volume_mount` at \"/data\""));
    }

    #[test]
    fn a_cgroup_override_must_suit_the_node() {
        let task = json!({"command": "x", "cgroup_v1_override": [{"pids": "mine"}]});
        let config = block::decode(NAME, task.as_object().unwrap(), TaskConfig::read).unwrap();
        assert_eq!(config.own_cgroups(Version::V1).unwrap(), [Path::new("/sys/fs/cgroup/pids/mine/tasks")]);
        assert!(config.own_cgroups(Version::V2).is_err());
    }
}
