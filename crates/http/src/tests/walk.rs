//! Every route, as seen by callers who do not belong.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::body::HttpBody;
use yurta_model::{AllocReport, ClientStatus, ServiceRegistration};
use yurta_state::Op;

use super::nodes::occupied_node;
use super::*;
use crate::access::Rule;
use crate::router::{Route, all_routes};

/// Planted all over the namespace `default`, and in no request.
const MARKER: &str = "zebra";
/// Every right that does not reach into `default`.
const OUTSIDER: &str = r#"
    namespace "mine" {
      policy       = "write"
      capabilities = ["alloc-node-exec"]
      variables { path "*" { capabilities = ["read", "write", "destroy"] } }
    }
    node { policy = "read" }
    node_pool "*" { policy = "write" }"#;
const PARAMETERS: &str = "version=1&diffs=true&meta=true&related=true&task=main&type=stdout&plain=true&topic=Job&\
                          topic=Allocation&topic=Service&topic=Evaluation&topic=Deployment&action=greet";

/// Fills `default`, and gives the IDs of a node, an allocation, an evaluation, a deployment and a scaling policy.
async fn plant(admin: &Cluster) -> Vec<String> {
    let (node, id) = occupied_node(admin).await;
    let mut web = admin.get("job/web").await.ok();
    (web["Name"], web["Meta"]) = (json!(format!("web-{MARKER}")), json!({"owner": MARKER}));
    web["TaskGroups"][0]["Scaling"] = json!({"Max": 2, "Policy": {"owner": MARKER}});
    admin.register(web).await;
    admin.register(with(job(&format!("web-{MARKER}"), 1), "Datacenters", json!(["nowhere"]))).await;
    for path in ["web".to_owned(), format!("web/{MARKER}")] {
        admin.put(&format!("var/{path}"), json!({"Items": {"owner": MARKER}})).await.ok();
    }
    let service = ServiceRegistration {
        id: "a".into(),
        service_name: "web".into(),
        tags: vec![MARKER.into()],
        ..Default::default()
    };
    let (services, client_status) = (vec![service], ClientStatus::Running);
    let report = AllocReport { id: id.parse().unwrap(), client_status, services, ..AllocReport::default() };
    admin.server.write(Op::ReportAllocs { node: node.id, reports: vec![report] }).await.unwrap();
    admin.put("namespace/mine", json!({})).await.ok();
    admin.put(&format!("namespace/web-{MARKER}"), json!({})).await.ok();
    let alloc = admin.get(&format!("allocation/{id}")).await.ok();
    let policy = admin.column("scaling/policies", "ID").await;
    [&alloc["NodeID"], &alloc["ID"], &alloc["EvalID"], &alloc["DeploymentID"], &policy[0]]
        .map(|id| id.as_str().unwrap().to_owned())
        .into()
}

/// Each way to ask a route about what was planted.
fn uris(route: &Route, ids: &[String]) -> BTreeSet<String> {
    let path = |id: &str| {
        let fill = |part| match part {
            ":id" => id,
            ":name" if !route.path.starts_with("service") => "default",
            _ if part.starts_with([':', '*']) => "web",
            _ => part,
        };
        let path = route.path.split('/').map(fill).collect::<Vec<_>>().join("/");
        if path.starts_with('/') { path } else { format!("/v1/{path}") }
    };
    let alloc = if route.path.ends_with("action") { ids[1].as_str() } else { "" };
    let uri = |id, namespace| format!("{}?namespace={namespace}&allocID={alloc}&{PARAMETERS}", path(id));
    ids.iter().flat_map(|id| ["", "default", "*", "mine"].map(|namespace| uri(id, namespace))).collect()
}

/// The status and the whole text of a reply, or of a stream what it has at hand.
async fn ask(caller: &Cluster, route: &Route, uri: &str) -> (u16, String) {
    let mut body = json!({
        "Job": with(with(job("web", 1), "Type", json!("service")), "Namespace", json!("default")),
        "Jobs": [{"ID": "web", "Namespace": "default"}],
        "Namespace": "default", "Items": {"a": "b"}, "Context": "all", "Text": "web", "Diff": true,
    });
    if route.path == "jobs/parse" {
        body = json!({});
    }
    let method = route.verb.methods().split(',').next().unwrap();
    let request = Request::builder().method(method).uri(uri).body(body.to_string().into()).unwrap();
    let (head, body) = caller.respond(request).await.into_parts();
    let patience = Duration::from_millis(if body.size_hint().exact().is_some() { 60_000 } else { 100 });
    let chunks = body.into_data_stream().take_until(tokio::time::sleep(patience));
    let chunks: Vec<_> =
        chunks.map(|chunk| String::from_utf8_lossy(&chunk.unwrap()).into_owned()).collect().await;
    (head.status.as_u16(), format!("{:?} {}", head.headers, chunks.concat()))
}

#[tokio::test]
async fn no_route_shows_or_changes_a_namespace_for_an_outsider() {
    let admin = Cluster::guarded().await;
    let ids = plant(&admin).await;
    let expired = admin.put("acl/token", json!({"Type": "management", "ExpirationTTL": "1ns"})).await.ok();
    let (nobody, expired, outsider) =
        (admin.holding(&Value::Null), admin.holding(&expired), admin.allowing(OUTSIDER).await);
    let hidden =
        async || (admin.get("job/web").await.ok()["JobModifyIndex"].clone(), admin.get("var/web").await.ok());
    let before = hidden().await;

    for (route, uri) in
        all_routes().flat_map(|route| uris(route, &ids).into_iter().map(move |uri| (route, uri)))
    {
        let needs_a_grant = !matches!(route.rule, Rule::Open | Rule::Narrowed | Rule::ReadsServices);
        for (caller, is_refused) in
            [(&nobody, needs_a_grant), (&expired, route.rule != Rule::Open), (&outsider, false)]
        {
            let (status, text) = ask(caller, route, &uri).await;
            let about = format!("{:?} {uri}: {status} {text}", route.verb);
            assert!(!is_refused || (status == 403 && text.contains("Permission denied")), "{about}");
            let unnamed = ids[1..].iter().map(String::as_str).filter(|id| !uri.contains(id));
            assert!(!unnamed.chain([MARKER, &admin.token]).any(|secret| text.contains(secret)), "{about}");
            assert!(route.rule != Rule::Management || status == 403, "{about}");
        }
    }
    assert_eq!(hidden().await, before);
}

/// Shows that the walk asks in ways that would find the marker.
#[tokio::test]
async fn the_same_requests_show_the_marker_to_a_management_token() {
    let admin = Cluster::guarded().await;
    let ids = plant(&admin).await;
    let telling = "jobs jobs/statuses job/*job job/*job/versions job/*job/plan evaluations node/pool/:name/jobs namespaces \
                   service/:name services vars var/*path event/stream metrics search search/fuzzy scaling/policy/:id";
    for path in telling.split(' ') {
        let (route, mut shown) = (all_routes().find(|route| route.path == path).unwrap(), false);
        for uri in uris(route, &ids) {
            shown = shown || ask(&admin, route, &uri).await.1.contains(MARKER);
        }
        assert!(shown, "{path}");
    }
}

#[tokio::test]
async fn a_hidden_object_is_answered_like_a_missing_one() {
    let admin = Cluster::guarded().await;
    let (ids, outsider) = (plant(&admin).await, admin.allowing(OUTSIDER).await);
    let absent = uuid::Uuid::new_v4().to_string();
    for (route, id) in all_routes().flat_map(|route| ids[1..].iter().map(move |id| (route, id))) {
        if route.path.contains(":id") && !route.path.starts_with("node/") {
            let uri = |id| format!("/v1/{}?namespace=mine", route.path.replace(":id", id));
            let (hidden, missing) =
                (ask(&outsider, route, &uri(id)).await, ask(&outsider, route, &uri(&absent)).await);
            assert_eq!((hidden.0, hidden.1.replace(id, &absent)), missing, "{}", route.path);
        }
    }
}

#[test]
fn only_these_routes_ignore_the_token() {
    let open: Vec<_> =
        all_routes().filter(|route| route.rule == Rule::Open).map(|route| route.path).collect();
    let expected = "/.well-known/jwks.json /.well-known/openid-configuration agent/health regions status/leader \
                    status/peers acl/bootstrap acl/token/onetime/exchange acl/auth-methods acl/login \
                    acl/oidc/auth-url acl/oidc/complete-auth";
    assert_eq!(open.join(" "), expected);
}
