//! Sessions, and where their token may go.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;
use yurta_testkit::{Agent, IDLE, service, task, text};

use super::Visitor;

const TOKENS: &str = "/ui/settings/tokens";

fn cluster() -> Agent {
    let mut agent =
        crate::agent().config("acl { enabled = true }\naudit { enabled = true }").server_only().start();
    agent.api.bootstrap();
    agent.submit(&service("web", &task("main", IDLE, "")));
    agent
}

#[test]
fn a_session_opens_pages_but_not_the_api_and_ends_with_its_token() {
    let agent = cluster();
    let token = agent.api.put("/v1/acl/token", &json!({"Name": "ops", "Type": "management"}));
    let mut visitor = Visitor::of(&agent);
    let form = visitor.get("/ui/jobs/web@default").value_after("method=\"post\" action=\"");
    visitor.post(&form, &[("do", "sign-in"), ("token", text(&token["AccessorID"]))]).shows("not the secret");

    let body = format!("do=sign-in&token={}", text(&token["SecretID"]));
    let reply = visitor.send("POST", &form, &[("origin", &agent.api.address)], &body);
    assert!(reply.header("set-cookie").ends_with("; Path=/ui; HttpOnly; SameSite=Lax"));
    visitor.follow(reply).shows("<h1>web</h1>");
    assert!(!visitor.get(TOKENS).shows("Sign out").text.contains(text(&token["SecretID"])));
    assert_eq!(visitor.get("/v1/jobs").status, 403);

    visitor.post("/ui/jobs/web@default", &[("do", "stop")]).shows("stopped");
    visitor.get("/ui/jobs/web@default/versions").shows(">ops</span>").shows("The job stops");
    let audit = std::fs::read_to_string(agent.dir().join("data/audit/audit.log")).unwrap();
    let facts = ["DELETE", text(&token["AccessorID"]), "127.0.0.1:"];
    assert!(audit.lines().any(|line| facts.iter().all(|fact| line.contains(fact))), "{audit}");

    agent.cli(&["acl", "token", "delete", text(&token["AccessorID"])]).exits(0);
    visitor.get("/ui/jobs").shows("<h1>Sign in</h1>").shows("was deleted");
}

#[test]
fn the_link_of_yurta_ui_signs_in_once() {
    let agent = cluster();
    let printed = agent.cli(&["ui", "-authenticate", "-show-url", "we"]).exits(0);
    let (_, path) = printed.trim().split_once(&agent.api.address).unwrap();
    assert!(path.starts_with("/ui/jobs/web@default?ott=") && !path.contains(&agent.api.token), "{path}");
    let mut visitor = Visitor::of(&agent);
    visitor.get(path).shows("<h1>web</h1>");
    Visitor::of(&agent).get(path).shows("unknown, used or expired");
    visitor.post(TOKENS, &[("do", "sign-out")]);
    visitor.get("/ui/jobs").shows("<h1>Sign in</h1>");
}

/// An identity provider on loopback that takes a login's nonce for its code.
fn provider() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, key) =
        (format!("http://{}", listener.local_addr().unwrap()), Ed25519KeyPair::generate().unwrap());
    let issuer = url.clone();
    let answer = move |line: &str, form: &[u8]| {
        let at = |path| format!("{issuer}/{path}");
        if line.contains("/keys") {
            json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(key.public_key())}]})
        } else if let Some((_, code)) = form_urlencoded::parse(form).find(|(name, _)| name == "code") {
            let claims = json!({"iss": issuer, "aud": "ui", "sub": "a", "exp": u32::MAX, "nonce": code});
            let signed =
                [json!({"alg": "EdDSA"}), claims].map(|it| URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
            json!({"id_token": format!("{signed}.{}", URL_SAFE_NO_PAD.encode(key.sign(signed.as_bytes())))})
        } else {
            json!({"issuer": issuer, "jwks_uri": at("keys"), "authorization_endpoint": at("auth"), "token_endpoint": at("token")})
        }
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> =
                reader.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            let length =
                head.iter().find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            let mut form = vec![0; length.unwrap_or(0)];
            reader.read_exact(&mut form).unwrap();
            write!(&stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{}", answer(&head[0], &form))
                .unwrap();
        }
    });
    url
}

#[test]
fn only_the_browser_that_began_an_oidc_login_can_end_it() {
    let agent = cluster();
    let config = json!({
        "OIDCDiscoveryURL": provider(), "OIDCClientID": "ui", "SigningAlgs": ["EdDSA"], "BoundAudiences": ["ui"],
        "AllowedRedirectURIs": [format!("{}{TOKENS}", agent.api.address)],
    });
    let method = json!({"Name": "sso", "Type": "OIDC", "TokenLocality": "local", "MaxTokenTTL": "1h", "Config": config});
    agent.api.put("/v1/acl/auth-method", &method);
    agent.api.put("/v1/acl/binding-rule", &json!({"AuthMethod": "sso", "BindType": "management"}));

    let mut visitor = Visitor::of(&agent);
    let begin =
        visitor.get("/ui/jobs/web@default").shows("Continue with sso").value_after("\"button\" href=\"");
    let away = visitor.send("GET", &begin, &[], "");
    let (_, query) = away.header("location").split_once("/auth?").unwrap();
    let sent = |name| form_urlencoded::parse(query.as_bytes()).find(|(it, _)| it == name).unwrap().1;
    let back = format!("{TOKENS}?state={}&code={}", sent("state"), sent("nonce"));
    Visitor::of(&agent).get(&back).shows("began no login");
    visitor.get(&back).shows("<h1>web</h1>").shows("OIDC-sso");
}
