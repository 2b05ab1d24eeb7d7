use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use yurta_testkit::compatibility::{PRESENT, Status, Table};

use super::*;
use crate::routes::{ROUTES, missing};

const NO_SUCH_ID: &str = "00000000-1111-2222-3333-444444444444";

#[tokio::test]
async fn no_route_blames_itself_for_a_bad_request() {
    let cluster = Cluster::start().await;
    // Streams end at once.
    cluster.shutdown.cancel();
    for route in ROUTES {
        let method = route.verb.methods().rsplit(' ').next().unwrap();
        for (name, rest, body) in [(NO_SUCH_ID, "", "{}"), ("é", "?index=x&filter=(", "[1"), ("a", "", "")] {
            let name = percent_encoding::utf8_percent_encode(name, percent_encoding::CONTROLS).to_string();
            let parts =
                route.path.split('/').map(|part| if part.starts_with([':', '*']) { &name } else { part });
            let path = parts.collect::<Vec<_>>().join("/") + rest;
            let answer = cluster.send(method, &path, body).await;
            assert!(answer.status < 500, "{method} {path}: {} {}", answer.status, answer.text());
        }
    }
}

#[test]
fn the_compatibility_page_lists_every_route_with_its_methods() {
    let mut methods = BTreeMap::<_, BTreeSet<_>>::new();
    for route in ROUTES {
        methods.entry(route.path).or_default().insert(route.verb);
    }
    let served = methods.into_iter().map(|(path, verbs)| {
        let letters: String = verbs.into_iter().flat_map(|verb| verb.methods().chars().next()).collect();
        format!("{letters} {}", path.replace('*', ":"))
    });
    let page = Table::read("Routes", "");
    page.assert_lists(PRESENT, served);
    page.assert_lists(
        &[Status::Missing],
        missing::ROUTES.iter().map(|route| route.path.replace("*rest", "*")),
    );
}

#[tokio::test]
async fn what_is_not_served_is_named() {
    let cluster = Cluster::start().await;
    cluster.get("quotas").await.refused(501, "quotas");
    cluster.get("acl/policies").await.refused(400, "ACL support disabled");
    assert_eq!(cluster.get("acl/token/self").await.ok()["AccessorID"], "acls-disabled");
    cluster.get("jobs?region=mars").await.refused(400, "No path to region");
    cluster.send("DELETE", "jobs", ()).await.refused(405, "GET, PUT, POST");
    cluster.send("PUT", "jobs", vec![b' '; (32 << 20) + 1]).await.refused(413, "32 MiB");
}

#[tokio::test]
async fn a_blocking_query_wakes_only_for_what_it_reads() {
    let cluster = Cluster::start().await;
    cluster.put("var/a", json!({"Items": {"k": "1"}})).await.ok();
    let index = cluster.get("var/a").await.header("x-nomad-index").to_owned();
    assert_eq!(cluster.get(&format!("var/a?index={index}&wait=10ms")).await.header("x-nomad-index"), index);

    let path = format!("var/a?index={index}");
    let mut waiting = std::pin::pin!(cluster.get(&path));
    assert!(futures::poll!(&mut waiting).is_pending());
    cluster.put("var/b", json!({"Items": {"k": "2"}})).await.ok();
    assert!(tokio::time::timeout(Duration::from_millis(50), &mut waiting).await.is_err());
    cluster.send("DELETE", "var/a", ()).await;
    let gone = waiting.await;
    assert!(gone.status == 404 && gone.header("x-nomad-index") != index);
}

#[tokio::test]
async fn shutting_down_ends_blocking_queries() {
    let cluster = Cluster::start().await;
    let (answer, ()) = tokio::join!(cluster.get("jobs?index=99"), async { cluster.shutdown.cancel() });
    assert_eq!(answer.ok(), json!([]));
}

#[tokio::test]
async fn replies_are_compressed_indented_and_given_the_configured_headers() {
    let cluster =
        Cluster::with(|config| config.http_api_response_headers = [("X-A".into(), "b".into())].into()).await;
    cluster.register(job("web", 0)).await;
    let request = Request::get("/v1/job/web?pretty").header("accept-encoding", "gzip").body(Body::empty());
    let answer = cluster.request(request.unwrap()).await;
    let mut text = String::new();
    flate2::read::GzDecoder::new(&answer.body[..]).read_to_string(&mut text).unwrap();
    assert!(text.contains("\n    \"ID\": \"web\""), "{text}");
    assert_eq!((answer.header("content-encoding"), answer.header("x-a")), ("gzip", "b"));
}

/// The whole reply to a `GET`, over a connection of its own.
pub(super) async fn fetch(address: SocketAddr, path: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).await.unwrap(), String::new());
    let request = format!("GET /v1/{path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

#[tokio::test]
async fn an_address_may_hold_only_so_many_connections() {
    let cluster = Cluster::with(|config| config.limits.http_max_conns_per_client = Some(1)).await;
    let address = cluster.listen(Some(cluster.server.clone()), None).await;
    let mut held = TcpStream::connect(address).await.unwrap();
    assert!(fetch(address, "regions").await.contains("429 Too Many"));
    held.shutdown().await.unwrap();
    held.read_to_end(&mut Vec::new()).await.unwrap();
    assert!(fetch(address, "regions").await.ends_with("[\"global\"]"));
}
