//! Namespaces, node pools, variables and the scheduler's settings.

use serde_json::{Value as Json, json};
use yurta_client::{Call, Client};

use super::{Kind, check_write_only};
use crate::field::{
    Field, Form, Mode, Written, block, duration, field, flag, text, text_map, texts, version,
};
use crate::schema::Type;
use crate::value::Value;

const ALGORITHMS: &[&str] = &["binpack", "spread"];

pub(crate) struct Namespace;

impl Kind for Namespace {
    const NOUN: &'static str = "namespace";
    const ROUTE: &'static [&'static str] = &["namespace"];

    fn fields() -> Vec<Field> {
        let capabilities = [
            texts("enabled_task_drivers", "EnabledTaskDrivers"),
            texts("disabled_task_drivers", "DisabledTaskDrivers"),
            texts("enabled_network_modes", "EnabledNetworkModes"),
            texts("disabled_network_modes", "DisabledNetworkModes"),
        ];
        let choice = [
            text("default", "Default").mode(Mode::Chosen),
            texts("allowed", "Allowed").mode(Mode::Nullable),
            texts("denied", "Denied"),
        ];
        vec![
            text("name", "Name").required().fixed(),
            text("description", "Description"),
            text("quota", "Quota"),
            text_map("meta", "Meta"),
            block("capabilities", "Capabilities", capabilities),
            block("node_pool_config", "NodePoolConfiguration", choice.clone()),
            block("vault_config", "VaultConfiguration", choice.clone()),
            block("consul_config", "ConsulConfiguration", choice),
        ]
    }

    /// The default namespace cannot go, so it is reset.
    fn delete(client: &Client, id: &str) -> Option<Call<Json>> {
        Some(match id {
            "default" => {
                Self::update(client, id, &json!({"Name": id, "Description": "Default shared namespace"}))
            }
            _ => client.delete_namespace(id).raw(),
        })
    }
}

pub(crate) struct NodePool;

impl Kind for NodePool {
    const NOUN: &'static str = "node pool";
    const ROUTE: &'static [&'static str] = &["node", "pool"];
    const NEEDS: &'static str = "the node_pool capabilities read, write and, to destroy, delete";

    fn fields() -> Vec<Field> {
        let switch = Form::Converted {
            kind: Type::String,
            read: |json| json.as_bool().map_or("", |on| if on { "enabled" } else { "disabled" }).into(),
            write: |value| Ok(json!(value.given().map(|word| word == "enabled"))),
        };
        let scheduler = [
            text("scheduler_algorithm", "SchedulerAlgorithm").one_of(ALGORITHMS),
            field("memory_oversubscription", "MemoryOversubscriptionEnabled", switch)
                .one_of(&["enabled", "disabled"]),
        ];
        vec![
            text("name", "Name").required().fixed(),
            text("description", "Description"),
            text_map("meta", "Meta"),
            duration("node_identity_ttl", "NodeIdentityTTL").mode(Mode::Chosen),
            block("scheduler_config", "SchedulerConfiguration", scheduler),
        ]
    }
}

/// Its ID is `path@namespace`.
pub(crate) struct Variable;

impl Variable {
    fn locate<'a>(client: &Client, id: &'a str) -> (Client, Vec<&'a str>) {
        let (path, namespace) = id.rsplit_once('@').unwrap_or((id, "default"));
        (client.in_namespace(namespace), ["var"].into_iter().chain(path.split('/')).collect())
    }
}

impl Kind for Variable {
    const NOUN: &'static str = "variable";
    const ROUTE: &'static [&'static str] = &["var"];
    const NEEDS: &'static str =
        "the variables capabilities read, write and, to destroy, destroy on this path";

    fn fields() -> Vec<Field> {
        let encoded = Form::Converted { kind: Type::String, read: |_| Value::Null, write: decode_items };
        vec![
            text("path", "Path").required().fixed(),
            text("namespace", "Namespace").mode(Mode::Default("default")).fixed(),
            text_map("items", "Items").mode(Mode::Secret).sensitive(),
            field("items_wo", "Items", encoded).mode(Mode::WriteOnly),
            version("items_wo_version"),
        ]
    }

    fn check(config: &Value) -> Result<(), String> {
        check_write_only(config, "items")?;
        if config["items"].is_null() && (config["items_wo"].is_null() || config["items_wo_version"].is_null())
        {
            return Err("Set items, or items_wo with items_wo_version.".into());
        }
        Ok(())
    }

    /// The way of giving items that is not in use may be stored as empty, where a configuration has null.
    fn upgrade(mut stored: Value) -> Value {
        if !stored["items_wo_version"].is_null() {
            let unused = if stored["items"].entries().is_empty() { "items" } else { "items_wo_version" };
            stored.set(unused, Value::Null);
        }
        stored
    }

    fn id(config: &Value) -> String {
        format!("{}@{}", config["path"].text(), config["namespace"].text())
    }

    fn get(client: &Client, id: &str) -> Call<Json> {
        let (client, route) = Self::locate(client, id);
        client.get_json(&route)
    }

    fn update(client: &Client, id: &str, body: &Json) -> Call<Json> {
        let (client, route) = Self::locate(client, id);
        client.put_json(&route, body).param("cas", body["ModifyIndex"].as_u64().unwrap_or(0))
    }

    fn delete(client: &Client, id: &str) -> Option<Call<Json>> {
        let (client, route) = Self::locate(client, id);
        Some(client.delete_json(&route))
    }
}

/// The error quotes nothing, since all of the text is secret.
fn decode_items(encoded: &Value) -> Written {
    let items = Value::from(serde_json::from_str::<Json>(encoded.text()).unwrap_or_default());
    let items = Type::String.map().conform(&items);
    if items.is_null() || items.entries().values().any(Value::is_null) {
        return Err(r#"it must be a JSON object of strings, such as jsonencode({ key = "value" })"#.into());
    }
    Ok(items.to_json())
}

pub(crate) struct SchedulerConfig;

/// Each scheduler's key in `preemption_config`, its key in the API, and its default.
const PREEMPTION: [(&str, &str, bool); 4] = [
    ("system_scheduler_enabled", "SystemSchedulerEnabled", true),
    ("sysbatch_scheduler_enabled", "SysBatchSchedulerEnabled", false),
    ("batch_scheduler_enabled", "BatchSchedulerEnabled", false),
    ("service_scheduler_enabled", "ServiceSchedulerEnabled", false),
];

impl Kind for SchedulerConfig {
    const NOUN: &'static str = "scheduler configuration";
    const ROUTE: &'static [&'static str] = &["operator", "scheduler", "configuration"];
    const NEEDS: &'static str = "the operator policy write";
    const BUILT_IN: bool = true;

    fn fields() -> Vec<Field> {
        let preemption =
            Form::Converted { kind: Type::Bool.map(), read: read_preemption, write: write_preemption };
        vec![
            flag("memory_oversubscription_enabled", "MemoryOversubscriptionEnabled"),
            text("scheduler_algorithm", "SchedulerAlgorithm")
                .mode(Mode::Default("binpack"))
                .one_of(ALGORITHMS),
            field("preemption_config", "PreemptionConfig", preemption),
        ]
    }

    fn id(_: &Value) -> String {
        "scheduler".into()
    }

    fn get(client: &Client, _: &str) -> Call<Json> {
        client.get_json(Self::ROUTE)
    }

    fn object(reply: Json) -> Json {
        reply["SchedulerConfig"].clone()
    }

    fn update(client: &Client, _: &str, body: &Json) -> Call<Json> {
        client.put_json(Self::ROUTE, body)
    }

    fn delete(_: &Client, _: &str) -> Option<Call<Json>> {
        None
    }
}

fn read_preemption(json: &Json) -> Value {
    Value::object(
        PREEMPTION.map(|(name, key, default)| (name, json[key].as_bool().unwrap_or(default).into())),
    )
}

fn write_preemption(given: &Value) -> Written {
    let names = PREEMPTION.map(|(name, ..)| name);
    if let Some(unknown) = given.entries().keys().find(|key| !names.contains(&key.as_str())) {
        return Err(format!("{unknown:?} is not one of: {}", names.join(", ")));
    }
    let setting = |(name, key, default)| (key, given[name].to_json().as_bool().unwrap_or(default));
    Ok(PREEMPTION.into_iter().map(setting).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_takes_its_items_in_exactly_one_way() {
        let valid = |config: Json| Variable::check(&config.into()).is_ok();
        assert!(valid(json!({"items": {}})) && valid(json!({"items_wo": "{}", "items_wo_version": 1})));
        for config in [json!({}), json!({"items_wo": "{}"}), json!({"items": {}, "items_wo_version": 1})] {
            assert!(!valid(config.clone()), "{config}");
        }
    }

    #[test]
    fn an_older_state_keeps_only_the_way_in_use() {
        let upgraded = |items, version| {
            Variable::upgrade(json!({"items": items, "items_wo_version": version}).into()).to_json()
        };
        assert_eq!(upgraded(json!({}), 3), json!({"items": null, "items_wo_version": 3}));
        assert_eq!(upgraded(json!({"a": "b"}), 0), json!({"items": {"a": "b"}, "items_wo_version": null}));
    }

    #[test]
    fn bad_write_only_items_are_refused_unquoted() {
        assert_eq!(decode_items(&r#"{"port": 80}"#.into()), Ok(json!({"port": "80"})));
        for bad in ["hush", r#"["hush"]"#, r#"{"a": ["hush"]}"#] {
            assert!(!decode_items(&bad.into()).unwrap_err().contains("hush"));
        }
    }

    #[test]
    fn a_misspelled_scheduler_is_refused() {
        assert!(
            write_preemption(&json!({"batch": true}).into()).unwrap_err().contains("batch_scheduler_enabled")
        );
    }
}
