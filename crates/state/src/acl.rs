//! The tables of access control, and the writes to them.

use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use yurta_model::{AclPolicy, AclRole, AclToken, AuthMethod, BindingRule, Index, Secret};

use crate::{State, Table};

/// Policies, roles, tokens and ways to log in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AclTables {
    /// The write that last bootstrapped ACLs, or 0.
    pub bootstrap_index: Index,
    /// By name.
    pub policies: Table<String, AclPolicy>,
    /// By ID.
    pub roles: Table<String, AclRole>,
    /// By accessor.
    pub tokens: Table<String, AclToken>,
    /// By name.
    pub auth_methods: Table<String, AuthMethod>,
    /// By ID.
    pub binding_rules: Table<String, BindingRule>,
}

impl AclTables {
    /// The role with this name.
    pub fn role_named(&self, name: &str) -> Option<&Arc<AclRole>> {
        self.roles.values().find(|role| role.name == name)
    }

    /// The names of a token's policies: its own and those of its roles. Some may not exist.
    pub fn policy_names<'a>(&'a self, token: &'a AclToken) -> impl Iterator<Item = &'a str> {
        let roles = token.roles.iter().filter_map(|link| self.roles.get(&link.id));
        let of_roles = roles.flat_map(|role| &role.policies).map(|link| link.name.as_str());
        token.policies.iter().map(String::as_str).chain(of_roles)
    }
}

/// A write to [`AclTables`]. The caller chooses new IDs and secrets, and checks what needs no state, such as a
/// policy's rules. Storing fills in indexes and times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AclOp {
    /// Stores the first management token. Another one needs the index of the last bootstrap.
    Bootstrap {
        token: AclToken,
        reset_index: Option<Index>,
    },
    PutPolicy(AclPolicy),
    DeletePolicy(String),
    PutRole(AclRole),
    DeleteRole(String),
    /// Its roles may be given by ID or by name. A TTL counts from now.
    CreateToken(AclToken),
    /// Changes a token's name, type, policies and roles.
    UpdateToken(AclToken),
    /// By accessor. One that is already gone is passed over.
    DeleteTokens(Vec<String>),
    PutAuthMethod(Box<AuthMethod>),
    /// Also deletes its binding rules.
    DeleteAuthMethod(String),
    PutBindingRule(BindingRule),
    DeleteBindingRule(String),
}

/// The accessor of each token, by a digest of its secret. The time that a search takes then depends on digests,
/// and tells nothing about how close a guess came.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Secrets(OrdMap<[u8; 32], String>);

impl Secrets {
    pub(crate) fn track(&mut self, token: &AclToken, exists: bool) {
        if exists {
            self.0.insert(digest(&token.secret_id.0), token.accessor_id.clone());
        } else {
            self.0.remove(&digest(&token.secret_id.0));
        }
    }
}

pub(crate) fn digest(text: &str) -> [u8; 32] {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes());
    digest.as_ref().try_into().unwrap_or_default()
}

impl State {
    /// Policies, roles, tokens and ways to log in.
    pub fn acl(&self) -> &AclTables {
        &self.tables.acl
    }

    /// The token with this secret, whether or not it has expired.
    pub fn token_with_secret(&self, secret: &Secret) -> Option<&Arc<AclToken>> {
        self.tables.acl.tokens.get(self.indexes.secrets.0.get(&digest(&secret.0))?)
    }
}
