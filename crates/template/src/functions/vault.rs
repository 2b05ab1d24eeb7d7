//! Functions that read Vault.

use serde_json::Value as Json;

use super::documents::Shape::{Bool, Int, Labels, Object, Optional, Tags, Text, Texts, Time};
use super::documents::{self, Layout};
use super::{Call, Function, MANY, Reads, function};
use crate::error::{Fallible, invalid};
use crate::value::Value;
use crate::{Query, System, VaultQuery};

const VAULT: Reads = Reads::System(System::Vault);

pub(super) const PLAIN: &[Function] =
    &[
        function("secret", 0..=MANY, |c| Ok(Optional(&SECRET).of(secret(c, c.arguments.len() > 1)?)))
            .reading(VAULT),
        function("secrets", 1..=1, |c| {
            Ok(Tags.of(&ask(c, VaultQuery::List { path: path(c)? })?["data"]["keys"]))
        })
        .reading(VAULT),
        function("pkiCert", 1..=MANY, |c| {
            Ok(match secret(c, true)? {
                Json::Null => Value::Nil,
                issued => CERTIFICATE.of(&issued["data"]),
            })
        })
        .reading(VAULT),
    ];

const SECRET: Layout = Layout(
    "*dependency.Secret",
    &[
        ("RequestID", "/request_id", Text),
        ("LeaseID", "/lease_id", Text),
        ("LeaseDuration", "/lease_duration", Int),
        ("Renewable", "/renewable", Bool),
        ("Data", "/data", Object),
        ("Warnings", "/warnings", Texts),
        ("Auth", "/auth", Optional(&AUTH)),
        ("WrapInfo", "/wrap_info", Optional(&WRAPPING)),
    ],
);

const AUTH: Layout = Layout(
    "*dependency.SecretAuth",
    &[
        ("ClientToken", "/client_token", Text),
        ("Accessor", "/accessor", Text),
        ("Policies", "/policies", Texts),
        ("Metadata", "/metadata", Labels),
        ("LeaseDuration", "/lease_duration", Int),
        ("Renewable", "/renewable", Bool),
    ],
);

const WRAPPING: Layout = Layout(
    "*dependency.SecretWrapInfo",
    &[
        ("Token", "/token", Text),
        ("TTL", "/ttl", Int),
        ("CreationTime", "/creation_time", Time),
        ("WrappedAccessor", "/wrapped_accessor", Text),
    ],
);

const PARTS: Layout = Layout(
    "dependency.PemEncoded",
    &[("Cert", "/certificate", Text), ("Key", "/private_key", Text), ("CA", "/issuing_ca", Text)],
);

const CERTIFICATE: Layout = Layout(
    "dependency.PemEncoded",
    &[
        ("Cert", "/certificate", Text),
        ("Key", "/private_key", Text),
        ("CA", "/issuing_ca", Text),
        ("CAChain", "/ca_chain", Texts),
        ("Data", "", Optional(&PARTS)),
    ],
);

fn path(call: &Call<'_>) -> Fallible<String> {
    Ok(call.text_or(0, "")?.trim().trim_matches('/').to_owned())
}

/// An empty path, which missing data leaves behind, names nothing.
fn ask<'a>(call: &Call<'a>, query: VaultQuery) -> Fallible<&'a Json> {
    if query.path().is_empty() {
        return Ok(&Json::Null);
    }
    documents::ask(call, &Query::Vault(query), |_| true)
}

fn secret<'a>(call: &Call<'a>, is_write: bool) -> Fallible<&'a Json> {
    let path = path(call)?;
    if !is_write {
        return ask(call, VaultQuery::Read { path });
    }
    // A write has effects, so it is not made with arguments that may rest on missing data.
    if call.runtime.is_guessing() {
        return Ok(&Json::Null);
    }
    let pairs = call.each(1, Call::text)?.into_iter().zip(2..).filter(|(pair, _)| !pair.is_empty());
    let data = pairs.map(|(pair, place)| match pair.split_once('=') {
        Some((key, value)) => Ok((key.trim().to_owned(), value.trim().to_owned())),
        None => Err(invalid(format!("argument {place} must have the form key=value"))),
    });
    ask(call, VaultQuery::Write { path, data: data.collect::<Fallible<_>>()? })
}
