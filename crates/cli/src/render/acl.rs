//! Policies, roles, tokens, auth methods and binding rules.

use serde_json::Value;
use yurta_model::{AclPolicy, AclRole, AclToken, AuthMethod, BindingRule, JobAcl, Timestamp};

use super::View;
use super::layout::{Table, fields, page, section};

fn listed(names: impl IntoIterator<Item = String>) -> String {
    Some(Vec::from_iter(names).join(",")).filter(|names| !names.is_empty()).unwrap_or_else(|| "<none>".into())
}

pub(crate) fn policies(policies: Vec<AclPolicy>) -> String {
    Table::new("Name|Description", policies.iter().map(|policy| cells![policy.name, policy.description]))
        .or("No policies found")
}

pub(crate) fn policy(policy: AclPolicy) -> String {
    let facts = fields(pairs![
        "Name" => policy.name,
        "Description" => policy.description,
        "CreateIndex" => policy.create_index,
        "ModifyIndex" => policy.modify_index,
    ]);
    let workload = policy.job_acl.map(|JobAcl { namespace, job_id, group, task }| {
        let or_all = |name: String| if name.is_empty() { "<all>".to_owned() } else { name };
        fields(pairs!["Namespace" => namespace, "JobID" => or_all(job_id), "Group" => or_all(group), "Task" => or_all(task)])
    });
    page([
        Some(facts),
        section("Associated Workload", workload),
        section("Rules", policy.rules.trim_end().to_owned()),
    ])
}

pub(crate) fn tokens(tokens: Vec<AclToken>) -> String {
    let now = Timestamp::now();
    let row = |token: &AclToken| {
        cells![token.name, token.kind, token.global, token.accessor_id, token.is_expired(now)]
    };
    Table::new("Name|Type|Global|Accessor ID|Expired", tokens.iter().map(row)).or("No tokens found")
}

pub(crate) fn token(token: AclToken) -> String {
    let view = View::current(false);
    let facts = fields(pairs![
        "Accessor ID" => token.accessor_id,
        "Secret ID" => token.secret_id.0,
        "Name" => token.name,
        "Type" => token.kind,
        "Global" => token.global,
        "Create Time" => view.time(token.create_time),
        "Expiry Time" => token.expiration_time.map_or_else(|| "<none>".to_owned(), |end| view.time(end)),
        "Create Index" => token.create_index,
        "Modify Index" => token.modify_index,
        "Policies" => listed(token.policies),
    ]);
    let roles = Table::new("ID|Name", token.roles.iter().map(|role| cells![role.id, role.name]));
    page([Some(facts), section("Roles", roles.if_any())])
}

fn policies_of(role: &AclRole) -> String {
    listed(role.policies.iter().map(|link| link.name.clone()))
}

pub(crate) fn roles(roles: Vec<AclRole>) -> String {
    let rows = roles.iter().map(|role| cells![role.id, role.name, role.description, policies_of(role)]);
    Table::new("ID|Name|Description|Policies", rows).or("No roles found")
}

pub(crate) fn role(role: AclRole) -> String {
    fields(pairs![
        "ID" => role.id,
        "Name" => role.name,
        "Description" => role.description,
        "Policies" => policies_of(&role),
        "Create Index" => role.create_index,
        "Modify Index" => role.modify_index,
    ])
}

pub(crate) fn methods(methods: Vec<AuthMethod>) -> String {
    Table::new(
        "Name|Type|Default",
        methods.iter().map(|method| cells![method.name, method.kind, method.default]),
    )
    .or("No auth methods found")
}

pub(crate) fn method(method: AuthMethod) -> String {
    let facts = fields(pairs![
        "Name" => method.name,
        "Type" => method.kind,
        "Locality" => method.token_locality,
        "Max Token TTL" => method.max_token_ttl.unwrap_or_default(),
        "Token Name Format" => method.token_name_format,
        "Default" => method.default,
        "Create Index" => method.create_index,
        "Modify Index" => method.modify_index,
    ]);
    let config = serde_json::to_value(method.config).unwrap_or_default();
    let unset = [
        Value::from(""),
        Value::from(false),
        Value::Array(Vec::new()),
        Value::Object(serde_json::Map::new()),
    ];
    let settings = config.as_object().into_iter().flatten().filter(|(_, value)| !unset.contains(value));
    page([Some(facts), section("Auth Method Config", fields(settings))])
}

pub(crate) fn rules(rules: Vec<BindingRule>) -> String {
    let rows = rules.iter().map(|rule| cells![rule.id, rule.description, rule.auth_method]);
    Table::new("ID|Description|Auth Method", rows).or("No binding rules found")
}

pub(crate) fn rule(rule: BindingRule) -> String {
    fields(pairs![
        "ID" => rule.id,
        "Description" => rule.description,
        "Auth Method" => rule.auth_method,
        "Selector" => rule.selector,
        "Bind Type" => rule.bind_type,
        "Bind Name" => rule.bind_name,
        "Create Index" => rule.create_index,
        "Modify Index" => rule.modify_index,
    ])
}
