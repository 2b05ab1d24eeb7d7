//! Turns a task's spec into what its driver is told.

use yurta_driver::{Dns, Limits, LogLimits, Logs, Names, TaskId, TaskLaunch};
use yurta_job::Task;

use super::interpolate::Error;
use super::{Environment, variables};
use crate::alloc::{Alloc, TaskSpec};

pub(super) fn task_id(alloc: &Alloc, task: &Task) -> TaskId {
    let state_dir = alloc.context.store.folder(alloc.id).join(&task.driver).join(&task.name);
    TaskId { alloc: alloc.id, name: task.name.clone(), state_dir }
}

pub(super) fn log_limits(task: &Task) -> LogLimits {
    let logs = &task.log_config;
    LogLimits {
        max_files: logs.max_files,
        max_file_bytes: u64::from(logs.max_file_size_mb) << 20,
        disabled: logs.disabled,
    }
}

pub(super) fn user(task: &Task, env: &Environment) -> Option<String> {
    Some(env.fill(&task.user)).filter(|user| !user.is_empty())
}

pub(super) fn describe(alloc: &Alloc, task: &TaskSpec, env: &Environment) -> Result<TaskLaunch, Error> {
    let allocation = alloc.read().allocation.clone();
    let (job, resources) = (task.spec.job(), &allocation.allocated_resources);
    let mut scope = env.scope();
    let config = task.config.iter().map(|(key, value)| Ok((key.clone(), scope.config(value)?)));
    let config = config.collect::<Result<_, _>>()?;
    let mut texts = |texts: &[String]| texts.iter().map(|text| scope.text(text)).collect::<Result<_, _>>();
    let dns = task.spec.group().networks.iter().find_map(|network| network.dns.as_ref()).map(|dns| {
        Ok(Dns {
            servers: texts(&dns.servers)?,
            searches: texts(&dns.searches)?,
            options: texts(&dns.options)?,
        })
    });
    let given = resources.tasks.get(&task.name).cloned().unwrap_or_default();
    Ok(TaskLaunch {
        id: task_id(alloc, task),
        names: Names {
            namespace: allocation.namespace.clone(),
            job_id: job.id.clone(),
            job_name: job.name.clone(),
            parent_job_id: job.parent_id.clone(),
            group: allocation.task_group.clone(),
        },
        config,
        dns: dns.transpose()?,
        user: user(task, env),
        env: env.vars.clone(),
        kill_signal: Some(task.kill_signal.clone()).filter(|signal| !signal.is_empty()),
        folders: alloc.folder.of_task(&task.name),
        limits: Limits {
            cpu_mhz: given.cpu.cpu_shares,
            cores: given.cpu.reserved_cores.clone(),
            memory_mb: given.memory.memory_mb,
            memory_max_mb: given.memory.memory_max_mb.try_into().unwrap_or(-1),
        },
        ports: resources.shared.ports.clone(),
        task_ports: variables::mappings(&given.networks),
        logs: Logs { dir: alloc.folder.logs(), limits: log_limits(task) },
        ..TaskLaunch::default()
    })
}
