use axum::http::{HeaderMap, StatusCode, Uri};

use super::*;

const LOGIN: &str = "aws_access_key_id=me&aws_access_key_secret=secret&aws_access_token=secret&region=mars";

fn page(keys: &[&str], more: bool) -> String {
    let objects: String = keys.iter().map(|key| format!("<Contents><Key>{key}</Key></Contents>")).collect();
    format!(
        r#"<?xml version="1.0"?><ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><IsTruncated>{more}</IsTruncated>{objects}</ListBucketResult>"#
    )
}

/// The source of a private bucket, whose objects hold their own URLs.
async fn bucket() -> String {
    let answer = async |uri: Uri, headers: HeaderMap| {
        let signed = headers.get("authorization").is_some_and(|value| {
            let value = value.to_str().unwrap();
            value.contains("Credential=me/")
                && value.contains("/mars/s3/")
                && value.contains("x-amz-security-token")
        });
        let error = |code| format!("<Error><Code>{code}</Code><Token>secret</Token></Error>");
        match uri.to_string().as_str() {
            _ if !signed => (StatusCode::FORBIDDEN, error("AccessDenied")),
            "/b/?prefix=app%2F" => (StatusCode::OK, page(&["app/", "app/a &amp; b"], true)),
            "/b/?marker=app%2Fa%20%26%20b&prefix=app%2F" => (StatusCode::OK, page(&["app/sub/c"], false)),
            "/b/?prefix=bad%2F" => (StatusCode::OK, page(&["bad/../../../outside/f"], false)),
            object if object.starts_with("/b/app/") => (StatusCode::OK, object.to_owned()),
            _ => (StatusCode::NOT_FOUND, error("NoSuchKey")),
        }
    };
    format!("s3::{}/b", serve(Router::new().fallback(answer)).await)
}

#[tokio::test]
async fn a_key_is_a_file_and_a_prefix_a_folder() {
    let (site, bucket) = (Site::new(), bucket().await);
    site.fetch(artifact(format!("{bucket}/app/v1+2?version=7&{LOGIN}"))).await.unwrap();
    assert_eq!(site.read("v1+2"), "/b/app/v1%2B2?versionId=7");
    site.fetch(artifact(format!("{bucket}/app?{LOGIN}"))).await.unwrap();
    assert_eq!([site.read("a & b"), site.read("sub/c")], ["/b/app/a%20%26%20b", "/b/app/sub/c"]);
}

#[tokio::test]
async fn a_refusal_names_its_code_and_a_listed_key_cannot_escape() {
    let (site, bucket) = (Site::new(), bucket().await);
    for (source, words) in [
        (format!("{bucket}/app/f"), "(AccessDenied); the request had no credentials"),
        (format!("{bucket}/gone?{LOGIN}"), "(NoSuchKey)"),
        (format!("{bucket}/bad/?{LOGIN}"), "escapes"),
    ] {
        let message = site.refusal(artifact(source)).await.to_string();
        assert!(message.contains(words) && !message.contains("<Token>"), "{message}");
    }
}
