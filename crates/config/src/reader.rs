//! Lays the keys of a file over the settings that earlier files left.

use std::collections::BTreeMap;

use yurta_hcl::{Attribute, Block, Body, Diagnostic, Diagnostics, Mismatch, Span, Value};

use crate::inert;
use crate::scalar::Scalar;

/// One key of a file.
#[derive(Clone, Copy)]
pub(crate) enum Item<'a> {
    Attribute(&'a Attribute),
    Block(&'a Block),
}

impl<'a> Item<'a> {
    pub(crate) fn all(body: &'a Body) -> impl Iterator<Item = Item<'a>> {
        body.attributes.iter().map(Item::Attribute).chain(body.blocks.iter().map(Item::Block))
    }

    pub(crate) fn name(self) -> &'a str {
        match self {
            Self::Attribute(attribute) => &attribute.name,
            Self::Block(block) => &block.kind,
        }
    }

    pub(crate) fn span(self) -> Span {
        match self {
            Self::Attribute(attribute) => attribute.name_span,
            Self::Block(block) => block.span,
        }
    }
}

/// Something that a key can set.
pub(crate) trait Setting {
    fn set(&mut self, item: Item<'_>, reader: &mut Reader);

    /// The dotted paths of the keys that it holds if it is at `path`.
    #[cfg(test)]
    fn keys(path: &str) -> Vec<String> {
        vec![path.to_owned()]
    }
}

/// A block with a fixed set of keys.
pub(crate) trait Section: Default {
    const KEYS: &[&str];

    /// Sets the field that `item` names, and says whether there is one.
    fn set_field(&mut self, item: Item<'_>, reader: &mut Reader) -> bool;
}

/// Declares a block: `field as "key": Type = default => parser,` where the key and the parser are optional.
/// Fields under `derived` have no key.
macro_rules! section {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$doc:meta])* $field:ident $(as $key:literal)?: $type:ty = $default:expr $(=> $parse:expr)?,)*
        }
        $(derived { $($(#[$derived_doc:meta])* $derived:ident: $derived_type:ty,)* })?
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq)]
        $visibility struct $name {
            $($(#[$doc])* $visibility $field: $type,)*
            $($($(#[$derived_doc])* $visibility $derived: $derived_type,)*)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* $($($derived: Default::default(),)*)? }
            }
        }

        impl $crate::reader::Section for $name {
            const KEYS: &[&str] = &[$($crate::reader::section!(@key $field $($key)?)),*];

            fn set_field(&mut self, item: $crate::reader::Item<'_>, reader: &mut $crate::reader::Reader) -> bool {
                match item.name() {
                    $(key if key == $crate::reader::section!(@key $field $($key)?) => {
                        $crate::reader::section!(@set self.$field, item, reader $(, $parse)?)
                    })*
                    _ => return false,
                }
                true
            }
        }

        impl $crate::reader::Setting for $name {
            fn set(&mut self, item: $crate::reader::Item<'_>, reader: &mut $crate::reader::Reader) {
                if let Some(body) = reader.body(item) {
                    reader.section(self, body);
                }
            }

            #[cfg(test)]
            fn keys(path: &str) -> Vec<String> {
                let at = |key: &str| format!("{path}.{key}").trim_start_matches('.').to_owned();
                [$($crate::reader::section!(
                    @keys $type, at($crate::reader::section!(@key $field $($key)?)) $(, $parse)?
                )),*].concat()
            }
        }
    };
    (@key $field:ident) => { stringify!($field) };
    (@key $field:ident $key:literal) => { $key };
    (@keys $type:ty, $path:expr) => { <$type as $crate::reader::Setting>::keys(&$path) };
    (@keys $type:ty, $path:expr, $parse:expr) => { vec![$path] };
    (@set $place:expr, $item:ident, $reader:ident) => { $crate::reader::Setting::set(&mut $place, $item, $reader) };
    (@set $place:expr, $item:ident, $reader:ident, $parse:expr) => { $reader.assign(&mut $place, $item, $parse) };
}
pub(crate) use section;

/// Switches that Nomad's merge can turn on but never off again.
const STICKY: [&str; 5] = ["server.enabled", "client.enabled", "acl.enabled", "tls.http", "tls.rpc"];

/// The state of reading, kept from one file to the next.
#[derive(Default)]
pub(crate) struct Reader {
    pub(crate) diagnostics: Diagnostics,
    /// Where each key was last given, by its dotted path.
    pub(crate) places: BTreeMap<String, Span>,
    /// The keys with no effect, by their dotted paths.
    pub(crate) inert: BTreeMap<String, Span>,
    /// The blocks around the current key. It leaves out labels that the user chooses.
    path: Vec<String>,
}

impl Reader {
    pub(crate) fn path(&self) -> String {
        self.path.join(".")
    }

    pub(crate) fn error(&mut self, span: Span, message: String) {
        self.diagnostics.push(Diagnostic::error(message).at(span));
    }

    /// Runs `read` with `name` added to the path.
    pub(crate) fn within(&mut self, name: &str, read: impl FnOnce(&mut Self)) {
        self.path.push(name.to_owned());
        read(self);
        self.path.pop();
    }

    pub(crate) fn section<S: Section>(&mut self, section: &mut S, body: &Body) {
        for item in Item::all(body) {
            self.within(item.name(), |reader| {
                if !section.set_field(item, reader) {
                    reader.foreign(item, S::KEYS);
                }
            });
        }
    }

    /// Deals with a key that no field holds: it is inert or unknown.
    pub(crate) fn foreign(&mut self, item: Item<'_>, siblings: &[&str]) {
        let path = self.path();
        let parent = path.strip_suffix(item.name()).unwrap_or_default().trim_end_matches('.');
        if inert::is_key(&path) {
            self.inert.insert(path, item.span());
        } else if inert::is_block(&path) {
            for inner in self.body(item).into_iter().flat_map(Item::all) {
                self.within(inner.name(), |reader| reader.foreign(inner, &[]));
            }
        } else {
            let name = item.name();
            let place = if parent.is_empty() { String::new() } else { format!(" in `{parent}`") };
            let known = siblings.iter().copied().chain(inert::children(parent));
            let error = Diagnostic::error(format!("unknown key `{name}`{place}")).at(item.span());
            self.diagnostics.push(error.suggesting(name, known));
        }
    }

    /// The body of a block that takes no label.
    pub(crate) fn body<'a>(&mut self, item: Item<'a>) -> Option<&'a Body> {
        let name = item.name();
        match item {
            Item::Block(block) => match block.labels.first() {
                None => return Some(&block.body),
                Some(label) => self.error(label.span, format!("`{name}` takes no label")),
            },
            Item::Attribute(attribute) if attribute.value.as_ref().is_some_and(is_nothing) => {}
            Item::Attribute(_) => {
                self.error(item.span(), format!("`{name}` is a block: write `{name} {{ ... }}`"))
            }
        }
        None
    }

    /// The names and bodies of a block that takes one label, which JSON writes as one more level.
    pub(crate) fn labelled<'a>(&mut self, item: Item<'a>) -> Vec<(&'a str, Span, &'a Body)> {
        match item {
            Item::Block(Block { labels, body, .. }) if labels.len() == 1 => {
                labels.iter().map(|label| (label.text.as_str(), label.span, body)).collect()
            }
            Item::Block(Block { labels, body, .. }) if labels.is_empty() && body.attributes.is_empty() => {
                body.blocks.iter().map(|inner| (inner.kind.as_str(), inner.span, &inner.body)).collect()
            }
            Item::Attribute(attribute) if attribute.value.as_ref().is_some_and(is_nothing) => Vec::new(),
            _ => {
                let name = item.name();
                self.error(
                    item.span(),
                    format!("`{name}` takes one label: write `{name} \"NAME\" {{ ... }}`"),
                );
                Vec::new()
            }
        }
    }

    /// Sets `place` from an attribute. As in Nomad, an empty string leaves it as it is.
    pub(crate) fn assign<T>(
        &mut self,
        place: &mut T,
        item: Item<'_>,
        parse: impl FnOnce(&Value) -> Result<T, Mismatch>,
    ) {
        let path = self.path();
        let Item::Attribute(attribute) = item else {
            return self
                .error(item.span(), format!("`{path}` is not a block: write `{} = ...`", item.name()));
        };
        if attribute.value == Some(Value::from("")) && !path.starts_with("client.options.") {
            return;
        }
        if let Some(value) = attribute.read(&mut self.diagnostics, parse) {
            *place = value;
            self.places.insert(path, attribute.value_span);
        }
    }
}

fn is_nothing(value: &Value) -> bool {
    value.is_null() || value.to_list().is_ok_and(|items| items.is_empty())
}

impl<T: Scalar> Setting for T {
    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        reader.assign(self, item, T::parse);
    }
}

impl Setting for bool {
    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        let (before, path) = (*self, reader.path());
        let place = reader.places.get(&path).copied();
        reader.assign(self, item, Value::to_bool);
        if before && !*self && STICKY.contains(&path.as_str()) {
            *self = true;
            reader.places.extend(place.map(|place| (path.clone(), place)));
            let message = format!("`{path} = false` does not undo an earlier `true`");
            reader.diagnostics.push(Diagnostic::warning(message).at(item.span()));
        }
    }
}

impl Setting for Vec<String> {
    /// A later list replaces an earlier one, except that the servers of all files count.
    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        let earlier = if reader.path() == "client.servers" { self.clone() } else { Vec::new() };
        reader.assign(self, item, |value| Ok([earlier, value.to_texts()?].concat()));
    }
}

impl Setting for BTreeMap<String, String> {
    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        let Some(body) = reader.body(item) else { return };
        for block in &body.blocks {
            reader.error(
                block.span,
                format!("`{}` holds only strings, and `{}` is a block", item.name(), block.kind),
            );
        }
        for attribute in &body.attributes {
            let text = attribute.read(&mut reader.diagnostics, Value::to_text);
            self.extend(text.map(|text| (attribute.name.clone(), text)));
        }
    }
}

impl<S: Section + Setting> Setting for BTreeMap<String, S> {
    #[cfg(test)]
    fn keys(path: &str) -> Vec<String> {
        S::keys(path)
    }

    /// A later block replaces an earlier one of the same name.
    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        for (name, span, body) in reader.labelled(item) {
            let mut section = S::default();
            reader.section(&mut section, body);
            reader.places.insert(format!("{} {name}", reader.path()), span);
            self.insert(name.to_owned(), section);
        }
    }
}
