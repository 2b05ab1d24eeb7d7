//! Finds the mistakes in a job's `config` blocks before any node has to fail a task over them.

use yurta_job::{DRIVERS, Job, Task};

use crate::exec::java;
use crate::{docker, exec, raw_exec};

/// One sentence for each mistake that would keep a task of `job` from starting on any node.
///
/// Values that a node has yet to interpolate are not judged.
pub fn config_mistakes(job: &Job) -> Vec<String> {
    let mut sentences = Vec::new();
    for group in &job.task_groups {
        for task in &group.tasks {
            let place = format!("group {:?}, task {:?}", group.name, task.name);
            if !DRIVERS.contains(&task.driver.as_str()) {
                let (driver, known) = (&task.driver, DRIVERS.join(", "));
                sentences.push(format!(
                    "{place} will not be placed: Yurta has no driver {driver:?}, only {known}"
                ));
            }
            let say = |mistake| format!("{place} will fail to start: in its `config`, {mistake}");
            sentences.extend(of_task(task).into_iter().map(say));
        }
    }
    sentences
}

fn of_task(task: &Task) -> Vec<String> {
    let config = task.config.clone().into_iter().collect();
    match task.driver.as_str() {
        docker::NAME => docker::config_mistakes(&config),
        exec::NAME => exec::config_mistakes(&config),
        java::NAME => java::config_mistakes(&config),
        raw_exec::NAME => raw_exec::config_mistakes(&config),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use yurta_job::TaskGroup;

    use super::*;

    fn mistakes(driver: &str, config: Value) -> Vec<String> {
        let config = serde_json::from_value(config).unwrap();
        let tasks = vec![Task { name: "t".into(), driver: driver.into(), config, ..Task::default() }];
        let task_groups = vec![TaskGroup { name: "g".into(), tasks, ..TaskGroup::default() }];
        config_mistakes(&Job { task_groups, ..Job::default() })
    }

    #[test]
    fn a_misspelt_key_is_named_with_its_task() {
        assert_eq!(
            mistakes("docker", json!({"image": "redis:7", "prots": ["db"]})),
            [
                r#"group "g", task "t" will fail to start: in its `config`, unknown key `prots` (did you mean `ports`?)"#
            ]
        );
        for driver in ["exec", "raw_exec"] {
            assert_eq!(mistakes(driver, json!({"args": 1, "work_dir": "here"})).len(), 3);
        }
    }

    #[test]
    fn what_only_a_node_can_know_is_not_judged() {
        assert!(mistakes("docker", json!({"image": "${meta.image}", "tty": "${meta.tty}"})).is_empty());
        assert!(mistakes("exec", json!({"command": "x", "work_dir": "${NOMAD_TASK_DIR}"})).is_empty());
    }
}
