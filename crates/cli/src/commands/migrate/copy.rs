//! Writes one object to the new cluster, unless it is there.

use serde_json::{Value, json};
use yurta_client::snapshot::without_reports;
use yurta_client::{Client, Error, Result};
use yurta_model::api::RegisterRequest;

use super::inventory::{Kind, Object, REDACTED, scoped, text};
use crate::render::migration::Outcome;

/// What each cluster sets for itself.
const OWN: [&str; 8] =
    ["CreateIndex", "CreateTime", "Hash", "ID", "Lock", "ModifyIndex", "ModifyTime", "RulesJSON"];

const DIFFERS: &str = "a different one is already here; -overwrite replaces it";

pub(super) struct Copier<'a> {
    pub(super) source: &'a Client,
    pub(super) target: &'a Client,
    pub(super) start: bool,
    pub(super) overwrite: bool,
}

impl Copier<'_> {
    /// A refusal is the fate of this one object. Any other failure ends the run.
    pub(super) async fn copy(&self, object: &Object) -> Result<Outcome> {
        let copied = match object.kind {
            Kind::Job => self.job(&object.body).await,
            _ => self.other(object).await,
        };
        match copied {
            Err(error @ (Error::Status { .. } | Error::BadName(_))) => Ok(Outcome::Left(error.to_string())),
            other => other,
        }
    }

    /// The object in the new cluster that stands for this one. Roles and binding rules have other IDs there.
    async fn counterpart(&self, Object { kind, body }: &Object) -> Result<Option<Value>> {
        match kind {
            Kind::Role => self.target.acl_role_named(text(&body["Name"])).raw().found().await,
            Kind::BindingRule => {
                let mut alike = None;
                for entry in
                    kind.list(self.target).await?.iter().filter(|it| it["AuthMethod"] == body["AuthMethod"])
                {
                    let Some(rule) = kind.read(self.target, entry).await? else { continue };
                    if essence(&rule) == essence(body) {
                        return Ok(Some(rule));
                    }
                    let binds_alike =
                        ["Selector", "BindType", "BindName"].iter().all(|key| rule[key] == body[key]);
                    alike = alike.or(binds_alike.then_some(rule));
                }
                Ok(alike)
            }
            _ => kind.read(self.target, body).await,
        }
    }

    async fn other(&self, object: &Object) -> Result<Outcome> {
        let (kind, existing) = (object.kind, self.counterpart(object).await?);
        if let Some(existing) = &existing {
            let is_as_built = kind == Kind::Namespace
                && existing["Name"] == "default"
                && existing["CreateIndex"] == existing["ModifyIndex"];
            if essence(existing) == essence(&object.body) {
                return Ok(Outcome::Present);
            } else if !self.overwrite && !is_as_built {
                return Ok(Outcome::Left(DIFFERS.into()));
            }
        }
        let mut body = object.body.clone();
        body.as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, _| !OWN.contains(&key.as_str())));
        match &existing {
            Some(existing) if existing["ID"].is_string() => body["ID"] = existing["ID"].clone(),
            // In an update the word stands for the secret that is stored. In a new method it would be the secret.
            None => body.get_mut("Config").into_iter().for_each(drop_redacted),
            Some(_) => {}
        }
        let is_made_at_base =
            existing.is_none() && matches!(kind, Kind::Role | Kind::AuthMethod | Kind::BindingRule);
        let route = if is_made_at_base { kind.base().to_vec() } else { kind.route(&body) };
        let index = existing
            .as_ref()
            .map_or(Some(0), |it| it["ModifyIndex"].as_u64())
            .filter(|_| kind == Kind::Variable);
        scoped(self.target, &body).put_json(&route, &body).maybe("cas", index).await?;
        Ok(if existing.is_some() { Outcome::Replaced } else { Outcome::Copied })
    }

    /// A job that has been started here is never stopped again, and batch work that has finished is not run twice.
    async fn job(&self, original: &Value) -> Result<Outcome> {
        let (id, target) = (text(&original["ID"]), scoped(self.target, original));
        let existing = target.job(id).raw().found().await?;
        let is_finished =
            original["Status"] == "dead" && matches!(text(&original["Type"]), "batch" | "sysbatch");
        let starts = self.start && original["Stop"] != true && !is_finished;
        let mut job = without_reports(original);
        // The new cluster's region may have another name.
        job["Region"] = Value::Null;
        if original["Multiregion"].is_object() {
            // This marks it as one region's part, which must not be rolled out to the others.
            job["CreateIndex"] = original["CreateIndex"].clone();
        }
        job["Stop"] = json!(!starts && existing.as_ref().is_none_or(|it| it["Stop"] == true));
        let outcome = match &existing {
            None if starts => Outcome::Started,
            None => Outcome::Copied,
            Some(existing) => match (target.job_drift(&job, existing).await?.is_empty(), self.overwrite) {
                (true, _) if existing["Stop"] == job["Stop"] => return Ok(Outcome::Present),
                (false, false) => return Ok(Outcome::Left(DIFFERS.into())),
                _ if existing["Stop"] != job["Stop"] => Outcome::Started,
                _ => Outcome::Replaced,
            },
        };
        let version = original["Version"].as_u64().unwrap_or_default();
        let submission = scoped(self.source, original).job_submission(id, version).found().await?;
        let request = RegisterRequest {
            job: Some(job),
            submission: submission.map(|reply| reply.source).filter(|source| !source.source.is_empty()),
            enforce_index: true,
            job_modify_index: existing.and_then(|it| it["JobModifyIndex"].as_u64()).unwrap_or_default(),
            ..RegisterRequest::default()
        };
        target.register_job(&request).await.map(|_| outcome)
    }
}

fn drop_redacted(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| *value != REDACTED);
        fields.values_mut().for_each(drop_redacted);
    }
}

/// What an object says, without what each cluster sets for itself and however it spells "not set".
fn essence(object: &Value) -> Value {
    let mut object = object.clone();
    object.get_mut("Config").into_iter().for_each(drop_redacted);
    let fields = object.as_object().into_iter().flatten().filter(|(key, _)| !OWN.contains(&key.as_str()));
    // An item of a variable is set even if it is empty.
    let field = |(key, value): (&String, &Value)| {
        let value = if key == "Items" {
            Some(value.clone()).filter(|it| !it.is_null() && *it != json!({}))
        } else {
            without_zeros(value)
        };
        Some((key.clone(), value?))
    };
    Value::Object(fields.filter_map(field).collect())
}

fn without_zeros(value: &Value) -> Option<Value> {
    let kept = match value {
        Value::Object(fields) => {
            fields.iter().filter_map(|(key, it)| Some((key.clone(), without_zeros(it)?))).collect()
        }
        other => other.clone(),
    };
    let zeros = [json!(null), json!(false), json!(0), json!(""), json!("0s"), json!([]), json!({})];
    (!zeros.contains(&kept)).then_some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_clusters_may_spell_one_object_differently() {
        let theirs =
            json!({"Name": "a", "ID": "1", "Meta": null, "Config": {"Secret": "redacted", "Leeway": "0s"}});
        assert_eq!(essence(&theirs), essence(&json!({"Name": "a", "ID": "2", "Meta": {}, "ModifyIndex": 4})));
        assert_ne!(essence(&json!({"Items": {"a": "1", "b": ""}})), essence(&json!({"Items": {"a": "1"}})));
    }
}
