//! The state that all parts of one rendering share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use aws_lc_rs::hmac;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};

use crate::budget::{Budget, ELEMENT};
use crate::error::{Fallible, invalid};
use crate::syntax::Tree;
use crate::value::Map;
use crate::{Answer, Context, ErrorKind, Limit, Query};

/// Each query costs the node a watch.
const MAX_QUERIES: usize = 4096;
/// The most bytes of one compiled regular expression.
const REGEX_SIZE: usize = 256 << 10;

pub(crate) struct Runtime<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) tree: &'a Tree,
    /// Present in a pack.
    pub(crate) host: Option<&'a dyn crate::PackHost>,
    pub(crate) budget: Budget,
    pub(crate) scratch: Map,
    /// What nil reads as where a map is wanted. Never written to.
    pub(crate) nil_map: Map,
    used: RefCell<BTreeSet<Query>>,
    missing: RefCell<BTreeSet<Query>>,
    draws: Cell<u64>,
    regexes: RefCell<HashMap<String, (Rc<Regex>, usize)>>,
}

/// How many characters a pattern has with its repetitions written out. A search may try each at every byte.
fn width(pattern: &Hir) -> usize {
    match pattern.kind() {
        HirKind::Literal(text) => text.0.len(),
        HirKind::Repetition(it) => width(&it.sub).saturating_mul(it.max.unwrap_or(it.min).max(1) as usize),
        other => other.subs().iter().map(width).fold(1, usize::saturating_add),
    }
}

impl<'a> Runtime<'a> {
    pub(crate) fn new(context: &'a Context<'a>, tree: &'a Tree) -> Self {
        Self {
            context,
            tree,
            host: None,
            budget: Budget::default(),
            scratch: Map::default(),
            nil_map: Map::default(),
            used: RefCell::default(),
            missing: RefCell::default(),
            draws: Cell::default(),
            regexes: RefCell::default(),
        }
    }

    /// The queries that were asked, and those of them that are waited for.
    pub(crate) fn into_queries(self) -> (BTreeSet<Query>, BTreeSet<Query>) {
        (self.used.into_inner(), self.missing.into_inner())
    }

    /// The part of the answer that `pick` takes. With `None`, the query is waited for, and the caller goes on
    /// with an empty value so that one pass finds as many queries as it can.
    pub(crate) fn ask<T>(
        &self,
        query: &Query,
        pick: impl FnOnce(&'a Answer) -> Option<T>,
    ) -> Fallible<Option<T>> {
        let mut used = self.used.borrow_mut();
        if !used.contains(query) {
            if used.len() >= MAX_QUERIES {
                return Err(Limit::Queries(MAX_QUERIES).into());
            }
            self.budget.allocate(2 * query.to_string().len())?;
            used.insert(query.clone());
        }
        let picked = match self.context.source.answer(query) {
            Some(Answer::Refused(reason)) => {
                return Err(ErrorKind::Refused { query: Box::new(query.clone()), reason: reason.clone() });
            }
            answer => answer.and_then(pick),
        };
        if picked.is_none() {
            self.missing.borrow_mut().insert(query.clone());
        }
        Ok(picked)
    }

    /// Whether empty values have stood in for data, so that what was computed since may be wrong.
    pub(crate) fn is_guessing(&self) -> bool {
        !self.missing.borrow().is_empty()
    }

    pub(crate) fn is_denied(&self, function: &str) -> bool {
        self.context.denied.iter().any(|denied| match denied.strip_suffix('*') {
            Some(prefix) => function.starts_with(prefix),
            None => denied == function,
        })
    }

    /// The next bytes of a stream that cannot be predicted without the seed.
    pub(crate) fn random(&self) -> Fallible<[u8; 16]> {
        self.budget.work(8)?;
        let draw = self.draws.replace(self.draws.get() + 1);
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.context.seed), &draw.to_be_bytes());
        Ok(tag.as_ref().first_chunk().copied().unwrap_or_default())
    }

    pub(crate) fn random_below(&self, bound: u64) -> Fallible<u64> {
        let drawn = u128::from_be_bytes(self.random()?).checked_rem(bound.into());
        drawn.and_then(|drawn| u64::try_from(drawn).ok()).ok_or_else(|| invalid("the range is empty"))
    }

    /// Compiles a pattern, and pays in advance for one search of `text`, which nothing can interrupt.
    pub(crate) fn regex(&self, pattern: &str, text: &str) -> Fallible<Rc<Regex>> {
        let (regex, width) = self.compiled(pattern)?;
        self.budget.work(text.len().saturating_mul(width) / ELEMENT)?;
        Ok(regex)
    }

    fn compiled(&self, pattern: &str) -> Fallible<(Rc<Regex>, usize)> {
        if let Some(compiled) = self.regexes.borrow().get(pattern) {
            return Ok(compiled.clone());
        }
        self.budget.allocate(pattern.len().saturating_mul(1024).saturating_add(REGEX_SIZE))?;
        let translated = yurta_hcl::go::regex::translate(pattern);
        let regex = RegexBuilder::new(&translated)
            .size_limit(REGEX_SIZE)
            .dfa_size_limit(REGEX_SIZE)
            .nest_limit(32)
            .build()
            .map_err(|error| {
                invalid(
                    error.to_string().lines().last().unwrap_or_default().replace("error:", "bad pattern:"),
                )
            })?;
        let width = regex_syntax::parse(&translated).map_or(pattern.len(), |it| width(&it));
        Ok(self.regexes.borrow_mut().entry(pattern.into()).or_insert((regex.into(), width)).clone())
    }
}
