//! The Go templates of `-t`.

use std::collections::HashMap;

use serde_json::Value;
use yurta_template::{Context, DEFAULT_DENYLIST, Delimiters, Outcome, Template};

use crate::error::{Error, Result};

/// Runs `text` over `data`.
pub(crate) fn render(text: &str, data: Value) -> Result<String> {
    let context = Context {
        env: &crate::input::environment().into_iter().collect(),
        source: &HashMap::new(),
        now: jiff::Timestamp::now(),
        seed: rand::random(),
        error_on_missing_key: false,
        denied: &DEFAULT_DENYLIST.map(String::from),
    };
    match Template::parse_with_sprig(text, &Delimiters::default())?.render_with(&context, data).outcome {
        Outcome::Rendered(text) => Ok(String::from_utf8_lossy(&text).into_owned()),
        Outcome::Failed(error) => Err(error.into()),
        Outcome::Waiting(_) => Err(Error::refused("this template can read only the command's own data")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sprigs_functions_have_their_own_names_and_meanings() {
        let text =
            r#"{{ .Name | upper }} {{ splitList "," "a,b" | last }} {{ contains "e" .Name }} {{ add .N 1 }}"#;
        assert_eq!(render(text, json!({"Name": "web", "N": 2})).unwrap(), "WEB b true 3");
    }
}
