//! Lookups of the objects that resources manage.

use yurta_client::Client;

use super::{LIST, Lookup, entries, narrowed, option};
use crate::field::{Field, Mode, text, texts};
use crate::managed::Kind;
use crate::managed::acl::{Role, Token};
use crate::managed::scope::{Namespace, NodePool, SchedulerConfig, Variable};
use crate::schema::{Type, required};
use crate::value::Value;

const MANAGEMENT: &str = "to be a management token";
const POOL_READ: &str = "the node_pool capability read";

/// A resource's fields as results, without those in `omit`.
fn results<K: Kind>(omit: &[&str]) -> Vec<Field> {
    let shown =
        |field: &Field| !matches!(field.mode, Mode::WriteOnly | Mode::Version) && !omit.contains(&field.name);
    let rename = |mut field: Field| {
        field.name = match field.name {
            "policy" => "policies",
            "role" => "roles",
            other => other,
        };
        field
    };
    K::fields().into_iter().filter(shown).map(rename).collect()
}

fn by_name(noun: &'static str, needs: &'static str, call: super::Fetch) -> Lookup {
    Lookup::new(noun, needs, call).taking([required("name", Type::String)]).identified(Namespace::id)
}

pub(crate) fn namespace() -> Lookup {
    by_name("the namespace", "a capability in it", |client, config| {
        Namespace::get(client, config["name"].text())
    })
    .giving(results::<Namespace>(&[]))
}

pub(crate) fn namespaces() -> Lookup {
    Lookup::new("namespaces", "a capability in each", |client, _| client.namespaces().raw())
        .prepared(|reply, _| entries(&reply).map(|namespace| namespace["Name"].clone()).collect())
        .giving([texts("namespaces", LIST)])
}

pub(crate) fn node_pool() -> Lookup {
    by_name("the node pool", POOL_READ, |client, config| NodePool::get(client, config["name"].text()))
        .giving(results::<NodePool>(&[]))
}

pub(crate) fn node_pools() -> Lookup {
    Lookup::new("node pools", POOL_READ, |client, config| narrowed(client.node_pools().raw(), config))
        .taking([option("prefix"), option("filter")])
        .listing("node_pools", results::<NodePool>(&[]))
}

pub(crate) fn variable() -> Lookup {
    let call = |client: &Client, config: &Value| Variable::get(client, &Variable::id(config));
    Lookup::new("the variable", "the variables capability read on this path", call)
        .taking([required("path", Type::String), option("namespace").or("default")])
        .identified(Variable::id)
        .giving(results::<Variable>(&[]))
}

pub(crate) fn scheduler_config() -> Lookup {
    Lookup::new("the scheduler configuration", "the operator policy read", |client, _| {
        SchedulerConfig::get(client, "")
    })
    .prepared(|reply, _| SchedulerConfig::object(reply))
    .giving(results::<SchedulerConfig>(&[]))
}

pub(crate) fn acl_policy() -> Lookup {
    by_name("the ACL policy", MANAGEMENT, |client, config| {
        client.get_json(&["acl", "policy", config["name"].text()])
    })
    .giving([text("description", "Description"), text("rules", "Rules")])
}

pub(crate) fn acl_policies() -> Lookup {
    Lookup::new("ACL policies", MANAGEMENT, |client, config| {
        narrowed(client.get_json(&["acl", "policies"]), config)
    })
    .taking([option("prefix")])
    .listing("policies", [text("name", "Name"), text("description", "Description")])
}

pub(crate) fn acl_role() -> Lookup {
    Lookup::new("the ACL role", MANAGEMENT, |client, config| Role::get(client, config["id"].text()))
        .taking([required("id", Type::String)])
        .giving(results::<Role>(&[]))
}

pub(crate) fn acl_roles() -> Lookup {
    Lookup::new("ACL roles", MANAGEMENT, |client, config| {
        narrowed(client.get_json(&["acl", "roles"]), config)
    })
    .taking([option("prefix")])
    .listing("roles", [vec![text("id", "ID")], results::<Role>(&[])].concat())
}

fn token_results(omit: &[&str]) -> Vec<Field> {
    [results::<Token>(&[omit, &["policies"]].concat()), vec![texts("policies", "Policies")]].concat()
}

pub(crate) fn acl_token() -> Lookup {
    Lookup::new("the ACL token", MANAGEMENT, |client, config| {
        Token::get(client, config["accessor_id"].text())
    })
    .taking([required("accessor_id", Type::String)])
    .identified(|config| config["accessor_id"].text().to_owned())
    .giving(token_results(&[]))
}

pub(crate) fn acl_tokens() -> Lookup {
    Lookup::new("ACL tokens", MANAGEMENT, |client, config| {
        narrowed(client.get_json(&["acl", "tokens"]), config)
    })
    .taking([option("prefix")])
    .listing("acl_tokens", token_results(&["secret_id", "expiration_ttl"]))
}
