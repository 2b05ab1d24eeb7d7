//! Finds the credentials for a registry.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bollard::auth::DockerCredentials;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use yurta_config::DockerAuth;

use super::config::ImageConfig;
use crate::DriverError;

const HUB: &str = "docker.io";
/// The name under which `docker login` files Docker Hub's credentials.
const HUB_ADDRESS: &str = "https://index.docker.io/v1/";
const HELPER_PATIENCE: Duration = Duration::from_secs(60);
/// What the helper protocol prints when it has nothing for a registry.
const HELPER_HAS_NONE: &str = "credentials not found in native keychain";

/// The task's own `auth` block, or else what the node's file has, or else what its helper says.
pub(super) async fn credentials(
    image: &ImageConfig,
    node: &DockerAuth,
) -> Result<Option<DockerCredentials>, DriverError> {
    if image.auth.is_some() {
        return Ok(image.auth.clone());
    }
    let registry = registry_of(&image.name);
    from_node(registry, node).await.or_else(|cause| {
        if image.auth_soft_fail {
            tracing::warn!(registry, %cause, "pulling without credentials");
            return Ok(None);
        }
        Err(DriverError::Failed(format!(
            "cannot find credentials for {registry}: {cause}; `auth_soft_fail = true` pulls without any"
        )))
    })
}

async fn from_node(registry: &str, node: &DockerAuth) -> Result<Option<DockerCredentials>, String> {
    if let Some(path) = &node.config {
        let file = read_file(path).await.map_err(|cause| format!("{}: {cause}", path.display()))?;
        if let Some(found) = file.stored(registry)? {
            return Ok(Some(found));
        }
        if let Some(helper) = file.helper(registry)
            && let Some(found) = ask_helper(helper, registry).await?
        {
            return Ok(Some(found));
        }
    }
    match &node.helper {
        Some(helper) => ask_helper(helper, registry).await,
        None => Ok(None),
    }
}

async fn read_file(path: &Path) -> Result<AuthFile, String> {
    let bytes = tokio::fs::read(path).await.map_err(|error| error.to_string())?;
    // The parser's own message may quote a password.
    serde_json::from_slice(&bytes)
        .map_err(|error| format!("line {} is not valid in a Docker config file", error.line()))
}

/// The parts of Docker's `config.json` that concern registries.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AuthFile {
    auths: BTreeMap<String, DockerCredentials>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

impl AuthFile {
    fn stored(&self, registry: &str) -> Result<Option<DockerCredentials>, String> {
        let Some(mut found) = entry(&self.auths, registry).cloned() else { return Ok(None) };
        if let Some(encoded) = found.auth.take().filter(|encoded| !encoded.is_empty()) {
            let decoded = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let pair = decoded.as_deref().and_then(|pair| pair.split_once(':'));
            let (username, password) = pair.ok_or("its `auth` is not USER:PASSWORD in base64")?;
            (found.username, found.password) = (Some(username.into()), Some(password.into()));
        }
        found.serveraddress = Some(address_of(registry).into());
        // An empty entry means that a helper holds the secret.
        let secrets = [&found.password, &found.identitytoken, &found.registrytoken];
        Ok(secrets.iter().any(|secret| secret.is_some()).then_some(found))
    }

    fn helper(&self, registry: &str) -> Option<&String> {
        entry(&self.cred_helpers, registry).or(Some(&self.creds_store)).filter(|name| !name.is_empty())
    }
}

async fn ask_helper(helper: &str, registry: &str) -> Result<Option<DockerCredentials>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }

    let (program, address) = (format!("docker-credential-{helper}"), address_of(registry));
    let run = async {
        let mut command = tokio::process::Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // A helper with one fixed answer need not read the question.
            let _ = stdin.write_all(address.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(HELPER_PATIENCE, run).await.unwrap_or_else(|late| Err(late.into()));
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        if output.stdout.trim_ascii() == HELPER_HAS_NONE.as_bytes() {
            return Ok(None);
        }
        let complaint: String = String::from_utf8_lossy(&output.stderr).chars().take(500).collect();
        return Err(format!("{program} failed ({}) {}", output.status, complaint.trim()));
    }
    let Answer { username, secret } = serde_json::from_slice(&output.stdout)
        .map_err(|_| format!("{program} gave no Username and Secret"))?;
    let found = DockerCredentials { serveraddress: Some(address.into()), ..DockerCredentials::default() };
    Ok(Some(match username.as_str() {
        "<token>" => DockerCredentials { identitytoken: Some(secret), ..found },
        _ => DockerCredentials { username: Some(username), password: Some(secret), ..found },
    }))
}

/// The host that serves `image`.
fn registry_of(image: &str) -> &str {
    let first = image.split_once('/').map(|(first, _)| first);
    first.filter(|first| first.contains(['.', ':']) || *first == "localhost").map_or(HUB, host_of)
}

/// The host in a key of a config file, which may be a whole URL.
fn host_of(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    match rest.split('/').next().unwrap_or(rest) {
        "index.docker.io" | "registry-1.docker.io" => HUB,
        host => host,
    }
}

fn address_of(registry: &str) -> &str {
    if registry == HUB { HUB_ADDRESS } else { registry }
}

fn entry<'a, T>(entries: &'a BTreeMap<String, T>, registry: &str) -> Option<&'a T> {
    entries.iter().find(|(address, _)| host_of(address) == registry).map(|(_, entry)| entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_gets_its_own_credentials_and_no_others() {
        let text = r#"{"auths": {"https://index.docker.io/v1/": {"auth": "dTpwOnE="}, "a.test:5000": {}},
                       "credHelpers": {"b.test": "own"}, "credsStore": "general"}"#;
        let file: AuthFile = serde_json::from_str(text).unwrap();
        for image in ["redis:7", "team/app", "docker.io/team/app"] {
            assert_eq!(file.stored(registry_of(image)).unwrap().unwrap().password.unwrap(), "p:q");
        }
        for (image, helper) in
            [("a.test:5000/app", "general"), ("b.test/app", "own"), ("localhost/a", "general")]
        {
            assert_eq!(file.stored(registry_of(image)), Ok(None));
            assert_eq!(file.helper(registry_of(image)).unwrap(), helper);
        }
    }

    #[tokio::test]
    async fn a_failed_look_up_is_an_error_unless_it_may_fail_softly() {
        let node = DockerAuth { config: None, helper: Some("that-does-not-exist".into()) };
        let mut image = ImageConfig { name: "a.test/app".into(), ..ImageConfig::default() };
        assert!(credentials(&image, &node).await.unwrap_err().to_string().contains("auth_soft_fail"));
        image.auth_soft_fail = true;
        assert_eq!(credentials(&image, &node).await, Ok(None));
    }
}
