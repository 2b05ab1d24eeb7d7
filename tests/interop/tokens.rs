//! Tokens of a real Vault and a real Consul.

use serde_json::{Value, json};
use yurta_testkit::consul::Reply;
use yurta_testkit::{
    Agent, Authority, Consul, IDLE, Running, Signal, Vault, free_port, items, service, task, text, wait_for,
    wait_until,
};

const FINDS_BOTH: &str = "client { options = { \"fingerprint.denylist\" = \"\" } }";
const NATIVE: &str = "network {\nport \"http\" {}\n}\nservice {\nname = \"api\"\nport = \"http\"\nconnect {\nnative = true\n}\n}\n";

fn recording(more: &str) -> String {
    let script =
        format!("printf %s $VAULT_TOKEN > local/vault; printf %s $CONSUL_HTTP_TOKEN > local/consul; {IDLE}");
    task("main", &script, more)
}

fn token(agent: &Agent, alloc: &str, issuer: &str) -> String {
    wait_for("a token", || {
        Some(agent.cat(alloc, &format!("main/local/{issuer}"))).filter(|it| !it.is_empty())
    })
}

fn is_settled(agent: &Agent) -> bool {
    items(&agent.api.get("/v1/yurta/revocations?all=true")).is_empty()
}

fn knows(consul: &Consul, token: &str) -> bool {
    consul.request("GET", "/v1/acl/token/self", token, "").status == 200
}

#[test]
fn a_vault_token_is_renewed_and_then_revoked() {
    let vault = Vault::start();
    let claims = "vault { default_identity { extra_claims { place = \"${job.id}/${task.name}\" } } }";
    let agent = crate::agent().config(&vault.config()).config(claims).start();
    vault.trust(&agent, "1h");
    vault
        .add_role("brief", json!({"token_period": "6s", "claim_mappings": {"/extra_claims/place": "place"}}));
    agent.deploy(&service("app", &recording("vault {\nrole = \"brief\"\n}")));
    let token = token(&agent, &agent.wait_alloc("app", "running"), "vault");
    let renewed = wait_for("a renewal", || vault.lookup(&token).filter(|it| it["last_renewal"].is_string()));
    assert_eq!(renewed["meta"]["place"], "app/main");

    // So that it cannot end by expiring.
    vault.add_role("brief", json!({"token_period": "1h"}));
    wait_until("a long renewal", || vault.lookup(&token).unwrap()["ttl"].as_u64() > Some(600));
    agent.cli(&["job", "stop", "-detach", "app"]).exits(0);
    wait_until("the revocation", || vault.token_count() == 0 && is_settled(&agent));
}

#[test]
fn a_vault_token_at_its_limit_is_replaced_and_a_batch_token_is_not_recorded() {
    let vault = Vault::start();
    let agent = crate::agent().config(&vault.config()).start();
    vault.trust(&agent, "1h");
    vault.add_role("batch", json!({"token_type": "batch", "token_ttl": "1h"}));
    agent.deploy(&service("once", &recording("vault {\nrole = \"batch\"\n}")));
    assert!(vault.lookup(&token(&agent, &agent.wait_alloc("once", "running"), "vault")).is_some());
    assert!(is_settled(&agent));

    vault.add_role("capped", json!({"token_ttl": "5s", "token_max_ttl": "5s"}));
    agent.deploy(&service("app", &recording("vault {\nrole = \"capped\"\n}")));
    let alloc = agent.wait_alloc("app", "running");
    let first = token(&agent, &alloc, "vault");
    wait_until("another token", || token(&agent, &alloc, "vault") != first);
}

#[test]
fn the_tokens_of_a_lost_node_are_revoked_without_it_and_its_services_go_if_it_returns() {
    let (vault, consul) = (Vault::start(), Consul::real());
    // As Nomad's manual has it, only the node is told where Vault is.
    let on_server = "vault {\nenabled = true\ndefault_identity { aud = [\"vault.io\"] }\n}\n\
        server {\nmin_heartbeat_ttl = \"2s\"\nheartbeat_grace = \"3s\"\n}";
    consul.call("PUT", "/v1/acl/policy", &json!({"Name": "servers", "Rules": "acl = \"write\""}));
    let own = consul.call("PUT", "/v1/acl/token", &json!({"Policies": [{"Name": "servers"}]}));
    let own = format!("consul {{ token = {} }}", own["SecretID"]);
    let server = crate::agent().config(&consul.config()).config(&own).config(on_server).server_only().start();
    vault.trust(&server, "1h");
    let node = crate::agent().config(&consul.config()).config(&vault.config()).config(FINDS_BOTH);
    let mut node = node.node_of(&server).start();
    server.deploy(&service("app", &format!("{NATIVE}{}", recording("vault {}"))));
    let alloc = server.wait_alloc("app", "running");
    let [of_vault, of_consul] = ["vault", "consul"].map(|issuer| token(&server, &alloc, issuer));
    assert!(vault.lookup(&of_vault).is_some() && knows(&consul, &of_consul));
    let catalog = || items(&consul.call("GET", "/v1/catalog/service/api", &Value::Null));
    wait_until("the service", || !catalog().is_empty());

    node.end(Signal::KILL);
    wait_until("an empty ledger", || is_settled(&server));
    assert!(vault.lookup(&of_vault).is_none() && !knows(&consul, &of_consul));

    server.cli(&["job", "stop", "-detach", "app"]).exits(0);
    node.start_again();
    wait_until("the service to leave the catalog", || catalog().is_empty());
}

#[test]
fn a_token_that_a_consul_restore_took_is_replaced() {
    let mut consul = Consul::real();
    let agent = crate::agent().config(&consul.config()).start();
    agent.deploy(&service("app", &format!("{NATIVE}{}", recording(""))));
    let alloc = agent.wait_alloc("app", "running");
    let first = token(&agent, &alloc, "consul");
    consul.restart();
    wait_until("another token", || knows(&consul, &token(&agent, &alloc, "consul")));
    assert!(!knows(&consul, &first));

    agent.cli(&["job", "stop", "-detach", "app"]).exits(0);
    wait_until("an empty ledger", || is_settled(&agent));
    let tokens = items(&consul.call("GET", "/v1/acl/tokens", &Value::Null));
    assert_eq!(consul.call("GET", "/v1/catalog/service/api", &Value::Null), json!([]));
    assert!(tokens.iter().all(|token| !text(&token["Description"]).contains("Yurta")));
}

/// Consul 1.7.3 has no `jwt` auth method. Its `kubernetes` one takes any JWT that a stand-in vouches for, and the
/// login, the token and the logout are then Consul's own.
#[test]
fn a_service_logs_in_to_consul_and_is_logged_out() {
    let (consul, reviewer, authority) = (Consul::real(), Consul::fake(), Authority::new(crate::YURTA));
    reviewer.answer(|request| {
        let user = json!({"username": "system:serviceaccount:default:api", "uid": "1"});
        let review = json!({"kind": "TokenReview", "apiVersion": "authentication.k8s.io/v1",
            "status": {"authenticated": true, "user": user}});
        let account = json!({"kind": "ServiceAccount", "apiVersion": "v1", "metadata": {"name": "api"}});
        Some(Reply::json(if request.method == "POST" { &review } else { &account }))
    });
    let settings = json!({
        "Host": format!("http://{}", reviewer.address),
        "CACert": std::fs::read_to_string(authority.file("nomad-agent-ca.pem")).unwrap(),
        "ServiceAccountJWT": "eyJhbGciOiJSUzI1NiJ9.e30.c2ln",
    });
    consul.call(
        "PUT",
        "/v1/acl/auth-method",
        &json!({"Name": "nomad-workloads", "Type": "kubernetes", "Config": settings}),
    );
    let rule =
        json!({"AuthMethod": "nomad-workloads", "BindType": "service", "BindName": "${serviceaccount.name}"});
    consul.call("PUT", "/v1/acl/binding-rule", &rule);

    let identity = "consul { service_identity { aud = [\"consul.io\"] } }";
    let agent = crate::agent().config(&consul.config()).config(identity).start();
    agent.deploy(&service("app", &format!("{NATIVE}{}", recording(""))));
    let token = token(&agent, &agent.wait_alloc("app", "running"), "consul");
    assert!(consul.request("GET", "/v1/acl/token/self", &token, "").body.contains("nomad-workloads"));
    consul.wait_service("api");
    agent.cli(&["job", "stop", "-detach", "app"]).exits(0);
    wait_until("the logout", || {
        !knows(&consul, &token) && is_settled(&agent) && consul.services("api").is_empty()
    });
}

#[test]
fn vault_is_reached_over_tls_only_under_a_name_that_its_certificate_has() {
    let (folder, listen) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
    let mut command = std::process::Command::new("vault");
    command.args(["server", "-dev-tls", "-dev-no-store-token", "-dev-listen-address", &listen]);
    command
        .arg("-dev-tls-cert-dir")
        .arg(folder.path())
        .env("HOME", folder.path())
        .env("CHECKPOINT_DISABLE", "1");
    let mut vault = Running::start(&mut command, &folder.path().join("vault.log"));
    vault.wait_line("Root Token:");
    let authority = json!(folder.path().join("vault-ca.pem"));
    for (settings, is_reached) in [
        (format!("ca_file = {authority}\ntls_server_name = \"localhost\""), true),
        (format!("ca_file = {authority}\ntls_server_name = \"other.invalid\""), false),
        ("tls_skip_verify = true".to_owned(), true),
    ] {
        let block = format!("vault {{\nenabled = true\naddress = \"https://{listen}\"\n{settings}\n}}");
        let agent = crate::agent().config(&block).config(&FINDS_BOTH.replace("\"\"", "\"consul\"")).start();
        agent.wait_for_node();
        let node = format!("/v1/node/{}", text(&agent.api.get("/v1/nodes")[0]["ID"]));
        wait_until(&settings, || match is_reached {
            true => agent.api.get(&node)["Attributes"]["vault.version"].is_string(),
            false => agent.log().contains("not valid for name"),
        });
    }
}
