//! Auth methods and their binding rules.

use serde_json::{Map, Value};
use yurta_login::{Attributes, check_method, check_rule};
use yurta_model::{AuthMethod, BindingRule, Secret};
use yurta_state::{AclOp, AclTables, Op};

use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::paging::Sieve;

/// Stands for the client secret in replies, and for the stored one in a write.
const REDACTED: &str = "redacted";
/// Anybody may list these, in order to choose how to log in.
const METHOD_LISTED: &str = "Name Type Default CreateIndex ModifyIndex";
const RULE_LISTED: &str = "ID Description AuthMethod CreateIndex ModifyIndex";

fn redacted(acl: &AclTables, name: &str) -> Result<AuthMethod> {
    let mut method = AuthMethod::clone(super::find(&acl.auth_methods, "auth-method", name)?);
    if !method.config.oidc_client_secret.0.is_empty() {
        method.config.oidc_client_secret = Secret(REDACTED.to_owned());
    }
    Ok(method)
}

pub(crate) async fn list(call: Call) -> Reply {
    super::read(call, |call, acl| super::list(call, &acl.auth_methods, METHOD_LISTED, |_| true)).await
}

pub(crate) async fn read(call: Call) -> Reply {
    super::read(call, |call, acl| call.json(&redacted(acl, call.name())?)).await
}

pub(crate) async fn put(call: Call) -> Reply {
    let mut method: AuthMethod = call.body().await?;
    let name = call.agreed("Name", std::mem::take(&mut method.name))?;
    method.name.clone_from(&name);
    call.trail.name(&name);
    check_supported(&method, &call.body().await?)?;
    if method.config.oidc_client_secret.0 == REDACTED {
        let state = call.server()?.snapshot();
        let none =
            || ApiError::invalid("OIDCClientSecret is \"redacted\", and none is stored: give the secret");
        let stored = state.acl().auth_methods.get(&name).map(|known| known.config.oidc_client_secret.clone());
        method.config.oidc_client_secret = stored.filter(|secret| !secret.0.is_empty()).ok_or_else(none)?;
    }
    check_method(&mut method, &super::lifetimes(&call))?;
    super::write(&call, AclOp::PutAuthMethod(method.into()), |acl| redacted(acl, &name)).await
}

fn check_supported(method: &AuthMethod, body: &Map<String, Value>) -> Result<()> {
    fn member<'a>(object: &'a Map<String, Value>, name: &str) -> Option<&'a Map<String, Value>> {
        object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_object()
    }
    let assertion = member(body, "Config").and_then(|config| member(config, "OIDCClientAssertion"));
    let refusal = if assertion.is_some_and(|assertion| !assertion.is_empty()) {
        "Yurta does not support OIDCClientAssertion: use OIDCClientSecret or OIDCEnablePKCE"
    } else if method.config.verbose_logging {
        "Yurta does not support VerboseLogging, which would put people's claims in the log: leave it out"
    } else {
        return Ok(());
    };
    Err(ApiError::invalid(refusal))
}

pub(crate) async fn delete(call: Call) -> Reply {
    call.write_only(Op::Acl(AclOp::DeleteAuthMethod(call.name().to_owned()).into())).await
}

pub(crate) async fn rules(call: Call) -> Reply {
    super::read(call, |call, acl| super::list(call, &acl.binding_rules, RULE_LISTED, |_| true)).await
}

pub(crate) async fn rule(call: Call) -> Reply {
    super::read(call, |call, acl| call.json(super::find(&acl.binding_rules, "binding rule", call.name())?))
        .await
}

/// A rule's selector, which is a filter over the attributes that its method maps.
pub(super) fn selector(rule: &BindingRule, method: &AuthMethod) -> Result<Sieve> {
    let text = Some(rule.selector.trim()).filter(|text| !text.is_empty());
    Sieve::over(text, || Attributes::blank(&method.config))
        .map_err(|error| ApiError::invalid(format_args!("the Selector cannot be used: {error}")))
}

pub(crate) async fn put_rule(call: Call) -> Reply {
    let (rule, state) = (call.body::<BindingRule>().await?, call.server()?.snapshot());
    let id = super::id_to_write(&call, &state.acl().binding_rules, "binding rule", rule.id)?;
    let rule = BindingRule { id: id.clone(), ..rule };
    let method = super::find(&state.acl().auth_methods, "auth-method", &rule.auth_method)
        .map_err(ApiError::invalid)?;
    check_rule(&rule, method)?;
    selector(&rule, method)?;
    let stored = |acl: &AclTables| super::find(&acl.binding_rules, "binding rule", &id).cloned();
    super::write(&call, AclOp::PutBindingRule(rule), stored).await
}

pub(crate) async fn delete_rule(call: Call) -> Reply {
    call.write_only(Op::Acl(AclOp::DeleteBindingRule(call.name().to_owned()).into())).await
}
