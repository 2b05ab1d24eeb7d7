//! Auth methods and their binding rules.

use serde_json::Value as Json;
use yurta_client::{Call, Client};

use super::{Kind, check_write_only};
use crate::field::{Field, Mode, duration, flag, nested, text, text_map, texts, version};
use crate::schema::Nesting;
use crate::value::Value;

pub(crate) struct AuthMethod;

impl Kind for AuthMethod {
    const NOUN: &'static str = "ACL auth method";
    const ROUTE: &'static [&'static str] = &["acl", "auth-method"];

    fn fields() -> Vec<Field> {
        vec![
            text("name", "Name").required().fixed(),
            text("type", "Type").required().one_of(&["OIDC", "JWT"]),
            text("token_locality", "TokenLocality").required().one_of(&["local", "global"]),
            duration("max_token_ttl", "MaxTokenTTL").required(),
            text("token_name_format", "TokenNameFormat")
                .mode(Mode::Default("${auth_method_type}-${auth_method_name}")),
            flag("default", "Default"),
            nested("config", "Config", Nesting::Single, issuer()),
        ]
    }

    fn check(config: &Value) -> Result<(), String> {
        let issuer = &config["config"];
        if issuer.is_null() {
            return Err("An auth method needs a config block.".into());
        }
        check_write_only(issuer, "oidc_client_secret")?;
        check_write_only(&issuer["oidc_client_assertion"]["private_key"], "pem_key")
    }

    fn create(client: &Client, _: &str, body: &Json) -> Call<Json> {
        client.put_json(Self::ROUTE, body)
    }
}

fn issuer() -> Vec<Field> {
    vec![
        texts("jwt_validation_pub_keys", "JWTValidationPubKeys"),
        text("jwks_url", "JWKSURL"),
        text("jwks_ca_cert", "JWKSCACert"),
        text("oidc_discovery_url", "OIDCDiscoveryURL"),
        text("oidc_client_id", "OIDCClientID"),
        text("oidc_client_secret", "OIDCClientSecret").mode(Mode::Secret),
        text("oidc_client_secret_wo", "OIDCClientSecret").mode(Mode::WriteOnly),
        version("oidc_client_secret_wo_version"),
        nested("oidc_client_assertion", "OIDCClientAssertion", Nesting::Single, assertion()),
        flag("oidc_enable_pkce", "OIDCEnablePKCE"),
        texts("oidc_scopes", "OIDCScopes"),
        flag("oidc_disable_userinfo", "OIDCDisableUserInfo"),
        texts("bound_audiences", "BoundAudiences"),
        texts("bound_issuer", "BoundIssuer"),
        texts("allowed_redirect_uris", "AllowedRedirectURIs"),
        texts("discovery_ca_pem", "DiscoveryCaPem"),
        texts("signing_algs", "SigningAlgs"),
        duration("expiration_leeway", "ExpirationLeeway"),
        duration("not_before_leeway", "NotBeforeLeeway"),
        duration("clock_skew_leeway", "ClockSkewLeeway"),
        text_map("claim_mappings", "ClaimMappings"),
        text_map("list_claim_mappings", "ListClaimMappings"),
        flag("verbose_logging", "VerboseLogging"),
    ]
}

fn assertion() -> Vec<Field> {
    let key = [
        text("pem_key", "PemKey").mode(Mode::Secret),
        text("pem_key_wo", "PemKey").mode(Mode::WriteOnly),
        version("pem_key_wo_version"),
        text("pem_key_file", "PemKeyFile"),
        text("key_id_header", "KeyIDHeader").mode(Mode::Chosen),
        text("key_id", "KeyID"),
        text("pem_cert", "PemCert"),
        text("pem_cert_file", "PemCertFile"),
    ];
    vec![
        texts("audience", "Audience").mode(Mode::Chosen),
        text("key_source", "KeySource").required().one_of(&["nomad", "private_key", "client_secret"]),
        text("key_algorithm", "KeyAlgorithm").mode(Mode::Chosen),
        nested("private_key", "PrivateKey", Nesting::Single, key),
        text_map("extra_headers", "ExtraHeaders"),
    ]
}

pub(crate) struct BindingRule;

impl Kind for BindingRule {
    const NOUN: &'static str = "ACL binding rule";
    const ROUTE: &'static [&'static str] = &["acl", "binding-rule"];
    const GENERATED_ID: Option<&'static str> = Some("ID");

    fn fields() -> Vec<Field> {
        vec![
            text("description", "Description"),
            text("auth_method", "AuthMethod").required().fixed(),
            text("selector", "Selector"),
            // An update cannot clear the name, which a management rule must not have.
            text("bind_type", "BindType").required().fixed().one_of(&["role", "policy", "management"]),
            text("bind_name", "BindName"),
        ]
    }

    fn check(config: &Value) -> Result<(), String> {
        let name = &config["bind_name"];
        match (config["bind_type"].text(), name.given()) {
            ("management", Some(_)) => Err("A management rule takes no bind_name.".into()),
            ("role" | "policy", None) if name.is_known() => {
                Err("A role or policy rule needs bind_name.".into())
            }
            _ => Ok(()),
        }
    }
}
