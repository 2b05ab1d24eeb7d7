use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Redirect;
use axum::routing::get;
use tokio::io::AsyncWriteExt;

use super::*;

const MD5: &str = "900150983cd24fb0d6963f7d28e17f72";

#[tokio::test]
async fn a_file_is_named_by_its_url_its_option_or_its_destination() {
    let (site, url) = (Site::new(), publish("my%20tool", "abc").await);
    site.fetch(artifact(&url)).await.unwrap();
    site.fetch(artifact(format!("{url}?filename=bin/named"))).await.unwrap();
    site.fetch(to_file(&url, "local/deep/er/file")).await.unwrap();
    assert_eq!(["my tool", "bin/named", "deep/er/file"].map(|path| site.read(path)), ["abc"; 3]);
}

#[tokio::test]
async fn every_form_of_checksum_is_verified_first() {
    let (good, bad) = (publish("f", "abc").await, publish("f", "abd").await);
    let list = publish("SUMS", format!("{}  g\n{MD5}  f\n", "0".repeat(32))).await;
    for checksum in [
        &format!("md5:{MD5}"),
        "sha1:A9993E364706816ABA3E25717850C26C9CD0D89D",
        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "sha512:ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a\
         2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
        MD5,
        &format!("file:{list}"),
    ] {
        let site = Site::new();
        let cause = site.refusal(artifact(format!("{bad}?checksum={checksum}"))).await;
        assert!(matches!(cause, Cause::Mismatch { .. }), "{cause}");
        site.fetch(artifact(format!("{good}?checksum={checksum}"))).await.unwrap();
        assert_eq!(site.read("f"), "abc");
    }
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_on_the_same_server() {
    let echo = || Router::new().route("/echo", get(async |headers: HeaderMap| format!("{headers:?}")));
    let other = format!("{}/echo", serve(echo()).await);
    let routes = echo()
        .route("/near", get(async || Redirect::to("/echo")))
        .route("/far", get(async move || Redirect::to(&other)));
    let (site, url) = (Site::new(), serve(routes).await.replace("//", "//me:a%2Fb@"));
    for name in ["near", "far"] {
        let getter_headers =
            [("X-Token".into(), "secret".into()), ("User-Agent".into(), "mine".into())].into();
        site.fetch(Artifact { getter_headers, ..artifact(format!("{url}/{name}")) }).await.unwrap();
    }
    let sent = |name| ["Basic bWU6YS9i", "secret", "mine"].map(|part| site.read(name).contains(part));
    assert_eq!((sent("near"), sent("far")), ([true; 3], [false, false, true]));
}

#[tokio::test]
async fn a_failure_is_explained_without_credentials() {
    let routes = Router::new()
        .route("/ring", get(async || Redirect::to("/ring?token=secret")))
        .route("/disk", get(async || Redirect::to("file:///secret")));
    let url = serve(routes).await.replace("//", "//secret:secret@");
    for (source, words) in [
        (format!("{url}/gone"), "/gone: the server answered 404"),
        (format!("{url}/ring"), "more than 10 times"),
        (format!("{url}/disk"), "no HTTP URL"),
        (url.replace("http", "https"), "error sending request"),
    ] {
        let error = Site::new().fetch(artifact(format!("{source}?token=secret"))).await.unwrap_err();
        assert!(error.to_string().contains(words) && error.is_retryable(), "{error}");
        assert!(!format!("{error} {error:?}").contains("secret"), "{error}");
    }
}

/// A source that sends ten bytes of a body of unknown length, and no more.
async fn stalling() -> Artifact {
    let stall = async || {
        let (mut writer, reader) = tokio::io::duplex(64);
        tokio::spawn(async move {
            writer.write_all(&[0; 10]).await.unwrap();
            std::future::pending::<()>().await;
        });
        Body::from_stream(tokio_util::io::ReaderStream::new(reader))
    };
    artifact(format!("{}/f", serve(Router::new().fallback(stall)).await))
}

#[tokio::test]
async fn size_and_time_are_limited() {
    let mut site = Site::new();
    site.limits.http_max_size = Some(9);
    for source in [artifact(publish("f", [0; 10]).await), stalling().await] {
        let error = site.fetch(source).await.unwrap_err();
        assert!(error.to_string().contains("http_max_size") && !error.is_retryable(), "{error}");
    }
    site.limits.http_max_size = Some(10);
    site.limits.http_read_timeout = Some(Duration::from_millis(100));
    assert!(matches!(site.refusal(stalling().await).await, Cause::TimedOut { .. }));
}

#[tokio::test]
async fn an_abandoned_fetch_leaves_nothing() {
    let site = Site::new();
    let until_empty_is = async |wanted| {
        while site.is_empty("work") != wanted {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        outcome = site.fetch(stalling().await) => panic!("{outcome:?}"),
        () = until_empty_is(false) => {}
    }
    tokio::time::timeout(Duration::from_secs(60), until_empty_is(true)).await.unwrap();
}
