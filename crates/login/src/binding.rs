//! From claims to attributes, and from attributes to a token.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use yurta_model::{AclToken, AuthConfig, AuthMethod, BindKind, BindingRule, RoleLink, TokenKind};

use crate::Error;

/// The name of a token whose method has no `TokenNameFormat`.
pub(crate) const DEFAULT_NAME_FORMAT: &str = "${auth_method_type}-${auth_method_name}";
const MAX_TOKEN_NAME: usize = 256;

/// What an auth method has learned of somebody. Selectors apply to its JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Attributes {
    /// Every attribute of `ClaimMappings`. One whose claim is missing is empty.
    pub value: BTreeMap<String, String>,
    /// Likewise for `ListClaimMappings`.
    pub list: BTreeMap<String, Vec<String>>,
}

impl Attributes {
    /// The attributes that a method maps, all empty. A selector can be checked against this.
    pub fn blank(config: &AuthConfig) -> Self {
        Self::from_claims(config, &Value::Null).unwrap_or_default()
    }

    pub(crate) fn from_claims(config: &AuthConfig, claims: &Value) -> Result<Self, Error> {
        let find = |claim: &str| {
            let found = if claim.starts_with('/') { claims.pointer(claim) } else { claims.get(claim) };
            found.filter(|value| !value.is_null())
        };
        let mut attributes = Self::default();
        for (claim, name) in &config.claim_mappings {
            let value = find(claim).map(|value| as_text(claim, value)).transpose()?;
            attributes.value.insert(name.clone(), value.unwrap_or_default());
        }
        for (claim, name) in &config.list_claim_mappings {
            let items =
                find(claim).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            let items = items.into_iter().flatten().map(|item| as_text(claim, item));
            attributes.list.insert(name.clone(), items.collect::<Result<_, _>>()?);
        }
        Ok(attributes)
    }

    /// Fills in each `${value.NAME}`, and the method's name and type.
    pub(crate) fn fill(&self, method: &AuthMethod, template: &str) -> Result<String, Error> {
        let mut pieces = template.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let unclosed = || Error::invalid(format!("{template:?} has a `${{` that is not closed"));
            let (name, rest) = piece.split_once('}').ok_or_else(unclosed)?;
            let value = match name.trim() {
                "auth_method_name" => Some(method.name.as_str()),
                "auth_method_type" => Some(method.kind.as_str()),
                name => name.strip_prefix("value.").and_then(|name| self.value.get(name)).map(String::as_str),
            };
            filled += value.ok_or_else(|| {
                Error::invalid(format!(
                    "{template:?} names `{name}`, which is not in the auth method's ClaimMappings"
                ))
            })?;
            filled += rest;
        }
        Ok(filled)
    }
}

fn as_text(claim: &str, value: &Value) -> Result<String, Error> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => {
            Err(Error::refused(format!("the claim {claim:?} is a list or an object where text is expected")))
        }
    }
}

/// The token, without its accessor and secret, that somebody gets from the `rules` whose selectors they match.
/// A role or policy that does not exist is passed over, since its name may come from a claim.
pub fn grant<'a>(
    method: &AuthMethod,
    attributes: &Attributes,
    rules: impl IntoIterator<Item = &'a BindingRule>,
    exists: impl Fn(BindKind, &str) -> bool,
) -> Result<AclToken, Error> {
    let mut name = attributes.fill(method, &method.token_name_format)?;
    name.truncate(name.floor_char_boundary(MAX_TOKEN_NAME));
    let global = method.token_locality == "global";
    let mut token = AclToken { name, global, expiration_ttl: method.max_token_ttl, ..AclToken::default() };
    for rule in rules {
        match (rule.bind_type, attributes.fill(method, &rule.bind_name)?) {
            (BindKind::Management, _) => {
                return Ok(AclToken {
                    kind: TokenKind::Management,
                    policies: Vec::new(),
                    roles: Vec::new(),
                    ..token
                });
            }
            (kind, name) if !exists(kind, &name) => {}
            (BindKind::Policy, name) => token.policies.push(name),
            (BindKind::Role, name) => token.roles.push(RoleLink { name, ..RoleLink::default() }),
        }
    }
    token.policies.sort();
    token.policies.dedup();
    if token.policies.is_empty() && token.roles.is_empty() {
        return Err(Error::refused("no binding rule gives a role or policy to these claims"));
    }
    Ok(token)
}
