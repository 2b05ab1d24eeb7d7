//! Signs S3 requests with AWS Signature Version 4.

use aws_lc_rs::{digest, hmac};
use jiff::Timestamp;
use reqwest::Url;
use reqwest::header::HeaderMap;

use crate::error::Result;

#[derive(Clone)]
pub(crate) struct Credentials {
    pub(crate) id: String,
    pub(crate) secret: String,
    pub(crate) token: Option<String>,
}

fn sha256(text: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

fn mac(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
}

/// The headers for a GET of `url`, whose path and query must be in canonical form: encoded and sorted.
pub(crate) fn sign(url: &Url, credentials: &Credentials, region: &str, now: Timestamp) -> Result<HeaderMap> {
    let (day, time) = (now.strftime("%Y%m%d").to_string(), now.strftime("%Y%m%dT%H%M%SZ").to_string());
    let payload = sha256("");
    let mut headers = std::collections::BTreeMap::from([
        ("host".to_owned(), url.authority().to_owned()),
        ("x-amz-content-sha256".to_owned(), payload.clone()),
        ("x-amz-date".to_owned(), time.clone()),
    ]);
    headers.extend(credentials.token.clone().map(|token| ("x-amz-security-token".to_owned(), token)));
    let names = headers.keys().cloned().collect::<Vec<_>>().join(";");
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{}\n", value.trim())).collect();
    let request = ["GET", url.path(), url.query().unwrap_or_default(), &lines, &names, &payload].join("\n");
    let scope = [day.as_str(), region, "s3", "aws4_request"];
    let key =
        scope.iter().fold(format!("AWS4{}", credentials.secret).into_bytes(), |key, part| mac(&key, part));
    let scope = scope.join("/");
    let signature =
        hex::encode(mac(&key, &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(&request))));
    let id = &credentials.id;
    let value =
        format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
    headers.insert("authorization".to_owned(), value);
    crate::http::headers(&headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example of listing objects in Amazon's description of the scheme.
    #[test]
    fn the_published_example_gets_its_signature() {
        let url = "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J".parse().unwrap();
        let secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY".into();
        let credentials = Credentials { id: "AKIAIOSFODNN7EXAMPLE".into(), secret, token: None };
        let headers = sign(&url, &credentials, "us-east-1", "2013-05-24T00:00:00Z".parse().unwrap()).unwrap();
        let signature = headers["authorization"].to_str().unwrap().rsplit('=').next();
        assert_eq!(signature, Some("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
    }
}
