//! `filter`, `reverse`, `per_page` and `next_token`, for every list.

use std::fmt::{self, Display};
use std::str::FromStr;

use axum::http::HeaderValue;
use serde::Serialize;
use serde_json::Value;

use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::filter::Filter;
use crate::query::Query;

/// A position in a list that is sorted by two things. The text of the first has no dot.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pair<A, B>(pub A, pub B);

impl<A: Display, B: Display> Display for Pair<A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl<A: FromStr, B: FromStr> FromStr for Pair<A, B> {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (first, second) = text.split_once('.').ok_or(())?;
        Ok(Self(first.parse().map_err(drop)?, second.parse().map_err(drop)?))
    }
}

/// The request's filter, if it has one.
#[derive(Default)]
pub(crate) struct Sieve(Option<Filter>);

impl Sieve {
    /// Reads a filter over objects of the type `Whole`.
    pub(crate) fn new<Whole: Serialize + Default>(text: Option<&str>) -> Result<Self> {
        Self::over(text, Whole::default)
    }

    /// Reads a filter over objects that are shaped like `sample`.
    pub(crate) fn over<Whole: Serialize>(text: Option<&str>, sample: impl FnOnce() -> Whole) -> Result<Self> {
        let Some(text) = text else { return Ok(Self(None)) };
        let filter = Filter::parse(text)?;
        filter.check(&to_value(sample())?)?;
        Ok(Self(Some(filter)))
    }

    pub(crate) fn of<Whole: Serialize + Default>(query: &Query) -> Result<Self> {
        Self::new::<Whole>(query.text("filter"))
    }

    pub(crate) fn like(query: &Query, sample: impl Serialize) -> Result<Self> {
        Self::over(query.text("filter"), || sample)
    }

    /// Whether the filter looks at any of these fields.
    pub(crate) fn reads_any(&self, fields: &[&str]) -> bool {
        self.0.as_ref().is_some_and(|filter| fields.iter().any(|field| filter.reads(field)))
    }

    /// Whether the filter looks at no field but these.
    pub(crate) fn reads_only(&self, fields: &[&str]) -> bool {
        self.0.as_ref().is_none_or(|filter| filter.reads_only(fields))
    }

    /// Whether an object passes. It is made only if there is a filter.
    pub(crate) fn passes<Whole: Serialize>(&self, whole: impl FnOnce() -> Whole) -> Result<bool> {
        let Some(filter) = &self.0 else { return Ok(true) };
        Ok(filter.accepts(&to_value(whole())?)?)
    }
}

fn to_value(whole: impl Serialize) -> Result<Value> {
    serde_json::to_value(whole).map_err(ApiError::internal)
}

/// The rows that a request asks for.
pub(crate) struct Page<Row> {
    rows: Vec<Row>,
    /// The position of the first row of the next page. It stays good if that row is removed.
    next_token: Option<String>,
}

impl<Row> Page<Row> {
    /// Cuts a page from those of `rows` that `keep` accepts. They must be in rising order of `position`.
    pub(crate) fn cut<Position: Ord + Display + FromStr>(
        query: &Query,
        mut rows: Vec<Row>,
        position: impl Fn(&Row) -> Position,
        keep: impl Fn(&Row) -> Result<bool>,
    ) -> Result<Self> {
        let size = query.number::<usize>("per_page")?.filter(|size| *size > 0).unwrap_or(usize::MAX);
        let reverse = query.flag("reverse")?;
        let expected = "the X-Nomad-NextToken of an earlier reply";
        let start = query.read("next_token", expected, |token| token.parse::<Position>().ok())?;
        if reverse {
            rows.reverse();
        }
        let is_before = |row: &Row, start: &Position| {
            if reverse { position(row) > *start } else { position(row) < *start }
        };
        let skipped = start.as_ref().map_or(0, |start| rows.partition_point(|row| is_before(row, start)));
        let mut page = Self { rows: Vec::new(), next_token: None };
        for row in rows.into_iter().skip(skipped) {
            if !keep(&row)? {
                continue;
            }
            if page.rows.len() == size {
                page.next_token = Some(position(&row).to_string());
                break;
            }
            page.rows.push(row);
        }
        Ok(page)
    }

    /// Replies with the `entry` of each row.
    pub(crate) fn reply<Entry: Serialize>(self, call: &Call, entry: impl FnMut(Row) -> Entry) -> Reply {
        let mut response = call.json_list(self.rows.into_iter().map(entry))?;
        if let Some(token) = self.next_token {
            let unfit =
                |_| format!("{token:?} cannot start a page, since no header can hold it: change per_page");
            let token = HeaderValue::from_str(&token).map_err(unfit).map_err(ApiError::invalid)?;
            response.headers_mut().insert("x-nomad-nexttoken", token);
        }
        Ok(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(query: &str, rows: &[u32]) -> Result<Page<u32>> {
        Page::cut(
            &Query::parse(query),
            rows.to_vec(),
            |row| Pair(*row, "a.b".to_owned()),
            |row| Ok(row % 3 != 0),
        )
    }

    #[test]
    fn pages_of_any_size_add_up_to_the_list_in_both_directions() {
        let rows: Vec<u32> = (0..=12).collect();
        for (size, reverse) in (1..10).flat_map(|size| [(size, false), (size, true)]) {
            let (mut seen, mut token) = (Vec::new(), Some(String::new()));
            while let Some(start) = token {
                let page =
                    cut(&format!("per_page={size}&reverse={reverse}&next_token={start}"), &rows).unwrap();
                assert!((1..=size).contains(&page.rows.len()));
                seen.extend(page.rows);
                token = page.next_token;
            }
            assert_eq!(seen, if reverse { [11, 10, 8, 7, 5, 4, 2, 1] } else { [1, 2, 4, 5, 7, 8, 10, 11] });
        }
    }

    #[test]
    fn a_token_outlives_its_row_and_a_made_up_one_is_refused() {
        assert_eq!(cut("next_token=2.a.b", &[1, 4, 5]).unwrap().rows, [4, 5]);
        assert!(cut("next_token=soon", &[1]).is_err());
    }
}
