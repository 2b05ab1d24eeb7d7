//! Yurta against what others wrote: the help of the stock CLI, and the python-nomad client.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use yurta_testkit::compatibility::{Status, Table, walk, with_groups};
use yurta_testkit::run;

use crate::YURTA;

fn help(program: &str, words: &str) -> String {
    let output = run(
        Command::new(program).args(words.split_whitespace()).arg("-h").env("CHECKPOINT_DISABLE", "1"),
        "",
    );
    output.stdout + &output.stderr
}

/// The names in the lists at the end of a help text of Nomad's.
fn subcommands(help: &str) -> Vec<String> {
    let lines = help.lines().skip_while(|line| !["Subcommands:", "Common commands:"].contains(line));
    lines.filter_map(|line| line.strip_prefix("    ")?.split_whitespace().next()).map(String::from).collect()
}

/// The flags that a help text describes, each at the start of a line.
fn flags(help: &str) -> BTreeSet<&str> {
    let starts = help.lines().filter_map(|line| line.strip_prefix("  -").or(line.strip_prefix("      -")));
    starts
        .filter_map(|rest| rest.split([' ', '=', ',', '[', ':']).next())
        .filter(|name| !name.is_empty())
        .collect()
}

#[test]
fn the_page_has_the_commands_of_the_stock_cli_and_no_flag_of_theirs_is_unknown() {
    let mut helps = BTreeMap::new();
    let listed = walk("", &mut |command| {
        subcommands(helps.entry(command.to_owned()).or_insert_with(|| help("nomad", command)))
    });
    let page = Table::read("Commands", " ");
    let claimed = with_groups(page.names(&[Status::Supported, Status::Different, Status::Missing]));
    assert_eq!(&listed - &claimed, BTreeSet::new(), "docs/compatibility.md lacks these");
    // Its help leaves out some old short forms.
    let has = |command: &str| {
        help("nomad", command).lines().next().is_some_and(|usage| {
            usage.starts_with("Usage: nomad")
                && usage.split(' ').any(|word| Some(word) == command.rsplit(' ').next())
        })
    };
    for command in &claimed - &listed {
        assert!(has(&command), "the stock CLI has no `{command}`");
    }
    assert_eq!(&page.names(&[Status::Added]) & &listed, BTreeSet::new(), "these are not additions");

    assert!(flags(&helps["job run"]).contains("detach"), "no flags were found in the stock help");
    let mut unknown = Vec::new();
    for command in &page.names(&[Status::Supported, Status::Different]) & &listed {
        for flag in flags(&helps[&command]).difference(&flags(&help(YURTA, &command))) {
            // The second -h ends the parsing even if the flag takes the first as its value.
            if help(YURTA, &format!("{command} -{flag} -h")).contains("unexpected argument") {
                unknown.push(format!("{command} -{flag}"));
            }
        }
    }
    assert_eq!(unknown, [""; 0], "take these flags, or explain them in crates/cli/src/missing.rs");
}

#[test]
fn every_method_of_python_nomad_works() {
    let mut agent = crate::agent().config("acl { enabled = true }").start();
    let mut python = Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/python_nomad.py"));
    let output = run(python.env("NOMAD_ADDR", &agent.api.address).env("NO_PROXY", "*"), "");
    agent.api.token = output.stdout.trim().to_owned();
    output.exits(0);
}
