//! Functions that read and write data formats.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, STANDARD, URL_SAFE};
use data_encoding::BASE32;

use super::{Call, Function, MANY, function};
use crate::budget::Budget;
use crate::encoding::json::{self, Style};
use crate::encoding::{dump, toml, yaml_read, yaml_write};
use crate::error::{Fallible, invalid};
use crate::value::Value;

pub(super) const PLAIN: &[Function] = &[
    function("base64Encode", 1..=1, |c| Ok(STANDARD.encode(c.bytes(0)?).into())),
    function("base64URLEncode", 1..=1, |c| Ok(URL_SAFE.encode(c.bytes(0)?).into())),
    function("base64Decode", 1..=1, |c| from_base64(c, &STANDARD)),
    function("base64URLDecode", 1..=1, |c| from_base64(c, &URL_SAFE)),
    function("parseJSON", 1..=1, |c| read(c, json::read)),
    function("parseYAML", 1..=1, |c| read(c, yaml_read::read)),
    function("toJSON", 1..=1, |c| json::write(c.any(0), Style { pretty: false, escape_html: true })),
    function("toJSONPretty", 1..=1, |c| json::write(c.any(0), Style { pretty: true, escape_html: true })),
    function("toUnescapedJSON", 1..=1, |c| {
        json::write(c.any(0), Style { pretty: false, escape_html: false })
    }),
    function("toUnescapedJSONPretty", 1..=1, |c| {
        json::write(c.any(0), Style { pretty: true, escape_html: false })
    }),
    function("toYAML", 1..=1, |c| Ok(yaml_write::write(c.any(0))?.trim().into())),
    function("toTOML", 1..=1, |c| Ok(toml::write(c.map(0).map(|_| c.any(0))?)?.trim().into())),
    function("spew_sdump", 0..=MANY, |c| {
        Ok(c.arguments.iter().map(|value| dump(value, 0) + "\n").collect::<String>().into())
    }),
];

pub(super) const SPRIG: &[Function] = &[
    function("b64enc", 1..=1, |c| Ok(STANDARD.encode(c.bytes(0)?).into())),
    function("b64dec", 1..=1, |c| from_base64(c, &STANDARD)),
    function("b32enc", 1..=1, |c| Ok(BASE32.encode(&c.bytes(0)?).into())),
    function("b32dec", 1..=1, |c| BASE32.decode(&c.bytes(0)?).map(Value::from_bytes).map_err(invalid)),
    function("fromJson", 1..=1, |c| match json::read(c.text(0)?, c.budget()) {
        Err(crate::ErrorKind::Invalid(_)) => Ok(Value::Nil),
        read => read,
    }),
    function("mustFromJson", 1..=1, |c| json::read(c.text(0)?, c.budget())),
    function("toJson mustToJson", 1..=1, |c| {
        json::write(c.any(0), Style { pretty: false, escape_html: true })
    }),
    function("toRawJson mustToRawJson", 1..=1, |c| {
        json::write(c.any(0), Style { pretty: false, escape_html: false })
    }),
    function("toPrettyJson mustToPrettyJson", 1..=1, |c| {
        json::write(c.any(0), Style { pretty: true, escape_html: true })
    }),
];

/// Line breaks are skipped, as in Go.
fn from_base64(call: &Call<'_>, alphabet: &GeneralPurpose) -> Fallible {
    let decoded = alphabet.decode(call.text(0)?.replace(['\r', '\n'], ""));
    decoded.map(Value::from_bytes).map_err(|_| invalid("the text is not valid base64"))
}

/// An empty text is an empty map.
fn read(call: &Call<'_>, reader: fn(&str, &Budget) -> Fallible) -> Fallible {
    match call.text(0)? {
        "" => Ok(Value::Map(Default::default())),
        text => reader(text, call.budget()),
    }
}
