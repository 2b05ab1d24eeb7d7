//! The values of a task's `secret` blocks, which its other fields name as `${secret.NAME.KEY}`.

use serde_json::Value;
use yurta_job::Secret;
use yurta_template::{Answer, Query, Scope, VaultQuery};

use super::feeds::{Asker, Feeds};
use super::session::PATIENCE;
use super::{Env, Error, Files, Phase, Templates};
use crate::alloc::TaskSpec;
use crate::context::lock;
use crate::os::blocking;
use crate::os::place::Access;
use crate::task::Environment;
use crate::task::events::told;

/// What the names of the values start with.
pub(crate) const SECRET_PREFIX: &str = "secret.";
/// Tells the next agent what a running task was started with. It is with the task's secrets, so in memory.
const KEPT: &str = "secrets/.secret_blocks";

impl Templates {
    /// Reads every block before a start, waiting for data. A task that has run starts again with what it had
    /// if that takes long.
    pub(crate) async fn read_secrets(&self, spec: &TaskSpec, env: &Environment) -> Result<Env, Error> {
        if spec.secrets.is_empty() {
            *lock(&self.secrets) = None;
            return Ok(Env::new());
        }
        let blocks: Vec<_> =
            spec.secrets.iter().map(|it| Ok((it, query(it, env)?))).collect::<Result<_, Error>>()?;
        let mut feeds = Feeds::default();
        let asker = Asker { task: &self.task, spec, phase: Phase::Starting, destinations: &[] };
        feeds.keep(&blocks.iter().map(|(_, query)| query).collect(), &asker);
        let mut complaint = String::new();
        loop {
            feeds.refresh();
            let (answers, mut all, mut missing) = (feeds.answers(), Env::new(), Vec::new());
            for (secret, query) in &blocks {
                match values(secret, answers.get(query))? {
                    Some(values) => all.extend(values),
                    None => missing.push(feeds.describe(query)),
                }
            }
            if missing.is_empty() {
                return self.keep_secrets(spec, all).await;
            }
            if tokio::time::timeout(PATIENCE, feeds.changed()).await.is_err() {
                let text = format!("Missing: {}", missing.join(", "));
                if std::mem::replace(&mut complaint, text) != complaint {
                    self.task.log(told("Secrets", "message", &complaint));
                }
                if let Some(earlier) = self.kept_secrets(spec) {
                    return Ok(earlier);
                }
            }
        }
    }

    /// Those of the task's latest start.
    pub(crate) fn secrets(&self, spec: &TaskSpec) -> Env {
        if spec.secrets.is_empty() {
            return Env::new();
        }
        lock(&self.secrets).get_or_insert_with(|| self.kept_secrets(spec).unwrap_or_default()).clone()
    }

    fn kept_secrets(&self, spec: &TaskSpec) -> Option<Env> {
        let files = Files::of(&self.task, &spec.driver);
        let mut kept: Env = serde_json::from_slice(&files.read(&files.locate(KEPT)).ok()?).ok()?;
        // The task could have written the file.
        kept.retain(|name, _| name.starts_with(SECRET_PREFIX));
        Some(kept)
    }

    async fn keep_secrets(&self, spec: &TaskSpec, all: Env) -> Result<Env, Error> {
        let (files, text) = (Files::of(&self.task, &spec.driver), serde_json::json!(all).to_string());
        let access = Access { mode: 0o600, uid: None, gid: None };
        let write =
            move || files.write(&files.locate(KEPT), text.as_bytes(), access).map_err(std::io::Error::other);
        blocking(write).await?;
        *lock(&self.secrets) = Some(all.clone());
        Ok(all)
    }
}

fn refused(secret: &Secret, reason: impl ToString) -> Error {
    Error::Secret { name: secret.name.clone(), reason: reason.to_string() }
}

fn query(secret: &Secret, env: &Environment) -> Result<Query, Error> {
    let known = if secret.provider == "vault" { "engine" } else { "namespace" };
    if let Some(key) = secret.config.keys().find(|key| *key != known) {
        return Err(refused(secret, format!("its `config` takes only `{known}`, not `{key}`")));
    }
    let setting = secret.config.get(known).and_then(Value::as_str).map(|text| env.fill(text));
    let path = env.fill(&secret.path).trim_matches('/').to_owned();
    Ok(match secret.provider.as_str() {
        "vault" => Query::Vault(VaultQuery::Read { path }),
        _ => Query::Variable { path, scope: Scope { namespace: setting, region: None } },
    })
}

/// `None` while there are none to be had.
fn values(secret: &Secret, answer: Option<&Answer>) -> Result<Option<Env>, Error> {
    let items = match answer {
        Some(Answer::Refused(reason)) => return Err(refused(secret, reason)),
        Some(Answer::Variable(Some(variable))) => variable.items.clone(),
        Some(Answer::Document(reply)) => {
            let is_versioned = secret.config.get("engine").is_some_and(|engine| engine == "kv_v2");
            let data = if is_versioned { &reply.0["data"]["data"] } else { &reply.0["data"] };
            let data =
                data.as_object().ok_or_else(|| refused(secret, "it holds no keys: check its `engine`"))?;
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            data.iter().map(|(key, value)| (key.clone(), text(value))).collect()
        }
        _ => return Ok(None),
    };
    Ok(Some(
        items
            .into_iter()
            .map(|(key, value)| (format!("{SECRET_PREFIX}{}.{key}", secret.name), value))
            .collect(),
    ))
}
