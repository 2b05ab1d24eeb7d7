//! Who may do what: policies, roles, tokens, and the ways to log in.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use yurta_job::Duration;

use crate::encoding::{blank, rfc3339};
use crate::{Index, Timestamp};

/// The policy of requests that carry no token.
pub const ANONYMOUS_POLICY: &str = "anonymous";

/// Text that must not reach a log: debugging output hides it, and it cannot be displayed.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// Named rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AclPolicy {
    pub name: String,
    pub description: String,
    /// HCL or JSON, as written.
    pub rules: String,
    /// The workloads that have this policy without a token.
    #[serde(rename = "JobACL")]
    pub job_acl: Option<JobAcl>,
    pub create_index: Index,
    pub modify_index: Index,
}

/// Some workloads. From `job_id` on, an empty field means all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct JobAcl {
    pub namespace: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub group: String,
    pub task: String,
}

impl JobAcl {
    /// Whether a workload is among them.
    pub fn covers(&self, namespace: &str, job_id: &str, group: &str, task: Option<&str>) -> bool {
        let parts = [(&self.job_id, Some(job_id)), (&self.group, Some(group)), (&self.task, task)];
        self.namespace == namespace
            && parts.iter().all(|(wanted, given)| wanted.is_empty() || Some(wanted.as_str()) == *given)
    }
}

/// A named set of policies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AclRole {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub description: String,
    pub policies: Vec<PolicyLink>,
    pub create_index: Index,
    pub modify_index: Index,
}

/// A policy of a role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct PolicyLink {
    pub name: String,
}

/// A role of a token. A request may give either field. The ID is what counts once it is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RoleLink {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
}

words! {
    /// Whether a token goes by policies.
    TokenKind {
        Client = "client",
        /// May do anything.
        Management = "management",
    }
}

/// A credential.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AclToken {
    /// Names the token in public.
    #[serde(rename = "AccessorID")]
    pub accessor_id: String,
    #[serde(rename = "SecretID")]
    pub secret_id: Secret,
    pub name: String,
    #[serde(rename = "Type")]
    pub kind: TokenKind,
    pub policies: Vec<String>,
    pub roles: Vec<RoleLink>,
    /// Valid in all regions.
    pub global: bool,
    #[serde(with = "rfc3339")]
    pub create_time: Option<Timestamp>,
    #[serde(with = "rfc3339")]
    pub expiration_time: Option<Timestamp>,
    #[serde(rename = "ExpirationTTL", with = "duration_text")]
    pub expiration_ttl: Option<Duration>,
    pub create_index: Index,
    pub modify_index: Index,
}

impl AclToken {
    /// Whether its time is up.
    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expiration_time.is_some_and(|end| end <= now)
    }
}

words! {
    /// How a person proves who they are.
    AuthKind {
        Oidc = "OIDC",
        Jwt = "JWT",
    }
}

/// A way to log in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AuthMethod {
    pub name: String,
    #[serde(rename = "Type")]
    pub kind: AuthKind,
    /// `local` or `global`.
    pub token_locality: String,
    pub token_name_format: String,
    #[serde(rename = "MaxTokenTTL", with = "duration_text")]
    pub max_token_ttl: Option<Duration>,
    /// Used when a login names no method. At most one has it.
    pub default: bool,
    pub config: AuthConfig,
    #[serde(with = "rfc3339")]
    pub create_time: Option<Timestamp>,
    #[serde(with = "rfc3339")]
    pub modify_time: Option<Timestamp>,
    pub create_index: Index,
    pub modify_index: Index,
}

/// Whom an auth method trusts, and what it reads from their claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AuthConfig {
    #[serde(rename = "JWTValidationPubKeys")]
    pub jwt_validation_pub_keys: Vec<String>,
    #[serde(rename = "JWKSURL")]
    pub jwks_url: String,
    #[serde(rename = "JWKSCACert")]
    pub jwks_ca_cert: String,
    #[serde(rename = "OIDCDiscoveryURL")]
    pub oidc_discovery_url: String,
    #[serde(rename = "OIDCClientID")]
    pub oidc_client_id: String,
    #[serde(rename = "OIDCClientSecret")]
    pub oidc_client_secret: Secret,
    #[serde(rename = "OIDCEnablePKCE")]
    pub oidc_enable_pkce: bool,
    #[serde(rename = "OIDCDisableUserInfo")]
    pub oidc_disable_user_info: bool,
    #[serde(rename = "OIDCScopes")]
    pub oidc_scopes: Vec<String>,
    pub bound_audiences: Vec<String>,
    pub bound_issuer: Vec<String>,
    #[serde(rename = "AllowedRedirectURIs")]
    pub allowed_redirect_uris: Vec<String>,
    pub discovery_ca_pem: Vec<String>,
    pub signing_algs: Vec<String>,
    #[serde(with = "duration_text")]
    pub expiration_leeway: Option<Duration>,
    #[serde(with = "duration_text")]
    pub not_before_leeway: Option<Duration>,
    #[serde(with = "duration_text")]
    pub clock_skew_leeway: Option<Duration>,
    pub claim_mappings: BTreeMap<String, String>,
    pub list_claim_mappings: BTreeMap<String, String>,
    pub verbose_logging: bool,
}

words! {
    /// What a binding rule gives.
    BindKind {
        Role = "role",
        Policy = "policy",
        Management = "management",
    }
}

/// Gives a role or a policy to those who log in with matching claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct BindingRule {
    #[serde(rename = "ID")]
    pub id: String,
    pub description: String,
    pub auth_method: String,
    /// A filter expression. An empty one matches everybody.
    pub selector: String,
    pub bind_type: BindKind,
    pub bind_name: String,
    #[serde(with = "rfc3339")]
    pub create_time: Option<Timestamp>,
    #[serde(with = "rfc3339")]
    pub modify_time: Option<Timestamp>,
    pub create_index: Index,
    pub modify_index: Index,
}

/// A duration as text, such as `10m0s`. Requests may also give nanoseconds. Zero is none.
mod duration_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer};
    use yurta_job::Duration;

    pub(super) use super::blank::serialize;

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a duration such as \"10m\"")]
    enum Given {
        Nanos(i64),
        Text(String),
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Duration>, D::Error> {
        let duration = match Option::deserialize(deserializer)? {
            Some(Given::Nanos(nanos)) => Duration::from_nanos(nanos),
            Some(Given::Text(text)) if !text.is_empty() => text.parse().map_err(D::Error::custom)?,
            _ => Duration::default(),
        };
        Ok((duration != Duration::default()).then_some(duration))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_ttl_is_read_in_either_form_and_written_as_text() {
        for (given, written) in
            [(json!("90s"), "1m30s"), (json!(1_000_000_000), "1s"), (json!("0s"), ""), (json!(""), "")]
        {
            let token: AclToken = serde_json::from_value(json!({"ExpirationTTL": given})).unwrap();
            assert_eq!(serde_json::to_value(token).unwrap()["ExpirationTTL"], written);
        }
    }

    #[test]
    fn debugging_output_has_no_secret() {
        let token = AclToken { secret_id: Secret("hush".into()), ..AclToken::default() };
        assert!(!format!("{token:?}").contains("hush"));
    }

    #[test]
    fn an_empty_part_of_a_job_acl_covers_all_below_it() {
        let web = JobAcl {
            namespace: "dev".into(),
            job_id: "shop".into(),
            group: "web".into(),
            task: String::new(),
        };
        assert!(web.covers("dev", "shop", "web", Some("app")) && web.covers("dev", "shop", "web", None));
        assert!(!web.covers("dev", "shop", "db", None) && !web.covers("prod", "shop", "web", None));
    }
}
