//! The `provider` block.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use serde_json::json;
use yurta_client::{Client, Config};

use crate::diagnostic::{Diagnostic, Result};
use crate::resource::Settings;
use crate::schema::{Block, Nesting, Type, optional, required};
use crate::value::Value;

pub(crate) fn schema() -> Block {
    let text = |name| optional(name, Type::String);
    let plain = ["address", "region", "ca_file", "ca_pem", "cert_file", "cert_pem", "key_file"].map(text);
    let secret = ["http_auth", "key_pem", "secret_id"].map(|name| text(name).sensitive());
    let flags = ["skip_verify", "show_values"].map(|name| optional(name, Type::Bool));
    let ignored = optional("ignore_env_vars", Type::Bool.map());
    let pair =
        |name, secret| Block::new([required(name, Type::String), required(secret, Type::String).sensitive()]);
    Block::new(plain.into_iter().chain(secret).chain(flags).chain([ignored]))
        .nest("headers", Nesting::List, pair("name", "value"))
        .nest("auth_jwt", Nesting::AtMostOne, pair("auth_method", "login_token"))
}

/// Makes the client, and logs in if the block says to.
pub(crate) async fn resolve(block: &Value) -> Result<Settings> {
    let hosted = std::env::var_os("TFC_RUN_ID").is_some();
    let mut config = merge(block, Config::from_env(), hosted)?;
    let _open_files = load_inline_pems(block, &mut config)?;
    let login = block["auth_jwt"].first();
    if !login.is_null() {
        config.token = None;
        let request =
            json!({"AuthMethodName": login["auth_method"].text(), "LoginToken": login["login_token"].text()});
        let token = connect(block, &config)?.put_json(&["acl", "login"], &request).await;
        let token = token.map_err(|error| Diagnostic::new("Cannot log in with auth_jwt", error))?;
        config.token = token["SecretID"].as_str().map(str::to_owned);
    }
    Ok(Settings { client: connect(block, &config)?, show_values: block["show_values"].is_true() })
}

fn connect(block: &Value, config: &Config) -> Result<Client> {
    let add =
        |client: Client, header: &Value| client.with_header(header["name"].text(), header["value"].text());
    Client::new(config)
        .and_then(|client| block["headers"].items().iter().try_fold(client, add))
        .map_err(|error| Diagnostic::new("Invalid provider settings", error))
}

/// Lays the block over the environment. Where Terraform is `hosted`, it may itself run as a job, whose
/// namespace and region say nothing about the cluster that it manages.
fn merge(block: &Value, mut config: Config, hosted: bool) -> Result<Config> {
    let ignored = &block["ignore_env_vars"];
    let variables = [("NOMAD_NAMESPACE", &mut config.namespace), ("NOMAD_REGION", &mut config.region)];
    if let Some(name) = ignored.entries().keys().find(|name| variables.iter().all(|(known, _)| known != name))
    {
        let detail = format!("{name} cannot be ignored: only NOMAD_NAMESPACE and NOMAD_REGION can.");
        return Err(Diagnostic::new("Invalid provider settings", detail).at("ignore_env_vars"));
    }
    for (name, setting) in variables {
        if ignored[name].is_true() || (hosted && ignored[name].is_null()) {
            *setting = None;
        }
    }
    let text = |name: &str| block[name].given().map(str::to_owned);
    let path = |name: &str| block[name].given().map(PathBuf::from);
    config.address = text("address").or(config.address);
    config.region = text("region").or(config.region);
    config.token = text("secret_id").or(config.token);
    config.http_auth = text("http_auth").or(config.http_auth);
    config.tls.ca_cert = path("ca_file").or(config.tls.ca_cert);
    config.tls.client_cert = path("cert_file").or(config.tls.client_cert);
    config.tls.client_key = path("key_file").or(config.tls.client_key);
    if let Value::Bool(skip) = block["skip_verify"] {
        config.tls.skip_verify = skip;
    }
    Ok(config)
}

/// The client reads certificates from files. These have no name, and last only while the result is held.
fn load_inline_pems(block: &Value, config: &mut Config) -> Result<Vec<File>> {
    let tls = &mut config.tls;
    let mut files = Vec::new();
    for (name, rival, path) in [
        ("ca_pem", "ca_file", &mut tls.ca_cert),
        ("cert_pem", "cert_file", &mut tls.client_cert),
        ("key_pem", "key_file", &mut tls.client_key),
    ] {
        let Some(pem) = block[name].given() else { continue };
        let fail = |detail: String| Diagnostic::new(format!("Cannot use {name}"), detail).at(name);
        if block[rival].given().is_some() {
            return Err(fail(format!("Set {name} or {rival}, not both.")));
        }
        if !pem.contains("-----BEGIN ") {
            return Err(fail(format!("It is not PEM text. For a path, use {rival}.")));
        }
        let file = nameless_file(pem).map_err(|error| fail(error.to_string()))?;
        *path = Some(format!("/dev/fd/{}", file.as_raw_fd()).into());
        files.push(file);
    }
    Ok(files)
}

fn nameless_file(content: &str) -> std::io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(content.as_bytes())?;
    file.rewind()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(block: serde_json::Value, hosted: bool) -> Result<[Option<String>; 3]> {
        let from_env = || Some("env".to_owned());
        let env =
            Config { address: from_env(), region: from_env(), namespace: from_env(), ..Config::default() };
        merge(&block.into(), env, hosted).map(|config| [config.address, config.region, config.namespace])
    }

    #[test]
    fn the_block_wins_over_the_environment_which_can_be_ignored() {
        let some = |text: &str| Some(text.to_owned());
        let block = json!({"address": "own", "region": "", "ignore_env_vars": {"NOMAD_NAMESPACE": true}});
        assert_eq!(merged(block, false), Ok([some("own"), some("env"), None]));
        let block = json!({"ignore_env_vars": {"NOMAD_NAMESPACE": false}});
        assert_eq!(merged(block, true), Ok([some("env"), None, some("env")]));
        assert!(merged(json!({"ignore_env_vars": {"NOMAD_TOKEN": true}}), false).is_err());
    }

    #[test]
    fn an_inline_authority_reaches_the_client() {
        let pem = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap().cert.pem();
        let block = Value::from(json!({"ca_pem": pem}));
        let mut config = Config { address: Some("https://127.0.0.1:1".into()), ..Config::default() };
        let files = load_inline_pems(&block, &mut config).unwrap();
        assert_eq!((files.len(), connect(&block, &config).err()), (1, None));
    }
}
