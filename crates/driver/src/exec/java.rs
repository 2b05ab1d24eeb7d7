//! The `java` driver: the machine's JVM, in the sandbox of `exec`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use tokio::sync::Mutex;
use yurta_model::{DriverInfo, Timestamp};

use super::{Exec, TaskConfig};
use crate::block::{self, Block};
use crate::{Driver, DriverError, DriverTraits, Progress, RunningTask, TaskId, TaskLaunch};

pub(crate) const NAME: &str = "java";
const NOT_INSTALLED: &str = "There is no `java` on the agent's PATH.";

type Attributes = BTreeMap<String, String>;

/// See [`crate::config_mistakes`].
pub(crate) fn config_mistakes(config: &serde_json::Map<String, serde_json::Value>) -> Vec<String> {
    block::certain_mistakes(config, |block| read(block, Path::new(NAME)))
}

pub(crate) struct Java {
    sandbox: Exec,
    /// What a JVM said of itself. It is slow to ask, so this holds until its file changes.
    known: Mutex<Option<(Program, Attributes)>>,
}

#[derive(PartialEq)]
struct Program {
    path: PathBuf,
    modified: SystemTime,
}

impl Program {
    /// The first `java` on the `PATH`. Links are followed, since a task's root may not hold them.
    fn find() -> Option<Self> {
        std::env::split_paths(&std::env::var_os("PATH")?).find_map(|folder| {
            let path = folder.join(NAME).canonicalize().ok().filter(|path| path.is_file())?;
            Some(Self { modified: path.metadata().ok()?.modified().ok()?, path })
        })
    }
}

impl Java {
    pub(crate) fn new(sandbox: Exec) -> Self {
        Self { sandbox: Exec { name: NAME, ..sandbox }, known: Mutex::default() }
    }

    async fn attributes(&self) -> Result<Attributes, String> {
        self.sandbox.cgroups?;
        let (program, mut known) = (Program::find().ok_or(NOT_INSTALLED)?, self.known.lock().await);
        if let Some((_, attributes)) = known.as_ref().filter(|(asked, _)| *asked == program) {
            return Ok(attributes.clone());
        }
        let mut command = tokio::process::Command::new(&program.path);
        let output = command.arg("-version").stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.map_err(|error| format!("Cannot run {}: {error}.", program.path.display()))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let attributes = describe(&said).filter(|_| output.status.success());
        let attributes = attributes.ok_or_else(|| format!("`java -version` failed: {:.200}", said.trim()))?;
        *known = Some((program, attributes.clone()));
        Ok(attributes)
    }
}

/// The attributes in what `java -version` prints. Notes on picked-up options may come first.
fn describe(said: &str) -> Option<Attributes> {
    let mut lines = said.lines().skip_while(|line| !line.contains(" version \""));
    let version = lines.next()?.split('"').nth(1)?;
    let facts =
        [("", "true"), (".version", version)].into_iter().chain([".runtime", ".vm"].into_iter().zip(lines));
    Some(facts.map(|(key, value)| (format!("driver.{NAME}{key}"), value.trim().to_owned())).collect())
}

fn read(block: &mut Block<'_>, java: &Path) -> TaskConfig {
    let mut args: Vec<String> = block.get("jvm_options");
    let (class_path, jar, class) = (block.text("class_path"), block.text("jar_path"), block.text("class"));
    block.require(jar.is_some() || class.is_some(), "jar_path", "or `class` is required");
    args.extend(class_path.into_iter().flat_map(|path| ["-cp".to_owned(), path]));
    args.extend(jar.into_iter().flat_map(|path| ["-jar".to_owned(), path]));
    args.extend(class);
    args.extend(block.get::<Vec<String>>("args"));
    TaskConfig::running(java.to_string_lossy().into_owned(), args, block)
}

#[async_trait]
impl Driver for Java {
    fn traits(&self) -> DriverTraits {
        self.sandbox.traits()
    }

    async fn fingerprint(&self) -> DriverInfo {
        let found = self.attributes().await;
        DriverInfo {
            detected: found.is_ok(),
            healthy: found.is_ok(),
            health_description: found.as_ref().err().map_or("Healthy", String::as_str).into(),
            attributes: found.unwrap_or_default(),
            update_time: Some(Timestamp::now()),
        }
    }

    async fn start(&self, launch: &TaskLaunch, _: Progress<'_>) -> Result<Arc<dyn RunningTask>, DriverError> {
        let java = Program::find().ok_or_else(|| DriverError::Invalid(NOT_INSTALLED.into()))?;
        self.sandbox.run(launch, block::decode(NAME, &launch.config, |block| read(block, &java.path))?).await
    }

    async fn recover(&self, task: &TaskId) -> Result<Option<Arc<dyn RunningTask>>, DriverError> {
        self.sandbox.recover(task).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_options_of_the_jvm_come_before_what_it_runs() {
        let config =
            json!({"args": ["a"], "class": "Main", "class_path": "/local", "jvm_options": ["-Xmx1g"]});
        let task = block::decode(NAME, config.as_object().unwrap(), |block| read(block, Path::new("/j")));
        assert_eq!(task.unwrap().args, ["-Xmx1g", "-cp", "/local", "Main", "a"]);
        assert_eq!(config_mistakes(&Default::default()), ["`jar_path` or `class` is required"]);
    }

    #[test]
    fn the_version_is_found_after_any_notes() {
        let said = "Picked up _JAVA_OPTIONS: -Xmx1g\nopenjdk version \"17.0.15\" 2025-04-15\nRuntime\nVM\n";
        assert_eq!(
            Vec::from_iter(describe(said).unwrap().into_values()),
            ["true", "Runtime", "17.0.15", "VM"]
        );
        assert_eq!(describe("Error: could not open jvm.cfg"), None);
    }
}
