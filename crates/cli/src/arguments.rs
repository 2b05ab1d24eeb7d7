//! Go-style command lines: `-flag`, `-flag=value`, `-flag value` and `-switch=false`.
//!
//! Every flag is declared to clap as a long one, however short its name. Arguments are rewritten to two dashes
//! on the way in, and clap's help and errors back to one on the way out.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{Arg, Command, Parser};

use crate::{exit, missing};

/// Parses a whole command line. If there is nothing to run, it prints help or the mistake and gives the exit code.
pub fn parse<P: Parser>(arguments: impl IntoIterator<Item = OsString>) -> Result<P, ExitCode> {
    // Wrapped help would lose its alignment when the dashes are taken out.
    let command = P::command().args_override_self(true).term_width(0);
    let arguments = rewrite(&command, arguments);
    let plans = arguments
        .iter()
        .skip(1)
        .find(|word| *word != "job" && *word != "pack")
        .is_some_and(|word| word == "plan");
    let parsed = command.try_get_matches_from(&arguments).and_then(|matches| P::from_arg_matches(&matches));
    parsed.map_err(|error| {
        let words: Vec<_> = arguments.iter().skip(1).filter_map(|word| word.to_str()).collect();
        let lack = missing::explain(&words).filter(|_| error.use_stderr());
        let text = lack.unwrap_or_else(|| single_dashes(&error.render().to_string()));
        // Nothing can be done about a closed stream here, and the exit code still tells.
        if error.use_stderr() {
            let _ = std::io::stderr().write_all(text.as_bytes());
            ExitCode::from(if plans { exit::PLAN_FAILED } else { exit::FAILURE })
        } else {
            let _ = std::io::stdout().write_all(text.as_bytes());
            ExitCode::SUCCESS
        }
    })
}

/// Rewrites a Go-style command line, program name first, into the one that `root` understands.
fn rewrite(root: &Command, arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut rewritten: Vec<OsString> = arguments.next().into_iter().collect();
    let (mut command, mut parents) = (root, Vec::new());
    while let Some(argument) = arguments.next() {
        let text = argument.to_str().unwrap_or_default();
        if let Some((name, value)) = split_flag(text) {
            let inherited =
                parents.iter().copied().flat_map(Command::get_arguments).filter(|arg| arg.is_global_set());
            match command.get_arguments().chain(inherited).find(|arg| is_called(arg, name)) {
                Some(flag) => push_flag(&mut rewritten, flag, name, value, &mut arguments),
                None if matches!(name, "h" | "help") => rewritten.push("--help".into()),
                None if matches!(name, "v" | "version") && parents.is_empty() => {
                    rewritten.push("version".into())
                }
                None => rewritten.push(format!("--{name}").into()),
            }
        } else if let Some(subcommand) = command.find_subcommand(text) {
            parents.push(std::mem::replace(&mut command, subcommand));
            rewritten.push(argument);
        } else if text == "--" || command.get_positionals().any(Arg::is_trailing_var_arg_set) {
            // The rest is another program's command line, flags and all.
            rewritten.push("--".into());
            rewritten.extend((text != "--").then_some(argument));
            rewritten.extend(&mut arguments);
        } else {
            rewritten.push(argument);
        }
    }
    rewritten
}

fn is_called(flag: &Arg, name: &str) -> bool {
    flag.get_long() == Some(name) || flag.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
}

fn split_flag(text: &str) -> Option<(&str, Option<&str>)> {
    let flag = text.strip_prefix("--").or(text.strip_prefix('-'))?;
    let named = flag.starts_with(|first: char| first.is_ascii_alphabetic());
    named.then(|| flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

fn push_flag(
    rewritten: &mut Vec<OsString>,
    flag: &Arg,
    name: &str,
    value: Option<&str>,
    rest: &mut impl Iterator<Item = OsString>,
) {
    let mut long = OsString::from(format!("--{name}"));
    let is_switch = !flag.get_action().takes_values();
    let value = match value {
        Some(value) if is_switch && boolean(value) == Ok(false) => {
            return rewritten.retain(|given| *given != long);
        }
        Some(value) if is_switch && boolean(value) == Ok(true) => None,
        Some(value) => Some(value.into()),
        None if is_switch || flag.is_require_equals_set() => None,
        None => rest.next(),
    };
    if let Some(value) = value {
        long.push("=");
        long.push(value);
    }
    rewritten.push(long);
}

/// Reads the spellings of a boolean that Go's flags take.
pub(crate) fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err("give true or false"),
    }
}

pub(crate) fn single_dashes(text: &str) -> String {
    let mut pieces = text.split("--");
    let mut single = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        single += if piece.starts_with(|first: char| first.is_ascii_alphabetic()) { "-" } else { "--" };
        single += piece;
    }
    single
}

#[cfg(test)]
mod tests {
    use clap::Subcommand;

    use super::*;

    fn root() -> Command {
        crate::Command::augment_subcommands(Command::new("yurta")).args_override_self(true)
    }

    /// The rewritten line, which clap must accept.
    fn rewritten(line: &str) -> String {
        let arguments = rewrite(&root(), format!("yurta {line}").split(' ').map(OsString::from));
        root().try_get_matches_from(&arguments).unwrap();
        arguments[1..].join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn the_commands_are_declared_soundly() {
        root().debug_assert();
    }

    #[test]
    fn a_value_may_follow_its_flag_and_start_with_a_dash() {
        assert_eq!(
            rewritten("job run -var a=b -namespace -x --detach -"),
            "job run --var=a=b --namespace=-x --detach -"
        );
        assert_eq!(rewritten("logs -tail -n 5 ab -n=6"), "logs --tail --n=5 ab --n=6");
    }

    #[test]
    fn the_last_value_of_a_switch_wins() {
        assert_eq!(rewritten("stop -purge -purge=false -yes=1 web"), "stop --yes web");
        assert_eq!(rewritten("plan -diff f -hcl2-strict=false"), "plan --diff f --hcl2-strict=false");
    }

    #[test]
    fn flags_after_the_allocation_belong_to_the_command() {
        assert_eq!(
            rewritten("alloc exec -i=false -t ab ls -l -t"),
            "alloc exec --i=false --t -- ab ls -l -t"
        );
        assert_eq!(rewritten("exec -job -- web sh -c -h"), "exec --job -- web sh -c -h");
    }

    #[test]
    fn a_flag_that_would_do_nothing_is_refused() {
        for line in [
            "node status -stats",
            "node status -short",
            "node status -os ab",
            "node status -self -allocs",
            "job status -evals",
            "job status -short -json web",
            "job restart -no-shutdown-delay web",
            "alloc status -json -stats ab",
            "var lock -early-return -backoff 1s a true",
        ] {
            let words = ["yurta"].into_iter().chain(line.split(' ')).map(OsString::from);
            assert!(root().try_get_matches_from(rewrite(&root(), words)).is_err(), "{line}");
        }
        assert_eq!(rewritten("node status -self -stats"), "node status --self --stats");
    }

    #[test]
    fn the_version_flag_is_the_version_command() {
        assert_eq!(rewritten("-v"), "version");
        assert_eq!(rewritten("inspect -version 2 web"), "inspect --version=2 web");
    }

    #[test]
    fn help_shows_one_dash() {
        assert_eq!(single_dashes("use '--detach' or '-- x'"), "use '-detach' or '-- x'");
    }
}
