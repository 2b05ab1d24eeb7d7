//! `locals` blocks, whose values may refer to each other in any order.

use std::collections::{BTreeMap, BTreeSet};

use super::{Abort, At, Evaluator};
use crate::Diagnostic;
use crate::syntax::{Attribute, Block};

impl Evaluator<'_> {
    pub(super) fn define_locals(&mut self, blocks: &[Block]) -> Result<(), Abort> {
        let mut pending = BTreeMap::new();
        for block in blocks {
            self.expect_plain(block);
            for local in &block.body.attributes {
                if pending.insert(local.name.text.as_str(), local).is_some() {
                    let message = format!(
                        "the local `{}` is defined again; this value is the one used",
                        local.name.text
                    );
                    self.diagnostics.push(Diagnostic::warning(message).at(local.name.span));
                }
            }
        }
        let in_order = blocks.iter().flat_map(|block| &block.body.attributes);
        for name in in_order.map(|local| local.name.text.as_str()) {
            if let Some(local) = pending.remove(name) {
                self.define_with_dependencies(local, &mut pending)?;
            }
        }
        Ok(())
    }

    /// Checks a block that holds nothing but `name = value` lines.
    pub(super) fn expect_plain(&mut self, block: &Block) {
        let kind = &block.kind.text;
        if let Some(label) = block.labels.first() {
            self.diagnostics.push(Diagnostic::error(format!("`{kind}` takes no label")).at(label.span));
        }
        for inner in &block.body.blocks {
            let error = Diagnostic::error(format!("`{kind}` holds no blocks")).at(inner.kind.span);
            self.diagnostics.push(error.help("make it a map").fix(format!("{} =", inner.kind.text)));
        }
    }

    /// Goes depth first on a stack of its own, since a chain of locals can be as long as the file.
    fn define_with_dependencies<'t>(
        &mut self,
        first: &'t Attribute,
        pending: &mut BTreeMap<&'t str, &'t Attribute>,
    ) -> Result<(), Abort> {
        let mut path = vec![(first, first.locals_used.iter())];
        let mut on_path = BTreeSet::from([first.name.text.as_str()]);
        while let Some((local, used)) = path.last_mut() {
            let local = *local;
            match used.next().map(|name| (name, pending.remove(name.as_str()))) {
                Some((name, Some(next))) => {
                    on_path.insert(name);
                    path.push((next, next.locals_used.iter()));
                }
                Some((name, None)) if on_path.contains(name.as_str()) && !self.locals.contains_key(name) => {
                    self.budget.work(path.len()).at(local.name.span)?;
                    let cycle = path
                        .iter()
                        .map(|(local, _)| local.name.text.as_str())
                        .skip_while(|step| step != name);
                    let cycle: Vec<&str> = cycle.chain([name.as_str()]).collect();
                    let error = Diagnostic::error(format!("the local `{name}` depends on itself"))
                        .at(local.value.span);
                    self.diagnostics.push(error.label(cycle.join(" -> ")));
                    self.locals.insert(name.clone(), None);
                }
                Some(_) => {}
                None => {
                    if !self.locals.contains_key(&local.name.text) {
                        let value = self.settle(self.value(&local.value, None))?;
                        self.locals.insert(local.name.text.clone(), value);
                    }
                    on_path.remove(local.name.text.as_str());
                    path.pop();
                }
            }
        }
        Ok(())
    }
}
