//! `yurta var`.

mod lock;

use std::io::{IsTerminal, stdout};

use serde::Serialize;
use yurta_client::{ALL_NAMESPACES, Client, StatusCode};
use yurta_model::{Index, Variable, VariableMeta, api};

use crate::console::{self, finish, note};
use crate::error::{Error, Exit, Result};
use crate::flags::{Format, Paging, Session, note_next_page, typed};
use crate::render::View;
use crate::spec::{self, Key, Shape};
use crate::{exit, input, render};

const FILE: &[Key] = &[
    Key("namespace", "Namespace", Shape::Text),
    Key("path", "Path", Shape::Text),
    Key("create_index", "CreateIndex", Shape::Integer),
    Key("modify_index", "ModifyIndex", Shape::Integer),
    Key("create_time", "CreateTime", Shape::Integer),
    Key("modify_time", "ModifyTime", Shape::Integer),
    Key("items", "Items", Shape::Map),
];

const EXAMPLE_HCL: &str = r#"# Store this with `yurta var put @FILE`. A path given there replaces this one.
# A job's tasks can read nomad/jobs/JOB with no policy.
path = "path/to/variable"

# Values are strings, of 64 KiB in all.
items {
  key1 = "value 1"
  key2 = "value 2"
}
"#;

const EXAMPLE_JSON: &str = r#"{
  "Path": "path/to/variable",
  "Items": {
    "key1": "value 1",
    "key2": "value 2"
  }
}
"#;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Create or replace a variable
    Put(Put),
    /// Print a variable
    Get {
        /// The variable's path
        path: String,
        /// Print only this item's value, with no newline after it
        #[arg(long, value_name = "KEY")]
        item: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// List variables, without their items
    List {
        /// List only the paths that start with this
        prefix: Option<String>,
        #[command(flatten)]
        paging: Paging,
        #[command(flatten)]
        output: Output,
    },
    /// Run a command while holding a variable's lock
    Lock(lock::Lock),
    /// Write an example of a variable's file
    Init {
        /// The file to create [default: spec.nv.hcl or spec.nv.json]
        file: Option<String>,
        /// The file's format
        #[arg(long, default_value = "hcl", value_parser = ["hcl", "json"])]
        out: String,
        /// Print nothing
        #[arg(long)]
        quiet: bool,
    },
    /// Delete a variable
    Purge {
        /// The variable's path
        path: String,
        /// Delete only if its modify index is still this
        #[arg(long, value_name = "INDEX")]
        check_index: Option<Index>,
    },
}

impl Command {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let client = &session.client;
        match self {
            Self::Put(args) => args.run(session).await,
            Self::Lock(args) => args.run(session).await,
            Self::Init { file, out, quiet } => {
                let file = file.unwrap_or_else(|| format!("spec.nv.{out}"));
                input::create(&file, if out == "hcl" { EXAMPLE_HCL } else { EXAMPLE_JSON })?;
                if quiet {
                    Ok(exit::SUCCESS)
                } else {
                    finish(format_args!("Example variable specification written to {file}"))
                }
            }
            Self::Get { path, item, output } => get(client, &path, item, &output).await,
            Self::List { prefix, paging, output } => {
                let reply = client.variables().maybe("prefix", prefix).page(&paging.page()).reply().await?;
                let exit = output.list(&reply.value, client.chosen_namespace() == Some(ALL_NAMESPACES))?;
                note_next_page(reply.next_token);
                Ok(exit)
            }
            Self::Purge { path, check_index } => {
                client
                    .delete_variable(&path, check_index)
                    .await
                    .map_err(|error| explain_conflict(error, &path))?;
                finish(format_args!("Successfully purged variable {path:?}!"))
            }
        }
    }
}

/// A whole variable, in the format that the file's name gives, or else in `format`, or else in JSON.
fn from_file(file: &str, text: &str, format: Option<&str>, style: yurta_hcl::Style) -> Result<Variable> {
    let name = file.to_ascii_lowercase();
    let is_hcl = name.ends_with(".hcl") || (!name.ends_with(".json") && format == Some("hcl"));
    let whole = if is_hcl { spec::from_hcl(file, text, FILE, style)? } else { spec::from_json(file, text)? };
    typed(whole.into())
}

/// A client in the variable's namespace, if it names one.
fn client_of(variable: &Variable, session: &Session) -> Client {
    match variable.meta.namespace.as_str() {
        "" => session.client.clone(),
        namespace => session.client.in_namespace(namespace),
    }
}

async fn get(client: &Client, path: &str, item: Option<String>, output: &Output) -> Exit {
    let variable = client.variable(path).found().await?;
    let variable = variable.ok_or_else(|| Error::refused(format!("there is no variable {path:?}")))?;
    let Some(key) = item else { return output.one(&variable, output.form(Form::Table)?) };
    let value = variable
        .items
        .get(&key)
        .ok_or_else(|| Error::refused(format!("variable {path:?} has no item {key:?}")))?;
    console::write(stdout(), value.as_bytes()).map(|()| exit::SUCCESS)
}

fn explain_conflict(error: yurta_client::Error, path: &str) -> Error {
    let yurta_client::Error::Status { status: StatusCode::CONFLICT, message } = &error else {
        return error.into();
    };
    match api::decode(message.as_bytes()) {
        Ok(VariableMeta { lock: Some(_), .. }) => Error::refused(format!(
            "variable {path:?} is locked, and is left as it is until its holder lets go"
        )),
        // Nomad gives the same answer for both.
        Ok(VariableMeta { modify_index: 0, .. }) => {
            Error::refused(format!("variable {path:?} no longer exists, or is locked"))
        }
        Ok(VariableMeta { modify_index, modify_time, .. }) => Error::refused(format!(
            "variable {path:?} was written at {} and is left as it is; to go ahead, give -check-index={modify_index}",
            View::current(true).time(modify_time),
        )),
        Err(_) => error.into(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    GoTemplate,
    Hcl,
    Json,
    None,
    Table,
    Terse,
}

#[derive(Debug, clap::Args)]
pub(super) struct Output {
    /// How to print; the default is json unless the output is a terminal
    #[arg(long, value_name = "FORMAT")]
    out: Option<Form>,
    /// The Go template for -out=go-template
    #[arg(long, required_if_eq("out", "go-template"))]
    template: Option<String>,
}

impl Output {
    fn form(&self, on_terminal: Form) -> Result<Form> {
        match (self.out, &self.template) {
            (None | Some(Form::GoTemplate), Some(_)) => Ok(Form::GoTemplate),
            (Some(_), Some(_)) => Err(Error::refused("-template goes only with -out=go-template")),
            (Some(form), None) => Ok(form),
            (None, None) => Ok(if stdout().is_terminal() { on_terminal } else { Form::Json }),
        }
    }

    fn data(&self, data: &impl Serialize) -> Exit {
        Format { json: true, template: self.template.clone() }.print(data)
    }

    fn one(&self, variable: &Variable, form: Form) -> Exit {
        match form {
            Form::GoTemplate | Form::Json => self.data(variable),
            Form::Hcl => finish(render::scope::variable_hcl(variable)),
            Form::Table => finish(render::scope::variable(variable, &View::current(true))),
            Form::Terse => finish(&variable.meta.path),
            Form::None => Ok(exit::SUCCESS),
        }
    }

    fn list(&self, variables: &[VariableMeta], with_namespaces: bool) -> Exit {
        match self.form(Form::Table)? {
            Form::GoTemplate | Form::Json => self.data(&variables),
            Form::Table => finish(render::scope::variables(variables, &View::current(true))),
            Form::Terse => {
                let line = |each: &VariableMeta| match with_namespaces {
                    true => format!("{}|{}\n", each.namespace, each.path),
                    false => format!("{}\n", each.path),
                };
                console::write(stdout(), variables.iter().map(line).collect::<String>().as_bytes())
                    .map(|()| exit::SUCCESS)
            }
            Form::Hcl | Form::None => {
                Err(Error::refused("a list can be printed as go-template, json, table or terse"))
            }
        }
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Put {
    /// A path, a whole variable as @FILE or -, or both; then KEY=VALUE items, where a value may be @FILE or -
    #[arg(required = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
    /// Write only if its modify index is still this; the default of 0 means that it must not exist
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    /// Write whatever is there now
    #[arg(long, conflicts_with = "check_index")]
    force: bool,
    /// The format of a whole variable, if its file's name does not say [default: json]
    #[arg(long = "in", value_name = "FORMAT", value_parser = ["hcl", "json"])]
    format: Option<String>,
    /// Say what is being written, on standard error
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    output: Output,
}

impl Put {
    async fn run(self, session: &Session) -> Exit {
        let form = self.output.form(Form::None)?;
        let variable = self.variable(input::read_text, session.colours.diagnostics())?;
        let (VariableMeta { path, modify_index, .. }, client) =
            (&variable.meta, client_of(&variable, session));
        if self.verbose {
            note(format_args!("Writing {} items to {path:?}", variable.items.len()));
        }
        let expected = (!self.force).then(|| self.check_index.unwrap_or(*modify_index));
        let written =
            client.put_variable(&variable, expected).await.map_err(|error| explain_conflict(error, path))?;
        if form == Form::None {
            note(format_args!("Wrote variable {path:?} with modify index {}", written.meta.modify_index));
        }
        self.output.one(&written, form)
    }

    /// The variable that the arguments describe, with files read by `read`.
    fn variable(&self, read: impl Fn(&str) -> Result<String>, style: yurta_hcl::Style) -> Result<Variable> {
        let source = |word: &str| word.strip_prefix('@').or((word == "-").then_some("-")).map(str::to_owned);
        if self
            .arguments
            .iter()
            .filter(|word| word.split_once('=').map_or(word.as_str(), |item| item.1) == "-")
            .count()
            > 1
        {
            return Err(Error::refused("only one argument can be read from standard input"));
        }
        let mut words = self.arguments.iter().map(String::as_str).peekable();
        let path = words.next_if(|word| source(word).is_none());
        let mut variable = Variable::default();
        if let Some(file) = words.next_if(|word| source(word).is_some()).and_then(source) {
            variable = from_file(&file, &read(&file)?, self.format.as_deref(), style)?;
        }
        if let Some(path) = path.filter(|path| *path != variable.meta.path) {
            // An index in the file is that of the variable which it was copied from.
            variable.meta = VariableMeta {
                path: path.into(),
                namespace: variable.meta.namespace,
                ..VariableMeta::default()
            };
        }
        for (position, word) in words.enumerate() {
            // The argument is not quoted back, since it may be a secret.
            let malformed = || Error::refused(format!("item {} is not of the form KEY=VALUE", position + 1));
            let (key, value) = word.split_once('=').ok_or_else(malformed)?;
            let literal =
                || Ok(value.strip_prefix("\\@").map_or_else(|| value.to_owned(), |rest| format!("@{rest}")));
            variable.items.insert(key.into(), source(value).map_or_else(literal, |file| read(&file))?);
        }
        if variable.meta.path.is_empty() || variable.items.is_empty() {
            return Err(Error::refused(
                "a variable needs a path and at least one item, as in: var put app/db user=ann",
            ));
        }
        Ok(variable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(arguments: &[&str], file: &str) -> Result<Variable> {
        let arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
        let output = Output { out: None, template: None };
        let put = Put { arguments, check_index: None, force: false, format: None, verbose: false, output };
        put.variable(|_| Ok(file.to_owned()), yurta_hcl::Style::Plain)
    }

    #[test]
    fn a_files_extension_counts_in_any_letter_case() {
        let read = |name, text| from_file(name, text, None, yurta_hcl::Style::Plain).unwrap().meta.path;
        assert_eq!([read("A.HCL", "path = \"a\""), read("B.Json", r#"{"Path": "b"}"#)], ["a", "b"]);
    }

    #[test]
    fn items_come_from_arguments_and_files() {
        let items = described(&["app/db", "a=x=y", "b=@key.pem", "c=\\@home"], "pem").unwrap().items;
        assert_eq!(Vec::from_iter(items.values()), ["x=y", "pem", "@home"]);
    }

    #[test]
    fn what_is_printed_as_hcl_reads_back_the_same() {
        let mut variable = described(&["app/db", "odd key=${a} \"b\"\n\\ %{c} é ${"], "").unwrap();
        variable.meta.modify_index = 7;
        let hcl = render::scope::variable_hcl(&variable);
        assert_eq!(described(&["@db.hcl"], &hcl).unwrap(), variable);
        let copy = described(&["app/copy", "@db.hcl"], &hcl).unwrap();
        assert_eq!((copy.meta.path.as_str(), copy.meta.modify_index), ("app/copy", 0));
    }

    #[test]
    fn both_examples_are_the_same_variable() {
        assert_eq!(
            described(&["@a.hcl"], EXAMPLE_HCL).unwrap(),
            described(&["@a.json"], EXAMPLE_JSON).unwrap()
        );
    }

    #[test]
    fn mistakes_are_refused_without_showing_a_value() {
        for arguments in [&["app/db"][..], &["app/db", "hush"], &["app/db", "a=-", "b=-"]] {
            assert!(!described(arguments, "").unwrap_err().to_string().contains("hush"));
        }
    }
}
