//! Bodies, and the expansion of `dynamic` blocks.

use std::collections::BTreeMap;

use super::{Abort, At, Binding, Evaluated, Evaluator, Scope};
use crate::limits::VALUE_BYTES;
use crate::syntax::{self, Expr, Kind};
use crate::{Attribute, Block, Body, Diagnostic, Label, Value};

/// What a block or an attribute counts for: a decoder makes a large struct of each.
const ITEM_STEPS: usize = 4;
const BLOCK_BYTES: usize = 32 * VALUE_BYTES;

/// A `dynamic` block whose form has been checked.
struct Dynamic<'a> {
    kind: &'a Label,
    iterator: &'a str,
    elements: Vec<(Value, Value)>,
    labels: Option<&'a Expr>,
    content: &'a syntax::Body,
}

impl Evaluator<'_> {
    pub(super) fn body(&mut self, body: &syntax::Body, scope: Scope<'_>) -> Result<Body, Abort> {
        let mut result = Body::default();
        for attribute in &body.attributes {
            result.attributes.push(self.attribute(attribute, scope)?);
        }
        for block in &body.blocks {
            if block.kind.text == "dynamic" {
                self.expand(block, scope, &mut result)?;
            } else {
                result.blocks.push(self.block(&block.kind, block.labels.clone(), &block.body, scope)?);
            }
        }
        Ok(result)
    }

    fn attribute(&mut self, attribute: &syntax::Attribute, scope: Scope<'_>) -> Result<Attribute, Abort> {
        let syntax::Attribute { name, value: expr, .. } = attribute;
        self.pay_for(name)?;
        let value = self.settle(self.value(expr, scope))?;
        value.as_ref().map(crate::limits::weight).transpose().at(expr.span)?;
        Ok(Attribute { name: name.text.clone(), name_span: name.span, value, value_span: expr.span })
    }

    fn block(
        &mut self,
        kind: &Label,
        labels: Vec<Label>,
        body: &syntax::Body,
        scope: Scope<'_>,
    ) -> Result<Block, Abort> {
        self.budget.allocate(BLOCK_BYTES).at(kind.span)?;
        labels.iter().chain([kind]).try_for_each(|name| self.pay_for(name))?;
        Ok(Block { kind: kind.text.clone(), labels, body: self.body(body, scope)?, span: kind.span })
    }

    fn pay_for(&self, name: &Label) -> Result<(), Abort> {
        self.budget.work(ITEM_STEPS).and_then(|()| self.budget.allocate(name.text.len())).at(name.span)
    }

    fn expand(&mut self, block: &syntax::Block, scope: Scope<'_>, into: &mut Body) -> Result<(), Abort> {
        let items = 1 + block.body.attributes.len() + block.body.blocks.len();
        self.budget.work(items * super::FAILURE_STEPS).at(block.kind.span)?;
        self.expect_only(&block.body, "a `dynamic` block", &["for_each", "iterator", "labels"], &["content"]);
        let Some(dynamic) = self.settle(self.dynamic(block, scope))? else {
            into.incomplete = true;
            return Ok(());
        };
        for (key, value) in dynamic.elements {
            let element = Value::Map(BTreeMap::from([("key".to_owned(), key), ("value".to_owned(), value)]));
            let binding = Binding { name: dynamic.iterator, value: &element, outer: scope };
            let labels = dynamic.labels.map_or(Ok(Vec::new()), |labels| self.labels(labels, Some(&binding)));
            match self.settle(labels)? {
                Some(labels) => {
                    into.blocks.push(self.block(dynamic.kind, labels, dynamic.content, Some(&binding))?)
                }
                None => into.incomplete = true,
            }
        }
        Ok(())
    }

    fn dynamic<'b>(&self, block: &'b syntax::Block, scope: Scope<'_>) -> Evaluated<Dynamic<'b>> {
        let kind = block.only_label()?;
        let iterator = match block.body.get("iterator") {
            None => &kind.text,
            Some(Expr { kind: Kind::Reference(name, keys), .. }) if keys.is_empty() => name,
            Some(other) => {
                return Err(Diagnostic::error("`iterator` takes one name, without quotes")
                    .at(other.span)
                    .into());
            }
        };
        let mut contents = block.body.blocks.iter().filter(|inner| inner.kind.text == "content");
        let (Some(content), None) =
            (contents.next().filter(|content| content.labels.is_empty()), contents.next())
        else {
            let error =
                Diagnostic::error("a `dynamic` block needs exactly one `content` block, with no label");
            return Err(error.at(block.kind.span).into());
        };
        let elements = self.elements(block.required("for_each")?, scope)?;
        Ok(Dynamic { kind, iterator, elements, labels: block.body.get("labels"), content: &content.body })
    }

    fn labels(&self, list: &Expr, scope: Scope<'_>) -> Evaluated<Vec<Label>> {
        let texts = self.value(list, scope)?.to_texts().at(list.span)?;
        Ok(texts.into_iter().map(|text| Label { text, span: list.span }).collect())
    }
}
