//! Gives the variables of a pack and its dependencies their values.

use std::path::PathBuf;

use yurta_hcl::{Diagnostic, Diagnostics, Given, Setting, Severity, Value};

use crate::error::Result;
use crate::load::{NO_HOST, Pack, read_text};

const FROM_ENVIRONMENT: &str = "NOMAD_PACK_VAR_";

/// What the user supplies, in rising order of precedence. A dependency's variable is `ALIAS.NAME`.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Only the names that start with `NOMAD_PACK_VAR_` count.
    pub environment: Vec<(String, String)>,
    /// In HCL or JSON.
    pub files: Vec<PathBuf>,
    pub flags: Vec<(String, String)>,
    /// Whether setting a variable that the pack does not declare is only a warning.
    pub ignore_undeclared: bool,
    /// Whether a variable may be left without a value.
    pub allow_unset: bool,
}

/// A variable of a pack.
#[derive(Clone, Debug)]
pub struct Variable {
    /// As the user gives it, so after the alias if it is a dependency's.
    pub name: String,
    pub description: String,
    /// Its type, as written.
    pub kind: Option<String>,
    /// Its default, as written.
    pub default: Option<String>,
    pub(crate) prefix: String,
    pub(crate) value: Option<Value>,
}

/// All variables of a pack.
#[derive(Clone, Debug)]
pub struct Values {
    /// The pack's own come first.
    pub variables: Vec<Variable>,
    /// Rendered.
    pub warnings: String,
}

impl Pack {
    /// Evaluates the variables, and reports every mistake at once.
    pub fn values(&mut self, overrides: &Overrides) -> Result<Values> {
        let mut found = Diagnostics::new();
        let (inherited, given) = self.settings(overrides, &mut found)?;
        let (mut variables, mut unset) = (Vec::new(), Vec::new());
        for part in self.root.all().into_iter().rev() {
            let (prefix, Some(file)) = (part.prefix(), part.variables) else { continue };
            let own = |setting: &Setting| {
                Some(Setting { name: setting.name.strip_prefix(&prefix)?.to_owned(), ..setting.clone() })
            };
            let settings: Vec<_> = inherited.iter().chain(&given).filter_map(own).collect();
            for declared in
                yurta_hcl::evaluate_declarations(&self.sources, file, &settings, &NO_HOST, &mut found)
            {
                let name = format!("{prefix}{}", declared.name);
                if declared.value.is_none() && !overrides.allow_unset {
                    let help =
                        format!("set it with `-var {name}=...` or -var-file, or pass -allow-unset-vars");
                    unset.push(
                        Diagnostic::error(format!("the variable `{name}` has no value"))
                            .at(declared.span)
                            .help(help),
                    );
                }
                let [kind, default] =
                    [declared.kind, declared.default].map(|span| Some(self.sources.slice(span?).to_owned()));
                let (description, prefix, value) = (declared.description, prefix.clone(), declared.value);
                variables.push(Variable { name, description, kind, default, prefix, value });
            }
        }
        // After a mistake, what seems unset or undeclared may only be what could not be read.
        self.check(&found)?;
        found.extend(given.iter().filter_map(|it| undeclared(it, &variables, overrides)).chain(unset));
        self.check(&found)?;
        Ok(Values { variables, warnings: found.render(&self.sources, self.style) })
    }

    /// Those of the environment, which may be meant for another pack, and the others.
    fn settings(
        &mut self,
        overrides: &Overrides,
        found: &mut Diagnostics,
    ) -> Result<(Vec<Setting>, Vec<Setting>)> {
        let text = |name: &str, origin: String, text: &String| Setting {
            name: name.to_owned(),
            span: None,
            given: Given::Text { origin, text: text.clone() },
        };
        let inherited = overrides.environment.iter();
        let inherited = inherited
            .filter_map(|(key, value)| Some(text(key.strip_prefix(FROM_ENVIRONMENT)?, key.clone(), value)));
        let mut given = Vec::new();
        for path in &overrides.files {
            let file = self.sources.add(path.display().to_string(), &read_text(path)?);
            given.extend(yurta_hcl::read_settings(&self.sources, file, &NO_HOST, found));
        }
        given.extend(overrides.flags.iter().map(|(name, value)| text(name, format!("-var {name}"), value)));
        // A name may start with that of the pack itself.
        let own = &self.root.metadata.name;
        if self.root.dependencies.iter().all(|part| part.path.last() != Some(own)) {
            for setting in &mut given {
                if let Some(name) = setting.name.strip_prefix(&format!("{own}.")) {
                    setting.name = name.to_owned();
                }
            }
        }
        Ok((inherited.collect(), given))
    }
}

fn undeclared(setting: &Setting, variables: &[Variable], overrides: &Overrides) -> Option<Diagnostic> {
    let (name, known) = (&setting.name, variables.iter().map(|variable| variable.name.as_str()));
    if known.clone().any(|known| known == name) {
        return None;
    }
    let found = Diagnostic::error(format!("the variable `{name}` is set, but the pack does not declare it"));
    let found = found.at(setting.span).suggesting(name, known);
    Some(match overrides.ignore_undeclared {
        true => Diagnostic { severity: Severity::Warning, ..found },
        false => {
            found.help("`yurta pack info` lists the variables; -ignore-missing-vars makes this a warning")
        }
    })
}
