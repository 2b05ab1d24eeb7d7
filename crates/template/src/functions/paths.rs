//! Sprig's functions on paths and URLs. Paths are separated by slashes on every system.

use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};
use yurta_hcl::go::path::{base, clean, dir};

use super::escape::URL_RESERVED;
use super::{Call, Function, function};
use crate::ErrorKind;
use crate::error::Fallible;
use crate::go::print;
use crate::value::Value;

const PATH_RESERVED: &AsciiSet = &URL_RESERVED
    .remove(b'/')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

pub(super) const SPRIG: &[Function] = &[
    function("base osBase", 1..=1, |c| Ok(base(c.text(0)?).into())),
    function("dir osDir", 1..=1, |c| Ok(dir(c.text(0)?).into())),
    function("clean osClean", 1..=1, |c| Ok(clean(c.text(0)?).into())),
    function("ext osExt", 1..=1, |c| {
        let name = c.text(0)?.rsplit('/').next().unwrap_or_default();
        Ok(name.rfind('.').and_then(|dot| name.get(dot..)).unwrap_or_default().into())
    }),
    function("isAbs osIsAbs", 1..=1, |c| Ok(c.text(0)?.starts_with('/').into())),
    function("urlParse", 1..=1, parse_url),
    function("urlJoin", 1..=1, join_url),
    function("getHostByName", 1..=1, |_| {
        Err(ErrorKind::Unsupported("a template cannot look up names; use nomadService"))
    }),
];

fn parse_url(call: &Call<'_>) -> Fallible {
    let url = call.text(0)?;
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let (scheme, rest) = url.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).unwrap_or(("", url));
    let (opaque, (authority, path)) = match rest.strip_prefix("//") {
        Some(rest) => ("", rest.split_at(rest.find('/').unwrap_or(rest.len()))),
        None if scheme.is_empty() || rest.starts_with('/') => ("", ("", rest)),
        None => (rest, ("", "")),
    };
    let (userinfo, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let hostname =
        host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(host, |(name, _)| name);
    let decoded = |text| Value::from_bytes(percent_decode_str(text).collect::<Vec<_>>());
    Ok(Value::map([
        ("scheme", scheme.to_lowercase().into()),
        ("userinfo", userinfo.into()),
        ("host", host.into()),
        ("hostname", hostname.trim_matches(['[', ']']).into()),
        ("path", decoded(path)),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", decoded(fragment)),
    ]))
}

fn join_url(call: &Call<'_>) -> Fallible {
    let parts = call.map(0)?;
    let part = |before: &str, name: &str, after: &str| {
        let text = parts.get(name).map(|value| print::plain(&value)).unwrap_or_default();
        let escaped = matches!(name, "path" | "fragment")
            .then(|| utf8_percent_encode(&text, PATH_RESERVED).to_string());
        if text.is_empty() { text } else { [before, &escaped.unwrap_or(text), after].concat() }
    };
    let (scheme, authority) = (part("", "scheme", ":"), part("", "userinfo", "@") + &part("", "host", ""));
    let body = match (part("", "opaque", ""), part("", "path", "")) {
        (opaque, _) if !opaque.is_empty() => opaque,
        (_, path) if authority.is_empty() && (scheme.is_empty() || path.is_empty()) => path,
        (_, path) if path.is_empty() || path.starts_with('/') => format!("//{authority}{path}"),
        (_, path) => format!("//{authority}/{path}"),
    };
    Ok([scheme, body, part("?", "query", ""), part("#", "fragment", "")].concat().into())
}
