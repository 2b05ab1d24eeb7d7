//! The man page, made from the same declarations as `-help`.

use std::process::ExitCode;

use clap::Command;

use crate::arguments::single_dashes;
use crate::console;

const HEAD: &str = r".SH SYNOPSIS
.B yurta
.I COMMAND
[\fIFLAGS\fR] [\fIARGUMENTS\fR]
.SH DESCRIPTION
Yurta takes Nomad's job files, agent configuration, commands, flags and environment variables.
Its commands work against a Yurta or a Nomad agent.
Flags are written with one dash or two.
.SH COMMANDS
";

const FOOT: &str = r".SH FILES
.TP
.I /etc/yurta.d
The configuration that yurta.service gives the agent.
.TP
.I /usr/share/doc/yurta
The manual and examples. The tarball puts them under /usr/local.
";

/// Prints the page for `root`, which is the whole program's command.
pub fn print_manual(root: Command) -> ExitCode {
    console::write(std::io::stdout(), page(root).as_bytes()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn page(root: Command) -> String {
    let mut root = root.term_width(0).disable_help_subcommand(true);
    root.build();
    let about = root.get_about().map(ToString::to_string).unwrap_or_default();
    let mut page = format!(
        ".TH YURTA 1 \"\" \"Yurta {}\"\n.SH NAME\nyurta \\- {}\n{HEAD}",
        env!("CARGO_PKG_VERSION"),
        escape(&about)
    );
    let mut shared = Vec::new();
    describe_commands(&root, &mut page, &mut shared);
    page += ".SH COMMON FLAGS\nEvery command that talks to an agent takes these.\n";
    page + &shared.concat() + FOOT
}

/// Flags that hold for whole groups of commands go to `shared`, once each.
fn describe_commands(parent: &Command, page: &mut String, shared: &mut Vec<String>) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        if command.has_subcommands() {
            describe_commands(command, page, shared);
            continue;
        }
        let usage = command.clone().render_usage().to_string();
        *page += &format!(".SS {}\n", escape(usage.trim_start_matches("Usage: ")));
        if let Some(about) = command.get_long_about().or(command.get_about()) {
            *page += &format!("{}\n", escape(&about.to_string()));
        }
        for flag in command.get_arguments().filter(|flag| !flag.is_hide_set() && flag.get_id() != "help") {
            let Some(help) = flag.get_long_help().or(flag.get_help()) else { continue };
            let variable = flag.get_env().map(|name| format!(" [{}]", name.display())).unwrap_or_default();
            let entry =
                format!(".TP\n.B {}\n{}{variable}\n", escape(&flag.to_string()), escape(&help.to_string()));
            match flag.is_global_set() {
                true if shared.contains(&entry) => {}
                true => shared.push(entry),
                false => *page += &entry,
            }
        }
    }
}

/// Text that roff shows as it is. `\&` keeps a line that starts with a dot or a quote from being a request.
fn escape(text: &str) -> String {
    let text = single_dashes(text).replace('\\', r"\e").replace('-', r"\-").replace('"', r"\(dq");
    text.lines().map(|line| format!(r"\&{line}")).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use clap::Subcommand;

    use super::*;

    #[test]
    fn each_command_has_its_own_flags_and_common_ones_stand_once() {
        let page = page(crate::Command::augment_subcommands(Command::new("yurta")));
        let (_, drift) = page.split_once(r".SS \&yurta job drift").unwrap();
        assert!(drift.split(".SS").next().unwrap().contains(r".B \&\-preserve\-counts"), "{drift}");
        let (_, common) = page.split_once(".SH COMMON FLAGS").unwrap();
        assert_eq!(common.matches("NOMAD_ADDR").count(), 1, "{common}");
    }

    #[test]
    fn text_cannot_become_a_request() {
        assert_eq!(escape(".so a\\b\n'--flag"), "\\&.so a\\eb\n\\&'\\-flag");
    }
}
