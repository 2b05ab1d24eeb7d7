//! Tables, lists of pairs, and pages made of them.

use std::fmt::{self, Display};

pub(super) use yurta_wording::counted;

/// A row of cells from anything that can be displayed.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

/// A list of names and values from anything that can be displayed.
macro_rules! pairs {
    ($($name:expr => $value:expr),* $(,)?) => { vec![$(($name.to_string(), $value.to_string())),*] };
}

/// Columns under headings.
pub(super) struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    /// `headings` are separated by `|`.
    pub(super) fn new(headings: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let headings = headings.split('|').map(str::to_owned).collect();
        let rows = rows.into_iter().map(|row| row.iter().map(|text| cell(text)).collect());
        Self { rows: std::iter::once(headings).chain(rows).collect() }
    }

    /// Leaves out the columns that have these `headings`, unless they are `wanted`.
    pub(super) fn only_if(mut self, wanted: bool, headings: &str) -> Self {
        for heading in headings.split('|').filter(|_| !wanted) {
            let column = self.rows.first().and_then(|first| first.iter().position(|name| name == heading));
            for row in &mut self.rows {
                if let Some(column) = column.filter(|column| *column < row.len()) {
                    row.remove(column);
                }
            }
        }
        self
    }

    /// The table, or `None` if it has only its headings.
    pub(super) fn if_any(self) -> Option<String> {
        (self.rows.len() > 1).then(|| self.to_string())
    }

    /// The table, or `empty` if it has only its headings.
    pub(super) fn or(self, empty: &str) -> String {
        self.if_any().unwrap_or_else(|| empty.to_owned())
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&align(&self.rows, "  "))
    }
}

/// `name = value` lines with their signs aligned.
pub(super) fn fields(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    let row = |(name, value): (_, _)| vec![cell(&format!("{name}")), cell(&format!("{value}"))];
    align(&pairs.into_iter().map(row).collect::<Vec<_>>(), " = ")
}

/// Text under a title, or `None` if there is no text.
pub(super) fn section(title: impl Display, body: impl Into<Option<String>>) -> Option<String> {
    body.into().filter(|body| !body.is_empty()).map(|body| format!("{title}\n{body}"))
}

/// The parts that are present, with an empty line between each two.
pub(super) fn page(parts: impl IntoIterator<Item = impl Into<Option<String>>>) -> String {
    parts.into_iter().filter_map(Into::into).collect::<Vec<_>>().join("\n\n")
}

/// Each line of `text` behind `margin`.
pub(super) fn indent(text: &str, margin: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}")).collect::<Vec<_>>().join("\n")
}

/// Tasks and submitters choose much of what is shown, so it must not reach the terminal as control codes.
pub(super) fn printable(text: &str) -> String {
    text.trim_end().replace(char::is_control, " ")
}

fn cell(text: &str) -> String {
    if text.is_empty() { "<none>".into() } else { printable(text) }
}

/// Rows with their columns lined up.
pub(super) fn align(rows: &[Vec<String>], gap: &str) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
    let width = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - cell.chars().count());
        row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join(gap).trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_characters() {
        let table = Table::new("ID|Secret|Count", [cells!["héllo", "x", 1], cells!["", "y", 20]]);
        assert_eq!(table.only_if(false, "Secret").to_string(), "ID      Count\nhéllo   1\n<none>  20");
        assert_eq!(Table::new("ID", []).or("Nothing"), "Nothing");
    }

    #[test]
    fn control_codes_are_not_passed_on() {
        assert_eq!(fields(pairs!["A" => "one\ntwo\x1b[2J", "Long" => 1]), "A    = one two [2J\nLong = 1");
    }

    #[test]
    fn a_page_leaves_out_empty_sections() {
        assert_eq!(
            page([section("A", "a".to_owned()), section("B", String::new()), section("C", None)]),
            "A\na"
        );
    }
}
