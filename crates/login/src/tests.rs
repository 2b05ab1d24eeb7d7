use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use yurta_job::Duration;
use yurta_model::*;

use crate::*;

const REDIRECT: &str = "http://localhost:4649/oidc/callback";

struct Issuer(Ed25519KeyPair);

impl Issuer {
    fn new() -> Self {
        Self(Ed25519KeyPair::generate().unwrap())
    }

    fn pem(&self) -> String {
        let der = self.0.public_key().as_der().unwrap();
        format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", STANDARD.encode(der.as_ref()))
    }

    fn jwks(&self) -> Value {
        let x = URL_SAFE_NO_PAD.encode(self.0.public_key());
        json!({"keys": [{"kty": "something new"}, {"kty": "OKP", "crv": "Ed25519", "x": x}]})
    }

    /// Signs `claims` laid over those of a token that is valid now.
    fn sign(&self, claims: Value) -> String {
        let mut all =
            json!({"exp": Timestamp::now().0 / 1_000_000_000 + 60, "aud": ["cluster"], "sub": "u1"});
        all.as_object_mut().unwrap().extend(claims.as_object().unwrap().clone());
        let signed =
            [json!({"alg": "EdDSA"}), all].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.0.sign(signed.as_bytes())))
    }
}

fn method(kind: AuthKind, config: AuthConfig) -> AuthMethod {
    let config = AuthConfig {
        signing_algs: vec!["EdDSA".into()],
        bound_audiences: vec!["cluster".into()],
        claim_mappings: [("/org/team".into(), "team".into())].into(),
        list_claim_mappings: [("groups".into(), "groups".into())].into(),
        ..config
    };
    let (name, token_locality, ttl) = ("sso".into(), "local".into(), Duration::from_secs(600));
    let mut method =
        AuthMethod { name, kind, token_locality, max_token_ttl: Some(ttl), config, ..AuthMethod::default() };
    check_method(&mut method, &(ttl..=ttl)).unwrap();
    method
}

fn with_key(issuer: &Issuer) -> AuthMethod {
    method(AuthKind::Jwt, AuthConfig { jwt_validation_pub_keys: vec![issuer.pem()], ..AuthConfig::default() })
}

fn pairs(text: &str) -> HashMap<String, String> {
    form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

/// A provider on loopback. It answers for whichever authorization request is put in the slot.
async fn provider(issuer: Arc<Issuer>, request: Arc<Mutex<HashMap<String, String>>>) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let at = |path| format!("{url}/{path}");
    let discovery = json!({
        "issuer": url, "jwks_uri": at("keys"), "authorization_endpoint": at("auth"),
        "token_endpoint": at("token"), "userinfo_endpoint": at("user"),
    });
    let (keys, iss) = (issuer.jwks(), url.clone());
    let token = move |form: String| async move {
        let (form, request) = (pairs(&form), request.lock().unwrap().clone());
        let challenge = URL_SAFE_NO_PAD.encode(digest(&SHA256, form["code_verifier"].as_bytes()));
        if form["code"] != "good" || challenge != request["code_challenge"] {
            return Json(json!({"error": "invalid_grant"}));
        }
        Json(
            json!({"id_token": issuer.sign(json!({"iss": iss, "nonce": request["nonce"]})), "access_token": "a"}),
        )
    };
    let routes = Router::new()
        .route("/.well-known/openid-configuration", get(|| async { Json(discovery) }))
        .route("/keys", get(|| async { Json(keys) }))
        .route("/user", get(|| async { Json(json!({"sub": "u1", "groups": ["ops"]})) }))
        .route("/token", post(token));
    tokio::spawn(async { axum::serve(listener, routes).await });
    url
}

#[tokio::test]
async fn a_jwt_gives_its_mapped_claims() {
    let issuer = Issuer::new();
    let token = issuer.sign(json!({"org": {"team": "infra"}, "groups": "ops"}));
    let attributes = Logins::default().with_jwt(&with_key(&issuer), &token).await.unwrap();
    assert_eq!(json!(attributes), json!({"value": {"team": "infra"}, "list": {"groups": ["ops"]}}));
}

#[tokio::test]
async fn a_jwt_is_refused_for_each_thing_that_can_be_wrong_with_it() {
    let issuer = Issuer::new();
    let unsigned = format!("{}.e30.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#));
    let shared = format!("{}.e30.AAAA", URL_SAFE_NO_PAD.encode(r#"{"alg":"HS256"}"#));
    for (token, reason) in [
        (issuer.sign(json!({"exp": 2})), "expired"),
        (issuer.sign(json!({"exp": null})), "no `exp`"),
        (issuer.sign(json!({"nbf": 8e9})), "not valid before"),
        (issuer.sign(json!({"aud": "elsewhere"})), "audience"),
        (Issuer::new().sign(json!({})), "not signed by"),
        (unsigned, "not a signed JWT"),
        (shared, "SigningAlgs"),
    ] {
        let error = Logins::default().with_jwt(&with_key(&issuer), &token).await.unwrap_err();
        assert!(matches!(&error, Error::Refused(said) if said.contains(reason)), "{reason}: {error}");
    }
}

#[tokio::test]
async fn keys_come_from_a_jwks_or_from_discovery_which_also_binds_the_issuer() {
    let (issuer, logins) = (Arc::new(Issuer::new()), Logins::default());
    let url = provider(issuer.clone(), Arc::default()).await;
    let by_jwks =
        method(AuthKind::Jwt, AuthConfig { jwks_url: format!("{url}/keys"), ..AuthConfig::default() });
    let by_discovery =
        method(AuthKind::Jwt, AuthConfig { oidc_discovery_url: url.clone(), ..AuthConfig::default() });
    let (own, foreign) = (issuer.sign(json!({"iss": url})), issuer.sign(json!({"iss": "another"})));
    logins.with_jwt(&by_jwks, &foreign).await.unwrap();
    logins.with_jwt(&by_discovery, &own).await.unwrap();
    assert!(logins.with_jwt(&by_discovery, &foreign).await.unwrap_err().to_string().contains("issuer"));
}

#[tokio::test]
async fn an_oidc_login_ends_once_and_only_for_the_one_who_began_it() {
    let (logins, request) = (Logins::default(), Arc::<Mutex<HashMap<String, String>>>::default());
    let config = AuthConfig {
        oidc_discovery_url: provider(Arc::new(Issuer::new()), request.clone()).await,
        oidc_client_id: "cluster".into(),
        allowed_redirect_uris: vec![REDIRECT.into()],
        ..AuthConfig::default()
    };
    let method = method(AuthKind::Oidc, config);
    assert!(logins.begin(&method, "mine", "http://elsewhere.example/oidc/callback").await.is_err());
    for (client_nonce, code, expected) in
        [("mine", "good", "ops"), ("theirs", "good", "not begun"), ("mine", "bad", "invalid_grant")]
    {
        let query = pairs(logins.begin(&method, "mine", REDIRECT).await.unwrap().split_once('?').unwrap().1);
        *request.lock().unwrap() = query.clone();
        let callback = Callback { client_nonce, redirect_uri: REDIRECT, state: &query["state"], code };
        let outcome = format!("{:?}", logins.complete(&method, &callback).await);
        assert!(outcome.contains(expected), "{outcome}");
        assert!(logins.complete(&method, &callback).await.is_err());
    }
}

#[test]
fn rules_give_what_exists_and_management_beats_all() {
    let method = with_key(&Issuer::new());
    let attributes = Attributes { value: [("team".into(), "infra".into())].into(), ..Attributes::default() };
    let rule =
        |bind_type, name: &str| BindingRule { bind_type, bind_name: name.into(), ..BindingRule::default() };
    let rules = [
        rule(BindKind::Role, "gone"),
        rule(BindKind::Policy, "team-${value.team}"),
        rule(BindKind::Management, ""),
    ];
    let granted = |count| grant(&method, &attributes, &rules[..count], |_, name| name != "gone");
    assert!(matches!(granted(1), Err(Error::Refused(_))));
    let token = granted(2).unwrap();
    assert_eq!(
        (token.name.as_str(), token.policies, token.expiration_ttl),
        ("JWT-sso", vec!["team-infra".into()], method.max_token_ttl)
    );
    assert_eq!(granted(3).unwrap().kind, TokenKind::Management);
    assert!(
        check_rule(&rule(BindKind::Role, "${value.tema}"), &method)
            .unwrap_err()
            .to_string()
            .contains("value.tema")
    );
}

#[test]
fn all_mistakes_of_a_method_are_named_at_once() {
    let config = AuthConfig {
        signing_algs: vec!["HS256".into()],
        jwks_ca_cert: "junk".into(),
        ..AuthConfig::default()
    };
    let second = Duration::from_secs(1);
    let error =
        check_method(&mut AuthMethod { config, ..AuthMethod::default() }, &(second..=second)).unwrap_err();
    for field in
        ["TokenLocality", "MaxTokenTTL", "OIDCClientID", "AllowedRedirectURIs", "HS256", "JWKSCACert"]
    {
        assert!(error.to_string().contains(field), "{field}: {error}");
    }
}
