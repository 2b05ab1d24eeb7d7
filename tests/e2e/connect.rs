//! Connect-native tasks, against a fake Consul. Sidecars need a network of their own, and so root.

use serde_json::json;
use yurta_testkit::consul::Reply;
use yurta_testkit::{Consul, IDLE, service, task};

#[test]
fn a_native_task_is_registered_as_such_and_told_where_consul_is() {
    let consul = Consul::fake();
    consul.answer(|request| {
        request.path.starts_with("/v1/acl/").then(|| Reply::new(401, "ACL support disabled"))
    });
    let agent = crate::agent().config(&consul.config()).start();
    let mesh = "network {\nport \"http\" {}\n}\nservice {\nname = \"api\"\nport = \"http\"\nconnect {\nnative = true\n}\n}\n";
    let script =
        format!("echo $CONSUL_HTTP_ADDR $CONSUL_HTTP_SSL $CONSUL_HTTP_SSL_VERIFY > local/seen; {IDLE}");
    let main = task("main", &script, "env {\nCONSUL_HTTP_SSL_VERIFY = \"own\"\n}");
    agent.submit(&service("api", &format!("{mesh}{main}")));
    let alloc = agent.wait_alloc("api", "running");
    agent.wait_file(&alloc, "main/local/seen", &format!("{} false own\n", consul.address));
    assert_eq!(consul.wait_service("api")["Connect"], json!({"Native": true}));
}
