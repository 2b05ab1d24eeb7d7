//! Events about policies, roles, tokens and ways to log in.

use std::sync::Arc;

use serde::Serialize;
use yurta_model::{AclPolicy, AclRole, AclToken, AuthMethod, BindingRule, Secret};
use yurta_state::{AclTables, Table};

use super::{Event, Row};

/// What an event about access control holds. It has no secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum AclRow {
    Policy(Arc<AclPolicy>),
    Role(Arc<AclRole>),
    Token(Arc<AclToken>),
    AuthMethod(Arc<AuthMethod>),
    BindingRule(Arc<BindingRule>),
}

impl AclRow {
    /// Its topic, and the types of its events for a write and for a deletion.
    pub(super) fn words(&self) -> [&'static str; 3] {
        match self {
            Self::Policy(_) => ["ACLPolicy", "ACLPolicyUpserted", "ACLPolicyDeleted"],
            Self::Role(_) => ["ACLRole", "ACLRoleUpserted", "ACLRoleDeleted"],
            Self::Token(_) => ["ACLToken", "ACLTokenUpserted", "ACLTokenDeleted"],
            Self::AuthMethod(_) => ["ACLAuthMethod", "ACLAuthMethodUpserted", "ACLAuthMethodDeleted"],
            Self::BindingRule(_) => ["ACLBindingRule", "ACLBindingRuleUpserted", "ACLBindingRuleDeleted"],
        }
    }

    pub(super) fn key(&self) -> &str {
        match self {
            Self::Policy(policy) => &policy.name,
            Self::Role(role) => &role.id,
            Self::Token(token) => &token.accessor_id,
            Self::AuthMethod(method) => &method.name,
            Self::BindingRule(rule) => &rule.id,
        }
    }

    pub(super) fn filter_key(&self) -> Option<&String> {
        match self {
            Self::Role(role) => Some(&role.name),
            Self::BindingRule(rule) => Some(&rule.auth_method),
            Self::Policy(_) | Self::Token(_) | Self::AuthMethod(_) => None,
        }
    }

    fn of_token(token: Arc<AclToken>) -> Self {
        Self::Token(AclToken { secret_id: Secret::default(), ..Arc::unwrap_or_clone(token) }.into())
    }

    fn of_method(method: Arc<AuthMethod>) -> Self {
        let mut method = Arc::unwrap_or_clone(method);
        method.config.oidc_client_secret = Secret::default();
        Self::AuthMethod(method.into())
    }
}

/// One event for each object that differs.
pub(super) fn events_between(before: &AclTables, after: &AclTables) -> Vec<Event> {
    [
        events(&before.policies, &after.policies, AclRow::Policy),
        events(&before.roles, &after.roles, AclRow::Role),
        events(&before.tokens, &after.tokens, AclRow::of_token),
        events(&before.auth_methods, &after.auth_methods, AclRow::of_method),
        events(&before.binding_rules, &after.binding_rules, AclRow::BindingRule),
    ]
    .concat()
}

fn events<T: PartialEq>(
    before: &Table<String, T>,
    after: &Table<String, T>,
    row: fn(Arc<T>) -> AclRow,
) -> Vec<Event> {
    let event = |(changed, deleted): (&Arc<T>, bool)| {
        let row = row(Arc::clone(changed));
        let [_, written, removed] = row.words();
        Event { kind: if deleted { removed } else { written }, row: Row::Acl(row), deleted }
    };
    after.changes_since(before).map(event).collect()
}
