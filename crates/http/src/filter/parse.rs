//! The grammar of filters. `not` binds tighter than `and`, and `and` tighter than `or`.

use regex::RegexBuilder;

use super::tokens::Token;
use super::{Expression, Filter, FilterError, MAX_DEPTH, MAX_PATTERNS, Names, Selector, Test};

const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

type Result<T> = std::result::Result<T, FilterError>;

/// Parses the tokens of a text that is `end` characters long.
pub(super) fn filter(tokens: Vec<(usize, Token)>, end: usize) -> Result<Filter> {
    let mut parser = Parser { tokens, end, ..Parser::default() };
    let expression = parser.or()?;
    match parser.peek(0) {
        Some(_) => Err(parser.expected("`and`, `or` or the end")),
        None => Ok(Filter { expression, roots: parser.roots }),
    }
}

#[derive(Default)]
struct Parser {
    tokens: Vec<(usize, Token)>,
    next: usize,
    end: usize,
    depth: usize,
    patterns: usize,
    bound: Vec<String>,
    roots: Vec<Selector>,
}

impl Parser {
    fn peek(&self, ahead: usize) -> Option<&Token> {
        self.tokens.get(self.next + ahead).map(|(_, token)| token)
    }

    fn sees(&self, ahead: usize, text: &str) -> bool {
        match self.peek(ahead) {
            Some(Token::Word(word)) => word == text,
            Some(Token::Mark(mark)) => *mark == text,
            Some(Token::Quoted(_)) | None => false,
        }
    }

    fn take(&mut self, text: &str) -> bool {
        let found = self.sees(0, text);
        self.next += usize::from(found);
        found
    }

    fn require(&mut self, text: &str, expected: &'static str) -> Result<()> {
        if self.take(text) { Ok(()) } else { Err(self.expected(expected)) }
    }

    fn expected(&self, expected: &'static str) -> FilterError {
        FilterError::Syntax { at: self.tokens.get(self.next).map_or(self.end, |(at, _)| *at), expected }
    }

    fn or(&mut self) -> Result<Expression> {
        self.joined("or", Self::and).map(Expression::Or)
    }

    fn and(&mut self) -> Result<Expression> {
        self.joined("and", Self::nested).map(Expression::And)
    }

    fn joined(&mut self, word: &str, part: fn(&mut Self) -> Result<Expression>) -> Result<Vec<Expression>> {
        let mut parts = vec![part(self)?];
        while self.take(word) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn nested(&mut self) -> Result<Expression> {
        if self.depth == MAX_DEPTH {
            return Err(FilterError::Limit(MAX_DEPTH, "levels of nesting"));
        }
        self.depth += 1;
        let expression = self.unary();
        self.depth -= 1;
        expression
    }

    fn unary(&mut self) -> Result<Expression> {
        let before_in = self.sees(1, "in") || (self.sees(1, "not") && self.sees(2, "in"));
        if before_in && !self.sees(0, "(") {
            self.membership()
        } else if self.take("not") {
            Ok(Expression::Not(self.nested()?.into()))
        } else if self.take("(") {
            let inner = self.or()?;
            self.require(")", "`)`").map(|()| inner)
        } else if self.take("any") {
            self.each(false)
        } else if self.take("all") {
            self.each(true)
        } else {
            self.comparison()
        }
    }

    fn membership(&mut self) -> Result<Expression> {
        let value = self.value()?;
        let negated = self.take("not");
        self.require("in", "`in`")?;
        Ok(negate(negated, Expression::Test(self.selector()?, Test::Contains(value))))
    }

    fn comparison(&mut self) -> Result<Expression> {
        let selector = self.selector()?;
        let (negated, test) = if self.take("==") {
            (false, Test::Equals(self.value()?))
        } else if self.take("!=") {
            (true, Test::Equals(self.value()?))
        } else if self.take("is") {
            (self.take("not"), self.quality()?)
        } else {
            (self.take("not"), self.search()?)
        };
        Ok(negate(negated, Expression::Test(selector, test)))
    }

    fn quality(&mut self) -> Result<Test> {
        if self.take("nil") {
            return Ok(Test::Nil);
        }
        self.require("empty", "`empty` or `nil`").map(|()| Test::Empty)
    }

    fn search(&mut self) -> Result<Test> {
        if self.take("contains") {
            return self.value().map(Test::Contains);
        }
        self.require("matches", "one of ==, !=, in, contains, matches and is")?;
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS {
            return Err(FilterError::Limit(MAX_PATTERNS, "regular expressions"));
        }
        let compiled = RegexBuilder::new(&self.value()?).size_limit(MAX_COMPILED_PATTERN_BYTES).build();
        compiled.map(Test::Matches).map_err(|error| FilterError::Pattern(error.to_string()))
    }

    fn each(&mut self, all: bool) -> Result<Expression> {
        let collection = self.selector()?;
        self.require("as", "`as`")?;
        let outer = self.bound.len();
        let first = self.bind()?;
        let names = if self.take(",") { Names::Two(first, self.bind()?) } else { Names::One(first) };
        self.require("{", "`{`")?;
        let body = self.or()?.into();
        self.require("}", "`}`")?;
        self.bound.truncate(outer);
        Ok(Expression::Each { all, collection, names, body })
    }

    fn bind(&mut self) -> Result<String> {
        let name = self.value()?;
        self.bound.push(name.clone());
        Ok(name)
    }

    fn value(&mut self) -> Result<String> {
        let Some(Token::Word(text) | Token::Quoted(text)) = self.peek(0).cloned() else {
            return Err(self.expected("a value"));
        };
        self.next += 1;
        Ok(text)
    }

    fn selector(&mut self) -> Result<Selector> {
        let mut selector: Selector = match self.peek(0) {
            Some(Token::Word(word)) if word.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                word.split('.').map(str::to_owned).collect()
            }
            Some(Token::Quoted(pointer)) if pointer.starts_with('/') => {
                pointer.split('/').skip(1).map(|part| part.replace("~1", "/").replace("~0", "~")).collect()
            }
            _ => return Err(self.expected("a selector such as Meta.owner")),
        };
        self.next += 1;
        while self.take("[") {
            selector.push(self.value()?);
            self.require("]", "`]`")?;
            if let Some(Token::Word(word)) = self.peek(0)
                && let Some(rest) = word.strip_prefix('.')
            {
                selector.extend(rest.split('.').map(str::to_owned));
                self.next += 1;
            }
        }
        if !selector.first().is_some_and(|first| self.bound.contains(first)) {
            self.roots.push(selector.clone());
        }
        Ok(selector)
    }
}

fn negate(negated: bool, expression: Expression) -> Expression {
    if negated { Expression::Not(expression.into()) } else { expression }
}
