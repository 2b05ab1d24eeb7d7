//! Completion for shells. Their scripts ask the program itself, so they need no update when it gains a command, and
//! flags come with the one dash that its help shows.

use std::process::ExitCode;

use clap::{Arg, Command, ValueEnum};

use crate::console;

const BASH: &str = r#"_yurta() {
  local IFS=$'\n'
  COMPREPLY=($(yurta completions bash "-line=${COMP_LINE:0:COMP_POINT}" 2>/dev/null))
}
complete -o default -F _yurta yurta"#;

const ZSH: &str = r#"#compdef yurta
_yurta() {
  local -a found
  found=(${(f)"$(yurta completions zsh "-line=${(j: :)words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  if (( $#found )); then
    _describe yurta found
  else
    compset -P '-*='
    _files
  fi
}
if [[ $funcstack[1] == _yurta ]]; then _yurta "$@"; else compdef _yurta yurta; fi"#;

const FISH: &str = r#"function __yurta_complete
    set -l line (commandline -opc) (commandline -ct)
    yurta completions fish "-line=$line" 2>/dev/null
end
complete -c yurta -n '__yurta_complete | string length -q' -f -a '(__yurta_complete)'"#;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// The flags of `yurta completions`.
#[derive(Debug, clap::Args)]
#[command(after_help = "bash: source <(yurta completions bash)\n\
                        zsh:  source <(yurta completions zsh)\n\
                        fish: yurta completions fish | source")]
pub struct Completions {
    shell: Shell,
    /// Print what could follow this start of a command line, as the script asks
    #[arg(long, hide = true)]
    line: Option<String>,
}

impl Completions {
    /// `root` is the whole program's command.
    pub fn run(self, mut root: Command) -> ExitCode {
        root.build();
        let show = |(word, help): (String, String)| match self.shell {
            Shell::Bash => format!("{word}\n"),
            Shell::Zsh => format!("{word}:{help}\n"),
            Shell::Fish => format!("{word}\t{help}\n"),
        };
        let text = match (&self.line, self.shell) {
            (Some(line), _) => candidates(&root, line).into_iter().map(show).collect(),
            (None, Shell::Bash) => format!("{BASH}\n"),
            (None, Shell::Zsh) => format!("{ZSH}\n"),
            (None, Shell::Fish) => format!("{FISH}\n"),
        };
        console::write(std::io::stdout(), text.as_bytes()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }
}

/// The words that the last of `line` could become, each with its help. With none, the shell offers files.
fn candidates(root: &Command, line: &str) -> Vec<(String, String)> {
    let (before, partial) = line.rsplit_once(char::is_whitespace).unwrap_or((line, ""));
    let (mut command, mut awaiting) = (root, None::<&Arg>);
    for word in before.split_whitespace().skip(1) {
        if awaiting.take().is_none() {
            let name = word.strip_prefix('-').map(|name| name.trim_start_matches('-'));
            let flag = command.get_arguments().find(|flag| name.is_some() && flag.get_long() == name);
            awaiting = flag.filter(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set());
            command = command.find_subcommand(word).unwrap_or(command);
        }
    }
    let help = |text: Option<&clap::builder::StyledStr>| {
        text.map(ToString::to_string).unwrap_or_default().lines().next().unwrap_or_default().to_owned()
    };
    let values = |arg: &Arg| {
        arg.get_possible_values().into_iter().map(|it| (it.get_name().into(), help(it.get_help())))
    };
    let mut found: Vec<(String, String)> = match awaiting {
        Some(flag) => values(flag).collect(),
        None if partial.starts_with('-') => {
            let dashes = if partial.starts_with("--") { "--" } else { "-" };
            let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
            flags
                .filter_map(|flag| Some((format!("{dashes}{}", flag.get_long()?), help(flag.get_help()))))
                .collect()
        }
        None => {
            let commands = command.get_subcommands().filter(|it| !it.is_hide_set());
            let commands = commands.map(|it| (it.get_name().to_owned(), help(it.get_about())));
            commands.chain(command.get_positionals().flat_map(values)).collect()
        }
    };
    found.retain(|(word, _)| word.starts_with(partial));
    found
}

#[cfg(test)]
mod tests {
    use clap::Subcommand;

    use super::*;

    #[test]
    fn commands_and_flags_are_completed_and_files_are_left_to_the_shell() {
        let mut root = crate::Command::augment_subcommands(Command::new("yurta"));
        root.build();
        let words = |line| candidates(&root, line).into_iter().map(|(word, _)| word).collect::<Vec<_>>();
        assert_eq!(words("yurta job dri"), ["drift"]);
        assert_eq!(words("yurta job -namespace run drift -preserve-c"), ["-preserve-counts"]);
        assert_eq!(words("yurta pack run --addr"), ["--address"]);
        assert!(words("yurta job run ").is_empty() && words("yurta job -namespace ").is_empty());
    }
}
