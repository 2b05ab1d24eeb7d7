//! The tables of `docs/compatibility.md`, which tests hold against the product and against Nomad.

use std::collections::BTreeSet;

/// How far Yurta follows Nomad in one thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Supported,
    Different,
    Missing,
    /// Only Yurta has it.
    Added,
}

/// The statuses of what Yurta has.
pub const PRESENT: &[Status] = &[Status::Supported, Status::Different, Status::Added];

/// One row of a table.
pub struct Row {
    pub status: Status,
    /// In full, with what the row's first cell puts before them.
    pub names: Vec<String>,
    pub notes: String,
}

/// The table under one heading.
pub struct Table(pub Vec<Row>);

impl Table {
    /// `joint` stands between a row's first cell, if that is in backticks, and each of its names.
    pub fn read(heading: &str, joint: &str) -> Self {
        let page =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/compatibility.md"));
        let page = page.unwrap();
        let section =
            page.split("\n## ").find(|section| section.lines().next() == Some(heading)).expect(heading);
        let lines = section.lines().skip_while(|line| !line.starts_with("|-")).skip(1);
        let rows: Vec<_> =
            lines.take_while(|line| line.starts_with('|')).map(|line| row(line, joint)).collect();
        let mut seen = BTreeSet::new();
        for name in rows.iter().flat_map(|row| &row.names) {
            assert!(seen.insert(name), "`{name}` is listed twice");
        }
        Self(rows)
    }

    /// The names that have one of these statuses.
    pub fn names(&self, statuses: &[Status]) -> BTreeSet<String> {
        self.0.iter().filter(|row| statuses.contains(&row.status)).flat_map(|row| row.names.clone()).collect()
    }

    /// Checks that the names with these statuses are exactly those that were `found`.
    #[track_caller]
    pub fn assert_lists(&self, statuses: &[Status], found: impl IntoIterator<Item = impl Into<String>>) {
        let (listed, found) = (self.names(statuses), found.into_iter().map(Into::into).collect());
        let (unlisted, untrue): (BTreeSet<String>, _) = (&found - &listed, &listed - &found);
        assert!(
            unlisted.is_empty() && untrue.is_empty(),
            "docs/compatibility.md should list {unlisted:?} as one of {statuses:?}, and not {untrue:?}"
        );
    }
}

fn row(line: &str, joint: &str) -> Row {
    let cells: Vec<_> = line.split('|').map(str::trim).collect();
    let [_, under, status, names, notes, _] = cells[..].try_into().expect(line);
    let statuses = [Status::Supported, Status::Different, Status::Missing, Status::Added];
    let status =
        statuses.into_iter().find(|known| format!("{known:?}").eq_ignore_ascii_case(status)).expect(line);
    assert!(status != Status::Different || !notes.is_empty(), "say how it differs: {line}");
    let prefix = under.strip_prefix('`').map(|under| under.replace('`', joint)).unwrap_or_default();
    let names = names.split('`').skip(1).step_by(2).map(|name| format!("{prefix}{name}")).collect();
    Row { status, names, notes: notes.to_owned() }
}

/// Every command below `parent`, groups too, where `children` names those directly below one.
pub fn walk(parent: &str, children: &mut impl FnMut(&str) -> Vec<String>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for name in children(parent) {
        let command = format!("{parent} {name}").trim_start().to_owned();
        found.extend(walk(&command, children));
        found.insert(command);
    }
    found
}

/// `commands`, and the groups that they are in.
pub fn with_groups(commands: BTreeSet<String>) -> BTreeSet<String> {
    let groups =
        commands.iter().flat_map(|name| name.match_indices(' ').map(|(end, _)| name[..end].to_owned()));
    groups.chain(commands.iter().cloned()).collect()
}
