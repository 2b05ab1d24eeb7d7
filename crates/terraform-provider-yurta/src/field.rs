//! Ties an attribute to a key of the API's JSON. Schemas, requests and states all follow from these.

use serde_json::{Map, Value as Json, json};
use yurta_job::Duration;

use crate::schema::{self, Attribute, Block, Nesting, Type};
use crate::shape::blocks;
use crate::value::Value;

/// What the API gives in place of a secret that it will not show again.
const REDACTED: &str = "redacted";

/// A value's JSON, or why it has none.
pub(crate) type Written = Result<Json, String>;

/// One attribute or nested block.
#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) key: &'static str,
    pub(crate) form: Form,
    pub(crate) mode: Mode,
    /// Whether a change needs a new object.
    pub(crate) fixed: bool,
    sensitive: bool,
    /// The values allowed, unless any is.
    choices: &'static [&'static str],
}

/// How a value and its JSON correspond.
#[derive(Clone)]
pub(crate) enum Form {
    Plain(Type),
    Converted { kind: Type, read: fn(&Json) -> Value, write: fn(&Value) -> Written },
    Blocks(Nesting, Vec<Field>),
}

/// Where a value comes from, and what its absence means.
#[derive(Clone, PartialEq)]
pub(crate) enum Mode {
    Required,
    /// Empty unless given.
    Optional,
    Default(&'static str),
    /// Null unless given, since the cluster tells null from empty.
    Nullable,
    /// The cluster's choice unless given.
    Chosen,
    Result,
    /// Stored only if the configuration gives it.
    Secret,
    WriteOnly,
    /// A number that is never sent. Changing it sends a write-only value again.
    Version,
}

/// How far a state can be trusted about what the API does not show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum History {
    Intact,
    /// Someone else has written the object since.
    Edited,
    Imported,
}

pub(crate) fn field(name: &'static str, key: &'static str, form: Form) -> Field {
    Field { name, key, form, mode: Mode::Optional, fixed: false, sensitive: false, choices: &[] }
}

macro_rules! plain_fields {
    ($($function:ident: $kind:expr;)*) => {$(
        pub(crate) fn $function(name: &'static str, key: &'static str) -> Field {
            field(name, key, Form::Plain($kind))
        }
    )*};
}

plain_fields! {
    text: Type::String;
    flag: Type::Bool;
    number: Type::Number;
    texts: Type::String.list();
    text_set: Type::String.set();
    text_map: Type::String.map();
}

pub(crate) fn duration(name: &'static str, key: &'static str) -> Field {
    let read = |json: &Json| {
        let duration = json.as_i64().map(Duration::from_nanos).or_else(|| json.as_str()?.parse().ok());
        duration
            .filter(|duration| !duration.is_zero())
            .map(|some| some.to_string())
            .unwrap_or_default()
            .into()
    };
    let write = |value: &Value| {
        let duration =
            value.given().map(str::parse::<Duration>).transpose().map_err(|error| error.to_string())?;
        Ok(json!(duration.filter(|duration| !duration.is_zero()).map(|some| some.to_string())))
    };
    field(name, key, Form::Converted { kind: Type::String, read, write })
}

/// A result that is worked out from its JSON.
pub(crate) fn derived(name: &'static str, key: &'static str, kind: Type, read: fn(&Json) -> Value) -> Field {
    field(name, key, Form::Converted { kind, read, write: |_| Ok(Json::Null) }).mode(Mode::Result)
}

pub(crate) fn version(name: &'static str) -> Field {
    number(name, "").mode(Mode::Version)
}

/// A block that may be there once.
pub(crate) fn block(name: &'static str, key: &'static str, fields: impl Into<Vec<Field>>) -> Field {
    nested(name, key, Nesting::AtMostOne, fields)
}

pub(crate) fn nested(
    name: &'static str,
    key: &'static str,
    nesting: Nesting,
    fields: impl Into<Vec<Field>>,
) -> Field {
    field(name, key, Form::Blocks(nesting, fields.into()))
}

impl Field {
    pub(crate) fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub(crate) fn required(self) -> Self {
        self.mode(Mode::Required)
    }

    pub(crate) fn fixed(self) -> Self {
        Self { fixed: true, ..self }
    }

    pub(crate) fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    pub(crate) fn one_of(self, choices: &'static [&'static str]) -> Self {
        Self { choices, ..self }
    }

    /// Its type as an attribute, which for blocks is a list or a set of objects.
    fn kind(&self) -> Type {
        match &self.form {
            Form::Plain(kind) | Form::Converted { kind, .. } => kind.clone(),
            Form::Blocks(nesting, fields) => {
                let object = Type::object(fields.iter().map(|field| (field.name, field.kind())));
                if *nesting == Nesting::Set { object.set() } else { object.list() }
            }
        }
    }

    pub(crate) fn as_result(&self) -> Attribute {
        Attribute { sensitive: self.sensitive, ..schema::computed(self.name, self.kind()) }
    }

    fn as_attribute(&self) -> Attribute {
        let optional = Attribute { sensitive: self.sensitive, ..schema::optional(self.name, self.kind()) };
        match self.mode {
            Mode::Required => {
                Attribute { sensitive: self.sensitive, ..schema::required(self.name, self.kind()) }
            }
            Mode::Optional => optional.or(self.read(&Json::Null, &Value::Null, History::Intact)),
            Mode::Default(text) => optional.or(text),
            Mode::Nullable | Mode::Version => optional,
            Mode::Chosen => optional.or_computed(),
            Mode::Result => self.as_result(),
            Mode::Secret => optional.sensitive(),
            Mode::WriteOnly => optional.write_only(),
        }
    }

    /// The value that `json` stands for, spelled as in `prior` if that means the same.
    fn read(&self, json: &Json, prior: &Value, history: History) -> Value {
        let live = match &self.form {
            Form::Blocks(nesting, fields) => return self.read_blocks(*nesting, fields, json, prior, history),
            Form::Converted { read, .. } => read(json),
            Form::Plain(_) if json.is_null() && self.mode == Mode::Nullable => Value::Null,
            Form::Plain(kind) if json.is_null() => empty(kind),
            Form::Plain(kind) => kind.conform(&json.clone().into()),
        };
        let hidden = json == REDACTED;
        match (&self.mode, history) {
            (Mode::WriteOnly, _) | (Mode::Version, History::Edited) => Value::Null,
            (Mode::Version, _) => prior.clone(),
            (Mode::Secret, History::Imported) if !hidden && !is_empty(json) => live,
            (Mode::Secret, _) if is_empty(&prior.to_json()) => prior.clone(),
            (Mode::Secret, History::Intact) if hidden => prior.clone(),
            _ if self.same(&live, prior) => prior.clone(),
            _ => live,
        }
    }

    fn read_blocks(
        &self,
        nesting: Nesting,
        fields: &[Field],
        json: &Json,
        prior: &Value,
        history: History,
    ) -> Value {
        let found = match json {
            Json::Array(items) => items.as_slice(),
            Json::Object(_) => std::slice::from_ref(json),
            _ => &[],
        };
        let only = blocks(prior).first().filter(|_| matches!(nesting, Nesting::Single | Nesting::AtMostOne));
        let live: Value =
            found.iter().map(|item| read(fields, item, only.unwrap_or(&Value::Null), history)).collect();
        // An empty block and no block mean the same. Nomad Enterprise adds blocks that name its defaults.
        let implied = |value| {
            self.write(value).is_ok_and(|json| json.is_null() || json == json!({"Default": "default"}))
        };
        let keep = !prior.is_null() || nesting == Nesting::Single;
        let keep = keep && found.is_empty() != blocks(prior).is_empty() && implied(&live) && implied(prior);
        nesting.map(if keep { prior } else { &live }, Value::clone)
    }

    /// The JSON of a value. It is null for an empty or an unknown one, and the same for values that mean the same.
    pub(crate) fn write(&self, value: &Value) -> Written {
        if let Some(given) =
            value.given().filter(|given| !self.choices.is_empty() && !self.choices.contains(given))
        {
            return Err(format!(
                "{} is {given:?}, but must be one of: {}",
                self.name,
                self.choices.join(", ")
            ));
        }
        let mut json = match &self.form {
            _ if matches!(value, Value::Null | Value::Unknown) => Json::Null,
            Form::Plain(_) => value.to_json(),
            Form::Converted { write, .. } => {
                write(value).map_err(|cause| format!("{}: {cause}", self.name))?
            }
            Form::Blocks(nesting, fields) => {
                let mut items = blocks(value).iter().map(|item| write(fields, item).map(Json::Object));
                match nesting {
                    Nesting::Single | Nesting::AtMostOne => items.next().transpose()?.unwrap_or_default(),
                    Nesting::List | Nesting::Set => items.collect::<Written>()?,
                }
            }
        };
        if let (Type::Set(_), Json::Array(items)) = (self.kind(), &mut json) {
            items.sort_by_cached_key(Json::to_string);
        }
        Ok(if is_empty(&json) && self.mode != Mode::Nullable { Json::Null } else { json })
    }

    /// Whether two values are known and mean the same.
    pub(crate) fn same(&self, one: &Value, other: &Value) -> bool {
        let usable = |value: &Value| value.is_known() && !value.is_null();
        let comparable = !matches!(self.mode, Mode::Result | Mode::Version) && usable(one) && usable(other);
        comparable && self.write(one).is_ok_and(|json| Ok(json) == self.write(other))
    }
}

/// The schema of a resource that has these fields.
pub(crate) fn schema(fields: &[Field]) -> Block {
    fields.iter().fold(Block::default(), |mut block, field| match &field.form {
        Form::Blocks(nesting, inner) => block.nest(field.name, *nesting, schema(inner)),
        _ => {
            block.attributes.push(field.as_attribute());
            block
        }
    })
}

/// The state of the object that the API gave as `json`.
pub(crate) fn read(fields: &[Field], json: &Json, prior: &Value, history: History) -> Value {
    Value::object(
        fields.iter().map(|field| (field.name, field.read(&json[field.key], &prior[field.name], history))),
    )
}

/// The keys of a request that writes `value`.
pub(crate) fn write(fields: &[Field], value: &Value) -> Result<Map<String, Json>, String> {
    let mut keys = Map::new();
    for field in fields.iter().filter(|field| !matches!(field.mode, Mode::Result | Mode::Version)) {
        let json = field.write(&value[field.name])?;
        if !json.is_null() {
            keys.insert(field.key.to_owned(), json);
        }
    }
    Ok(keys)
}

fn empty(kind: &Type) -> Value {
    match kind {
        Type::Bool => false.into(),
        Type::Number => json!(0).into(),
        Type::String => "".into(),
        Type::List(_) | Type::Set(_) => json!([]).into(),
        Type::Map(_) | Type::Object(_) => json!({}).into(),
    }
}

fn is_empty(json: &Json) -> bool {
    [json!(null), json!(""), json!([]), json!({})].contains(json)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refreshed(fields: &[Field], live: Json, prior: Json, history: History) -> Json {
        read(fields, &live, &prior.into(), history).to_json()
    }

    #[test]
    fn another_spelling_is_no_drift() {
        let fields =
            [duration("ttl", "TTL"), text_set("tags", "Tags"), block("more", "More", [text("a", "A")])];
        let prior = json!({"ttl": "60m", "tags": ["a", "b"], "more": []});
        let live = json!({"TTL": 3_600_000_000_000_u64, "Tags": ["b", "a"], "More": {"A": ""}});
        assert_eq!(refreshed(&fields, live, prior.clone(), History::Intact), prior);
        let live = json!({"TTL": "2h", "Tags": null, "More": {"A": "x"}});
        let drifted = json!({"ttl": "2h0m0s", "tags": [], "more": [{"a": "x"}]});
        assert_eq!(refreshed(&fields, live, prior, History::Intact), drifted);
    }

    #[test]
    fn a_write_only_value_stays_out_of_the_state_and_is_sent_again_after_an_edit() {
        let fields = [
            text("key", "Key").mode(Mode::Secret),
            text("key_wo", "Key").mode(Mode::WriteOnly),
            version("v"),
        ];
        let after = |history| refreshed(&fields, json!({"Key": "hush"}), json!({"v": 1}), history);
        assert_eq!(after(History::Intact), json!({"key": null, "key_wo": null, "v": 1}));
        assert_eq!(after(History::Edited), json!({"key": null, "key_wo": null, "v": null}));
    }

    #[test]
    fn a_redacted_secret_is_trusted_until_an_edit() {
        let fields = [text("key", "Key").mode(Mode::Secret)];
        let after = |history| refreshed(&fields, json!({"Key": REDACTED}), json!({"key": "hush"}), history);
        assert_eq!(after(History::Intact), json!({"key": "hush"}));
        assert_eq!(after(History::Edited), json!({"key": REDACTED}));
    }

    #[test]
    fn a_bad_value_is_named() {
        let fields = [text("type", "Type").one_of(&["a", "b"]), duration("ttl", "TTL")];
        let error = |config: Json| write(&fields, &config.into()).unwrap_err();
        assert_eq!(error(json!({"type": "c"})), r#"type is "c", but must be one of: a, b"#);
        assert!(error(json!({"ttl": "soon"})).starts_with(r#"ttl: "soon" is not a duration"#));
    }
}
