//! Logging in, against an identity provider on loopback.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::routing::{get, post};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::*;
use crate::query::Query;

const REDIRECT: &str = "http://localhost:4649/oidc/callback";
const CLIENT_SECRET: &str = "client-hush";

#[derive(Clone)]
struct Provider {
    url: String,
    key: Arc<Ed25519KeyPair>,
}

impl Provider {
    /// It takes a login's nonce for its code, and wants the client's secret.
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let provider = Self { url: url.clone(), key: Ed25519KeyPair::generate().unwrap().into() };
        let discovery = json!({
            "issuer": url, "jwks_uri": format!("{url}/keys"), "authorization_endpoint": format!("{url}/auth"),
            "token_endpoint": format!("{url}/token"), "token_endpoint_auth_methods_supported": ["client_secret_post"],
        });
        let keys = json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(provider.key.public_key())}]});
        let signer = provider.clone();
        let token = move |form: String| async move {
            let form = Query::parse(&form);
            let is_known = form.text("client_secret") == Some(CLIENT_SECRET) && form.has("code_verifier");
            json!({"id_token": is_known.then(|| signer.sign("ops", form.text("code")))}).to_string()
        };
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(move || async move { discovery.to_string() }))
            .route("/keys", get(move || async move { keys.to_string() }))
            .route("/token", post(token));
        tokio::spawn(async { axum::serve(listener, routes).await });
        provider
    }

    fn sign(&self, group: &str, nonce: Option<&str>) -> String {
        let exp = jiff::Timestamp::now().as_second() + 600;
        let claims = json!({"iss": self.url, "aud": "cluster", "sub": "ada", "exp": exp, "groups": [group], "nonce": nonce});
        let signed =
            [json!({"alg": "EdDSA"}), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.key.sign(signed.as_bytes())))
    }

    /// Sets up the default method `sso`, which lets the group `ops` submit jobs.
    async fn trust(&self, admin: &Cluster, kind: &str) {
        let config = json!({
            "OIDCDiscoveryURL": self.url, "OIDCClientID": "cluster", "OIDCClientSecret": CLIENT_SECRET,
            "OIDCEnablePKCE": true, "AllowedRedirectURIs": [REDIRECT], "SigningAlgs": ["EdDSA"],
            "BoundAudiences": ["cluster"], "ClaimMappings": {"sub": "user"}, "ListClaimMappings": {"groups": "groups"},
        });
        let method = json!({
            "Name": "sso", "Type": kind, "Default": true, "TokenLocality": "local", "MaxTokenTTL": "10m",
            "TokenNameFormat": "${value.user}", "Config": config,
        });
        admin.put("acl/auth-method", method).await.ok();
        admin
            .put("acl/policy/ops", json!({"Rules": r#"namespace "default" { policy = "write" }"#}))
            .await
            .ok();
        let rule = json!({"AuthMethod": "sso", "Selector": "ops in list.groups", "BindType": "policy", "BindName": "ops"});
        admin.put("acl/binding-rule", rule).await.ok();
    }
}

#[tokio::test]
async fn an_oidc_login_gives_a_token_also_after_the_method_is_written_back_redacted() {
    let admin = Cluster::guarded().await;
    Provider::start().await.trust(&admin, "OIDC").await;
    let method = admin.get("acl/auth-method/sso").await.ok();
    assert_eq!(method["Config"]["OIDCClientSecret"], "redacted");
    admin.put("acl/auth-method/sso", method).await.ok();

    let nobody = admin.holding(&Value::Null);
    assert_eq!(nobody.column("acl/auth-methods", "Config").await, json!([null]));
    let begin = json!({"AuthMethodName": "sso", "RedirectURI": REDIRECT, "ClientNonce": "mine"});
    let url = nobody.put("acl/oidc/auth-url", begin.clone()).await.ok();
    let asked = Query::parse(url["AuthURL"].as_str().unwrap().split_once('?').unwrap().1);
    let end = with(with(begin, "State", json!(asked.text("state"))), "Code", json!(asked.text("nonce")));
    let token = nobody.put("acl/oidc/complete-auth", end.clone()).await.ok();
    admin.holding(&token).get("jobs").await.ok();
    let line = super::audit::completed(&admin).pop().unwrap();
    assert_eq!(
        json!([line["accessor"], line["token_name"], line["object"]]),
        json!([token["AccessorID"], "ada", "sso"])
    );
    nobody.put("acl/oidc/complete-auth", end).await.refused(403, "log in again");
}

#[tokio::test]
async fn logging_in_again_and_resubmitting_makes_no_version_and_no_deployment() {
    let (admin, provider) = (Cluster::guarded().await, Provider::start().await);
    provider.trust(&admin, "JWT").await;
    let nobody = admin.holding(&Value::Null);
    let login =
        async |group| nobody.put("acl/login", json!({"LoginToken": provider.sign(group, None)})).await;
    login("sales").await.refused(403, "no binding rule");
    let (first, second) = (login("ops").await.ok(), login("ops").await.ok());

    let web = with(job("web", 1), "Type", json!("service"));
    admin.holding(&first).register(with(web.clone(), "NomadTokenID", json!("forged"))).await;
    admin.until("job/web/deployments", |all| all != &json!([])).await;
    for again in [web, admin.get("job/web").await.ok()] {
        let eval = admin.holding(&second).register(again).await["EvalID"].as_str().unwrap().to_owned();
        admin.until(&format!("evaluation/{eval}"), |eval| eval["Status"] != "pending").await;
    }
    let stored = admin.get("job/web").await.ok();
    assert_eq!((&stored["Version"], &stored["NomadTokenID"]), (&json!(0), &first["AccessorID"]));
    assert_eq!(admin.column("job/web/deployments", "JobVersion").await, json!([0]));
}

#[tokio::test]
async fn a_setting_that_cannot_work_is_refused_by_name() {
    let admin = Cluster::guarded().await;
    Provider::start().await.trust(&admin, "OIDC").await;
    let method = admin.get("acl/auth-method/sso").await.ok();
    for (field, value) in
        [("VerboseLogging", json!(true)), ("OIDCClientAssertion", json!({"KeySource": "nomad"}))]
    {
        let config = with(method["Config"].clone(), field, value);
        admin.put("acl/auth-method", with(method.clone(), "Config", config)).await.refused(400, field);
    }
    admin.put("acl/auth-method", with(method, "Name", json!("copy"))).await.refused(400, "none is stored");
    for selector in ["value.usr == ada", "value.user =="] {
        let rule = json!({"AuthMethod": "sso", "Selector": selector, "BindType": "management"});
        admin.put("acl/binding-rule", rule).await.refused(400, "Selector");
    }
}
