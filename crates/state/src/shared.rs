//! What all regions copy from the authoritative one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yurta_model::{AclPolicy, AclRole, AclToken, AuthMethod, BindingRule, Index, Namespace, NodePool};

use crate::{Grant, State};

/// A shared object. Its indexes are zero, since each region has its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Shared {
    Namespace(Namespace),
    NodePool(NodePool),
    Policy(AclPolicy),
    Role(AclRole),
    Token(AclToken),
    AuthMethod(Box<AuthMethod>),
    BindingRule(BindingRule),
    Grant(Grant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Kind {
    Namespace,
    NodePool,
    Policy,
    Role,
    Token,
    AuthMethod,
    BindingRule,
    Grant,
}

impl Shared {
    pub(crate) fn key(&self) -> (Kind, String) {
        match self {
            Self::Namespace(it) => (Kind::Namespace, it.name.clone()),
            Self::NodePool(it) => (Kind::NodePool, it.name.clone()),
            Self::Policy(it) => (Kind::Policy, it.name.clone()),
            Self::Role(it) => (Kind::Role, it.id.clone()),
            Self::Token(it) => (Kind::Token, it.accessor_id.clone()),
            Self::AuthMethod(it) => (Kind::AuthMethod, it.name.clone()),
            Self::BindingRule(it) => (Kind::BindingRule, it.id.clone()),
            Self::Grant(it) => (Kind::Grant, it.rollout.to_string()),
        }
    }
}

/// All of one region's shared objects.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replica(BTreeMap<(Kind, String), Shared>);

/// What makes one [`Replica`] into another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delta {
    pub(crate) put: Vec<Shared>,
    pub(crate) remove: Vec<(Kind, String)>,
}

impl Replica {
    /// Those that `state` has.
    pub fn of(state: &State) -> Self {
        macro_rules! unindexed {
            ($rows:expr, $kind:ident as $row:ident) => {
                $rows.map(|row| Shared::$kind($row { create_index: 0, modify_index: 0, ..$row::clone(row) }))
            };
        }
        let acl = state.acl();
        let methods = acl.auth_methods.values().map(|method| {
            Shared::AuthMethod(
                AuthMethod { create_index: 0, modify_index: 0, ..AuthMethod::clone(method) }.into(),
            )
        });
        let all = unindexed!(state.namespaces().values(), Namespace as Namespace)
            .chain(unindexed!(state.node_pools().values(), NodePool as NodePool))
            .chain(unindexed!(acl.policies.values(), Policy as AclPolicy))
            .chain(unindexed!(acl.roles.values(), Role as AclRole))
            .chain(unindexed!(acl.tokens.values().filter(|token| token.global), Token as AclToken))
            .chain(methods)
            .chain(unindexed!(acl.binding_rules.values(), BindingRule as BindingRule))
            .chain(state.tables.grants.values().map(|grant| Shared::Grant(Grant::clone(grant))));
        Self(all.map(|object| (object.key(), object)).collect())
    }

    /// What it lacks of `wanted`, and what it has too much.
    pub fn towards(&self, wanted: &Self) -> Delta {
        let differs = wanted.0.iter().filter(|(key, object)| self.0.get(key) != Some(object));
        Delta {
            put: differs.map(|(_, object)| object.clone()).collect(),
            remove: self.0.keys().filter(|key| !wanted.0.contains_key(key)).cloned().collect(),
        }
    }

    /// Makes the changes.
    pub fn take_in(&mut self, delta: Delta) {
        for key in &delta.remove {
            self.0.remove(key);
        }
        self.0.extend(delta.put.into_iter().map(|object| (object.key(), object)));
    }
}

impl State {
    /// The last write to a table that holds shared objects.
    pub fn shared_index(&self) -> Index {
        let tables = &self.tables;
        let acl = &tables.acl;
        let of_acl = [
            acl.policies.index(),
            acl.roles.index(),
            acl.tokens.index(),
            acl.auth_methods.index(),
            acl.binding_rules.index(),
        ];
        let others = [tables.namespaces.index(), tables.node_pools.index(), tables.grants.index()];
        of_acl.into_iter().chain(others).fold(0, Index::max)
    }
}
