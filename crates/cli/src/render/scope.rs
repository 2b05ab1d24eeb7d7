//! Namespaces, node pools and variables.

use serde_json::Value;
use yurta_model::{Namespace, NodePool, Variable, VariableMeta};

use super::View;
use super::layout::{Table, fields, page, section};

pub(crate) fn namespaces(namespaces: Vec<Namespace>) -> String {
    Table::new("Name|Description", namespaces.iter().map(|each| cells![each.name, each.description]))
        .or("No namespaces found")
}

pub(crate) fn namespace(namespace: Namespace) -> String {
    let allowed = namespace.capabilities.unwrap_or_default();
    let enabled = |names: &[String]| if names.is_empty() { "*".into() } else { names.join(",") };
    let facts = fields(pairs![
        "Name" => namespace.name,
        "Description" => namespace.description,
        "Enabled Drivers" => enabled(&allowed.enabled_task_drivers),
        "Disabled Drivers" => allowed.disabled_task_drivers.join(","),
        "Enabled Network Modes" => enabled(&allowed.enabled_network_modes),
        "Disabled Network Modes" => allowed.disabled_network_modes.join(","),
    ]);
    page([Some(facts), section("Metadata", fields(&namespace.meta))])
}

pub(crate) fn pools(pools: Vec<NodePool>) -> String {
    Table::new("Name|Description", pools.iter().map(|pool| cells![pool.name, pool.description]))
        .or("No node pools found")
}

pub(crate) fn pool(pool: NodePool) -> String {
    let facts = fields(pairs!["Name" => pool.name, "Description" => pool.description]);
    page([Some(facts), section("Metadata", fields(&pool.meta))])
}

pub(crate) fn variables(variables: &[VariableMeta], view: &View) -> String {
    let rows = variables.iter().map(|each| cells![each.namespace, each.path, view.time(each.modify_time)]);
    Table::new("Namespace|Path|Last Updated", rows).or("No variables found")
}

pub(crate) fn variable(Variable { meta, items }: &Variable, view: &View) -> String {
    let facts = fields(pairs![
        "Namespace" => meta.namespace,
        "Path" => meta.path,
        "Create Time" => view.time(meta.create_time),
        "Modify Time" => view.time(meta.modify_time),
        "Check Index" => meta.modify_index,
    ]);
    page([Some(facts), section("Items", fields(items))])
}

/// A variable in the form that `var put` reads.
pub(crate) fn variable_hcl(Variable { meta, items }: &Variable) -> String {
    // An unescaped `${` would have to be closed.
    let quote = |text: &str| Value::from(text).to_string().replace("${", "$\\u007b");
    let head = fields(pairs![
        "namespace" => quote(&meta.namespace),
        "path" => quote(&meta.path),
        "create_index" => meta.create_index,
        "modify_index" => meta.modify_index,
        "create_time" => meta.create_time.0,
        "modify_time" => meta.modify_time.0,
    ]);
    let items: String =
        items.iter().map(|(key, value)| format!("  {} = {}\n", quote(key), quote(value))).collect();
    format!("{head}\n\nitems = {{\n{items}}}")
}
