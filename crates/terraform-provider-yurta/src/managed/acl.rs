//! Policies, roles and tokens.

use super::Kind;
use crate::field::{Field, Mode, block, duration, flag, nested, text, text_set};
use crate::schema::Nesting;
use crate::value::Value;

pub(crate) struct Policy;

impl Kind for Policy {
    const NOUN: &'static str = "ACL policy";
    const ROUTE: &'static [&'static str] = &["acl", "policy"];

    fn fields() -> Vec<Field> {
        let workload = [
            text("namespace", "Namespace").mode(Mode::Default("default")),
            text("job_id", "JobID"),
            text("group", "Group"),
            text("task", "Task"),
        ];
        vec![
            text("name", "Name").required().fixed(),
            text("description", "Description"),
            text("rules_hcl", "Rules").required(),
            block("job_acl", "JobACL", workload),
        ]
    }
}

pub(crate) struct Role;

impl Kind for Role {
    const NOUN: &'static str = "ACL role";
    const ROUTE: &'static [&'static str] = &["acl", "role"];
    const GENERATED_ID: Option<&'static str> = Some("ID");

    fn fields() -> Vec<Field> {
        vec![
            text("name", "Name").required(),
            text("description", "Description"),
            nested("policy", "Policies", Nesting::Set, [text("name", "Name").required()]),
        ]
    }

    fn check(config: &Value) -> Result<(), String> {
        match config["policy"] == Value::List(Vec::new()) {
            true => Err("A role needs at least one policy block.".into()),
            false => Ok(()),
        }
    }
}

pub(crate) struct Token;

impl Kind for Token {
    const NOUN: &'static str = "ACL token";
    const ROUTE: &'static [&'static str] = &["acl", "token"];
    const GENERATED_ID: Option<&'static str> = Some("AccessorID");

    fn fields() -> Vec<Field> {
        let result = |name, key| text(name, key).mode(Mode::Result);
        vec![
            text("type", "Type").required().one_of(&["client", "management"]),
            text("name", "Name"),
            text_set("policies", "Policies"),
            nested("role", "Roles", Nesting::Set, [text("id", "ID").required(), result("name", "Name")]),
            flag("global", "Global").fixed(),
            duration("expiration_ttl", "ExpirationTTL").fixed(),
            result("accessor_id", "AccessorID"),
            result("secret_id", "SecretID").sensitive(),
            result("create_time", "CreateTime"),
            result("expiration_time", "ExpirationTime"),
        ]
    }
}
