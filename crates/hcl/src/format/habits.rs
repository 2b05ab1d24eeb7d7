//! Rewrites what HCL1 allowed into what HCL2 wants. Each rule applies only to something that is refused as it is.

use super::tokens::{Kind, Token, interpolation};
use crate::cursor::is_name;
use crate::limits::MAX_DEPTH;
use crate::syntax::parse_expression;

/// The blocks of a job that HCL1 also took as `name = { ... }`.
const JOB_BLOCKS: &str = "affinity artifact check check_restart config connect constraint dispatch_payload \
    ephemeral_disk lifecycle logs migrate network parameterized periodic proxy reschedule resources restart service \
    sidecar_service sidecar_task spread template update upstreams vault volume_mount";

/// The blocks of a job whose keys are the user's or a driver's own.
const FREE_FORM: [&str; 7] = ["config", "env", "meta", "policy", "options", "headers", "header"];

/// What the block that is being read is a part of.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    File,
    Job,
    Other,
}

struct Rewriter<'a> {
    rest: &'a [Token],
    newline: Token,
}

/// An argument or a block, with the comments and line ends before it.
#[derive(Default)]
struct Item {
    before: Vec<Token>,
    name: Option<Token>,
    rest: Vec<Token>,
    is_block: bool,
}

/// The items of a block, and the comments and line ends after the last.
struct Body(Vec<Item>, Vec<Token>);

/// Gives the tokens back as they are if it cannot make sense of them.
pub(super) fn rewrite(mut tokens: Vec<Token>) -> Vec<Token> {
    // An agent's configuration is still read as HCL1, where `$${` is no escape.
    if has_job(&tokens) {
        tokens.iter_mut().for_each(escape_shell_expansions);
    }
    let newline = tokens.iter().find(|token| token.kind == Kind::Newline).cloned();
    let mut rewriter =
        Rewriter { rest: &tokens, newline: newline.unwrap_or(Token::new(Kind::Newline, "\n")) };
    let body = rewriter.body(Scope::File, 0).filter(|_| rewriter.rest.is_empty());
    let rewritten = body.map(|body| rewriter.lines(body, false));
    rewritten.unwrap_or(tokens)
}

pub(super) fn has_job(tokens: &[Token]) -> bool {
    let mut depth = 0;
    tokens.windows(2).any(|pair| {
        depth += pair[0].nesting();
        let is_job = matches!(pair[0].text.as_str(), "job" | "\"job\"");
        depth == 0 && is_job && matches!(pair[1].kind, Kind::Quoted | Kind::Name)
    })
}

fn is_blank(token: &Token) -> bool {
    matches!(token.kind, Kind::Newline | Kind::Comment)
}

fn has_newline(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| token.kind == Kind::Newline)
}

impl<'a> Rewriter<'a> {
    fn take(&mut self, count: usize) -> &'a [Token] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(&Token) -> bool) -> &'a [Token] {
        self.take(self.rest.iter().take_while(|token| wanted(token)).count())
    }

    /// Reads up to the closing brace, and drops the commas between items.
    fn body(&mut self, scope: Scope, depth: usize) -> Option<Body> {
        let mut items = Vec::new();
        loop {
            let between = self.take_while(|token| is_blank(token) || token.is(", ;"));
            let before = between.iter().filter(|token| is_blank(token)).cloned().collect();
            if self.rest.first().is_none_or(|token| token.is("}")) {
                return Some(Body(items, before));
            }
            items.push(Item { before, ..self.item(scope, depth)? });
        }
    }

    fn item(&mut self, scope: Scope, depth: usize) -> Option<Item> {
        let name = self.name()?;
        let kind = &*name.text.clone();
        let mut rest =
            self.take_while(|token| matches!(token.kind, Kind::Name | Kind::Quoted | Kind::Comment)).to_vec();
        let has_labels = !rest.iter().all(is_blank);
        if let [equals, brace, ..] = self.rest
            && equals.is("=")
            && brace.is("{")
            && (has_labels
                || (scope == Scope::Job && JOB_BLOCKS.split_whitespace().any(|block| block == kind)))
        {
            self.take(1);
        }
        if self.rest.first()?.is("=") {
            rest.extend(self.value().iter().cloned());
            return Some(Item { name: Some(name), rest, ..Item::default() });
        }
        // HCL1 let the brace stand on the next line. A comment before it moves in behind it.
        let comment = rest.pop_if(|last| last.kind == Kind::Comment && !last.text.starts_with("/*"));
        self.take_while(|token| token.kind == Kind::Newline);
        let open = self.take(1).first().filter(|token| token.is("{") && depth <= MAX_DEPTH)?;
        let inner = match (scope, kind) {
            (Scope::File, "job") => Scope::Job,
            (Scope::Job, _) if !FREE_FORM.contains(&kind) => Scope::Job,
            _ => Scope::Other,
        };
        let body = self.body(inner, depth + 1)?;
        let close = self.take(1).first()?;
        // Only a map may have keys with dots, and in a job only `meta` and `env` may be maps.
        let is_map = !has_labels
            && (scope != Scope::Job || matches!(kind, "meta" | "env"))
            && body.0.iter().all(|item| !item.is_block)
            && body.0.iter().any(|item| item.name.iter().any(|token| token.kind == Kind::Quoted));
        rest.extend(is_map.then(|| Token::new(Kind::Sign, "=")));
        rest.push(open.clone());
        let lines = self.lines(body, true);
        if let Some(comment) = comment {
            rest.push(comment);
            rest.extend(
                lines.first().is_none_or(|first| first.kind != Kind::Newline).then(|| self.newline.clone()),
            );
        }
        rest.extend(lines.into_iter().chain([close.clone()]));
        Some(Item { name: Some(name), rest, is_block: !is_map, ..Item::default() })
    }

    /// The name that starts an item: bare if it can be, and otherwise in quotes.
    fn name(&mut self) -> Option<Token> {
        let first = self.take(1).first().filter(|token| matches!(token.kind, Kind::Name | Kind::Quoted))?;
        let mut text = first.text.clone();
        if first.kind == Kind::Quoted {
            // In a map's key, unlike HCL1's, `${` would be evaluated.
            text = text
                .get(1..text.len() - 1)
                .filter(|text| !text.contains("${") && !text.contains("%{"))?
                .to_owned();
        }
        while let [dot, part, ..] = self.rest
            && first.kind == Kind::Name
            && dot.is(".")
            && matches!(part.kind, Kind::Name | Kind::Number)
        {
            text.extend(self.take(2).iter().map(|token| token.text.as_str()));
        }
        let name = if is_name(&text) {
            Token::new(Kind::Name, text)
        } else {
            Token::new(Kind::Quoted, format!("\"{text}\""))
        };
        Some(name)
    }

    /// The `=` and the expression after it.
    fn value(&mut self) -> &'a [Token] {
        let (mut depth, mut length, mut is_whole) = (0, 0, false);
        for (at, token) in self.rest.iter().enumerate() {
            let starts_item = is_whole && matches!(token.kind, Kind::Name | Kind::Quoted);
            if depth == 0 && (token.kind == Kind::Newline || token.is(", ; }") || starts_item) {
                break;
            }
            if !is_blank(token) {
                (depth, length, is_whole) = (depth + token.nesting(), at + 1, token.ends_value());
            }
        }
        self.take(length)
    }

    /// Gives each item a line of its own, unless it is the only argument of a block on one line.
    fn lines(&self, Body(items, after): Body, in_block: bool) -> Vec<Token> {
        let is_inline = match &items[..] {
            [] => true,
            [only] => !only.is_block && !has_newline(&only.before) && !has_newline(&after),
            _ => false,
        };
        let mut tokens = Vec::new();
        for (at, Item { before, name, rest, .. }) in items.into_iter().enumerate() {
            let needs_line = !is_inline && !has_newline(&before) && (in_block || at > 0);
            tokens.extend(
                before.into_iter().chain(needs_line.then(|| self.newline.clone())).chain(name).chain(rest),
            );
        }
        let needs_line = in_block && !is_inline && !has_newline(&after);
        tokens.extend(after.into_iter().chain(needs_line.then(|| self.newline.clone())));
        tokens
    }
}

/// HCL1 passed `${PORT:-80}` on to a shell. In HCL2 it is a mistake unless it is escaped.
fn escape_shell_expansions(token: &mut Token) {
    if !matches!(token.kind, Kind::Quoted | Kind::Heredoc) {
        return;
    }
    let (mut text, mut rest) = (String::new(), token.text.as_str());
    while let Some(start) = rest.find("${") {
        let (before, from) = rest.split_at(start);
        let length = interpolation(from, 0).filter(|_| !before.ends_with('$'));
        let is_shell = length.is_some_and(|length| is_shell_expansion(&from[2..length - 1]));
        let (read, after) = from.split_at(length.filter(|_| !is_shell).unwrap_or(2));
        text.extend([before, if is_shell { "$" } else { "" }, read]);
        rest = after;
    }
    token.text = text + rest;
}

fn is_shell_expansion(inner: &str) -> bool {
    let operator = inner.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let is_shell =
        [":", "=", "#", "%", "/", "^", ",", "[@]", "@"].iter().any(|sign| operator.starts_with(sign));
    // The parentheses keep a `#` from passing for a comment.
    is_shell && !inner.contains('\n') && parse_expression(&format!("({inner})")).is_err()
}
