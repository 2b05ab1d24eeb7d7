//! Downloads from S3, and from servers that speak its protocol.

use std::path::Path;

use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode, Url};

use crate::error::{Cause, Result, doing, invalid};
use crate::http::{self, Environment, Http};
use crate::paths;
use crate::query::{Query, decode, encode};
use crate::sigv4::{self, Credentials};

const DEFAULT_REGION: &str = "us-east-1";
/// A page has up to 1,000 objects.
const MAX_PAGES: usize = 10_000;

/// An object, or the prefix of several.
pub(crate) struct Location {
    /// The bucket's URL, with no `/` at its end.
    bucket: String,
    key: String,
    region: Option<String>,
    version: Option<String>,
    credentials: Option<Credentials>,
}

/// The bucket, if it is there, the service's own host, and the region, if it is there, in a host name of Amazon's.
fn split_amazon_host(host: &str) -> Option<(Option<&str>, &str, Option<&str>)> {
    let labels = host.strip_suffix(".amazonaws.com").or_else(|| host.strip_suffix(".amazonaws.com.cn"))?;
    let service = labels.rsplit('.').position(|label| label == "s3" || label.starts_with("s3-"))?;
    let bucket = labels.rsplitn(service + 2, '.').nth(service + 1);
    let endpoint = bucket.map_or(Some(host), |bucket| host.strip_prefix(bucket)?.strip_prefix('.'))?;
    let last = labels.rsplit('.').find(|label| *label != "vpce")?;
    let region = Some(last.trim_start_matches("s3-")).filter(|region| region.matches('-').count() >= 2);
    Some((bucket, endpoint, region))
}

impl Location {
    pub(crate) fn new(url: &Url, mut query: Query) -> Result<Self> {
        let scheme = if url.scheme() == "http" { "http" } else { "https" };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("S3 takes its login from `aws_access_key_id` and `aws_access_key_secret`"));
        }
        let (authority, path) = (url.authority(), decode(url.path()));
        let path = path.trim_start_matches('/');
        let (named, endpoint, region) = split_amazon_host(authority).unwrap_or((None, authority, None));
        let (bucket, key) = match (named, path.split_once('/')) {
            // Amazon's certificates do not cover a bucket's name that has dots.
            (Some(name), _) if name.contains('.') => (format!("{endpoint}/{name}"), path),
            (Some(_), _) => (authority.to_owned(), path),
            (None, Some((name, key))) => (format!("{endpoint}/{}", encode(name)), key),
            (None, None) => return Err(invalid("an S3 source is written `s3::https://ENDPOINT/BUCKET/KEY`")),
        };
        let region = region.map(str::to_owned).or(query.take("region"));
        let version = query.take("version");
        let login =
            ["aws_access_key_id", "aws_access_key_secret", "aws_access_token"].map(|key| query.take(key));
        let credentials = match login {
            [Some(id), Some(secret), token] => Some(Credentials { id, secret, token }),
            [None, None, None] => None,
            _ => {
                return Err(invalid("give both `aws_access_key_id` and `aws_access_key_secret`, or neither"));
            }
        };
        let known =
            "`region`, `version`, `aws_access_key_id`, `aws_access_key_secret` and `aws_access_token`";
        query.finish("an S3", known)?;
        Ok(Self { bucket: format!("{scheme}://{bucket}"), key: key.to_owned(), region, version, credentials })
    }

    /// Takes from the environment what the job left out. No metadata service is ever asked.
    pub(crate) fn complete(&mut self, environment: &Environment) {
        let variable = |name: &str| environment.get(name).filter(|value| !value.is_empty()).cloned();
        self.region = self.region.take().or_else(|| variable("AWS_REGION"));
        self.credentials = self.credentials.take().or_else(|| {
            let (id, secret) = (variable("AWS_ACCESS_KEY_ID")?, variable("AWS_SECRET_ACCESS_KEY")?);
            Some(Credentials { id, secret, token: variable("AWS_SESSION_TOKEN") })
        });
    }

    /// Whether the source can only be a prefix.
    pub(crate) fn is_prefix(&self) -> bool {
        self.key.is_empty() || self.key.ends_with('/')
    }

    /// Saves the one object.
    pub(crate) async fn save_object(&self, http: &mut Http, path: &Path) -> Result<()> {
        let version = self.version.as_deref().map(|version| ("versionId", version));
        let response = self.get(http, &self.key, version.as_slice()).await?;
        http.save(response, path).await
    }

    /// Saves every object under the prefix in the new folder `folder`.
    pub(crate) async fn save_prefix(&self, http: &mut Http, folder: &Path) -> Result<()> {
        if self.version.is_some() {
            return Err(invalid("`version` applies to one object, and not to a prefix"));
        }
        let prefix = if self.is_prefix() { self.key.clone() } else { format!("{}/", self.key) };
        let (mut marker, mut found) = (String::new(), false);
        for _ in 0..MAX_PAGES {
            let query = [("marker", marker.as_str()), ("prefix", prefix.as_str())];
            let (keys, more) = read_page(&http::text(self.get(http, "", &query).await?).await?)?;
            for key in keys.iter().filter(|key| !key.ends_with('/')) {
                let Some(name) = key.strip_prefix(&prefix) else { continue };
                let path = folder.join(paths::inside(name.as_ref())?);
                let made = tokio::fs::create_dir_all(path.parent().unwrap_or(folder)).await;
                made.map_err(doing(format!("make a folder for {name:?}")))?;
                let response = self.get(http, key, &[]).await?;
                http.save(response, &path).await?;
                found = true;
            }
            match keys.last() {
                Some(last) if more => marker.clone_from(last),
                _ if found => return Ok(()),
                _ => return Err(Cause::Content(format!("there is no object under {prefix:?}"))),
            }
        }
        Err(Cause::Content(format!("the list of objects has more than {MAX_PAGES} pages")))
    }

    /// `query` is in the order of its keys.
    async fn get(&self, http: &Http, key: &str, query: &[(&str, &str)]) -> Result<Response> {
        let path = key.split('/').map(encode).collect::<Vec<_>>().join("/");
        let url = Url::parse(&format!("{}/{path}", self.bucket)).ok();
        // A URL cannot hold a `.` or `..`, so such a key would name another object.
        let url = url.filter(|url| url.path().ends_with(&path));
        let mut url = url.ok_or_else(|| invalid(format!("the key {key:?} cannot be written as a URL")))?;
        let given = query.iter().filter(|(_, value)| !value.is_empty());
        let query: Vec<_> = given.map(|(name, value)| format!("{name}={}", encode(value))).collect();
        url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
        let region = self.region.as_deref().unwrap_or(DEFAULT_REGION);
        let headers = match &self.credentials {
            Some(credentials) => sigv4::sign(&url, credentials, region, jiff::Timestamp::now())?,
            None => HeaderMap::new(),
        };
        let response = http.send(url, headers).await?;
        if response.status() == StatusCode::OK {
            Ok(response)
        } else {
            Err(self.refusal(response, region).await)
        }
    }

    /// Only the code of an S3 error is shown: the rest can repeat the request, with its token.
    async fn refusal(&self, response: Response, region: &str) -> Cause {
        let status = response.status();
        let home = response.headers().get("x-amz-bucket-region").and_then(|home| home.to_str().ok());
        let hint = match home.filter(|home| *home != region) {
            Some(home) => format!("; the bucket is in the region {home}, so name that in the source"),
            None if status == StatusCode::FORBIDDEN && self.credentials.is_none() => {
                "; the request had no credentials, and instance profiles are not used: set the \
                 `aws_access_key_id` and `aws_access_key_secret` options"
                    .into()
            }
            None => String::new(),
        };
        let body = http::text(response).await.unwrap_or_default();
        let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
        let code = code.filter(|(code, _)| code.len() < 64).map(|(code, _)| format!(" ({code})"));
        Cause::Status { status, detail: code.unwrap_or_default() + &hint }
    }
}

/// The keys in one page of a listing, and whether another follows.
fn read_page(xml: &str) -> Result<(Vec<String>, bool)> {
    let wrong = || Cause::Content("the server's list of objects is not that of S3".into());
    let document = roxmltree::Document::parse(xml).map_err(|_| wrong())?;
    let texts = |name: &'static str| {
        document.descendants().filter(move |node| node.has_tag_name(name)).filter_map(|node| node.text())
    };
    let more = texts("IsTruncated").next().ok_or_else(wrong)? == "true";
    Ok((texts("Key").map(str::to_owned).collect(), more))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_style_of_address_gives_its_bucket_and_region() {
        for (host_and_path, bucket, region) in [
            ("s3.amazonaws.com/b/a/k", "s3.amazonaws.com/b", None),
            ("s3-eu-west-1.amazonaws.com/b/a/k", "s3-eu-west-1.amazonaws.com/b", Some("eu-west-1")),
            ("s3.eu-west-1.amazonaws.com/b/a/k", "s3.eu-west-1.amazonaws.com/b", Some("eu-west-1")),
            ("s3-b.s3.amazonaws.com/a/k", "s3-b.s3.amazonaws.com", None),
            ("b.s3-us-west-2.amazonaws.com/a/k", "b.s3-us-west-2.amazonaws.com", Some("us-west-2")),
            ("b.c.s3.us-west-2.amazonaws.com/a/k", "s3.us-west-2.amazonaws.com/b.c", Some("us-west-2")),
            ("minio.test:9000/b/a/k", "minio.test:9000/b", None),
        ] {
            let url = format!("s3://{host_and_path}").parse().unwrap();
            let found = Location::new(&url, Query::new("", &Default::default())).unwrap();
            assert_eq!(found.bucket, format!("https://{bucket}"));
            assert_eq!((found.key.as_str(), found.region.as_deref()), ("a/k", region), "{host_and_path}");
        }
    }

    #[test]
    fn the_job_s_credentials_come_before_the_agent_s() {
        let environment =
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name.into(), "agent".into()));
        for (query, id) in [("", "agent"), ("aws_access_key_id=job&aws_access_key_secret=x", "job")] {
            let url = "s3://minio.test/b/k".parse().unwrap();
            let mut location = Location::new(&url, Query::new(query, &Default::default())).unwrap();
            location.complete(&environment.clone().into());
            assert_eq!(location.credentials.unwrap().id, id);
        }
    }

    #[test]
    fn a_list_that_is_not_s3_s_is_refused() {
        for xml in ["", "<html></html>", &"<a>".repeat(1 << 16)] {
            assert!(read_page(xml).is_err());
        }
    }
}
