//! [`Node`] for the types of which the model is built.

use std::collections::BTreeMap;

use super::{List, Map, Misfit, Node, Number, Shape, Slot, Spec, Text, View};
use crate::Duration;

macro_rules! leaf {
    ($type:ty, $draft:ty, $shape:ident, |$value:ident| $view:expr) => {
        impl Spec for $type {
            type Draft = $draft;
            const SHAPE: Shape = Shape::$shape;
        }

        impl Node for $type {
            fn view(&self) -> View<'_> {
                let $value = self;
                View::$shape($view)
            }

            fn slot(&mut self) -> Slot<'_> {
                Slot::$shape(self)
            }
        }
    };
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        leaf!($type, i64, Number, |value| i64::try_from(i128::from(*value)).unwrap_or(i64::MAX));

        impl Number for $type {
            fn set(&mut self, found: i64) -> Result<(), Misfit> {
                let (min, max) = (Self::MIN.into(), i128::from(Self::MAX).min(i64::MAX.into()));
                *self = i128::from(found).try_into().map_err(|_| Misfit::Range { found, min, max })?;
                Ok(())
            }
        }
    )*};
}

numbers!(u16 u32 u64 i32 i64);
leaf!(bool, bool, Bool, |value| *value);
leaf!(Duration, Duration, Duration, |value| *value);
leaf!(String, String, Text, |value| value.as_str().into());
leaf!(serde_json::Value, serde_json::Value, Any, |value| value);
leaf!(crate::Payload, String, Text, |value| value.to_base64().into());

impl Text for String {
    fn set(&mut self, text: &str) -> Result<(), Misfit> {
        text.clone_into(self);
        Ok(())
    }
}

impl<T: Node + Default> Node for Option<T> {
    fn view(&self) -> View<'_> {
        self.as_ref().map_or(View::Absent, Node::view)
    }

    fn slot(&mut self) -> Slot<'_> {
        self.get_or_insert_default().slot()
    }
}

impl<T: Spec> Spec for Vec<T> {
    type Draft = Vec<T::Draft>;
    const SHAPE: Shape = Shape::List;
}

impl<T: Node + Default> Node for Vec<T> {
    fn view(&self) -> View<'_> {
        let mut items = Vec::with_capacity(self.len());
        for item in self {
            items.push(item.view());
        }
        View::List(items)
    }

    fn slot(&mut self) -> Slot<'_> {
        Slot::List(self)
    }
}

impl<T: Node + Default> List for Vec<T> {
    fn clear(&mut self) {
        Vec::clear(self);
    }

    fn count(&self) -> usize {
        self.len()
    }

    fn items_mut(&mut self) -> Vec<&mut dyn Node> {
        self.iter_mut().map(|item| item as &mut dyn Node).collect()
    }

    fn grow(&mut self) -> &mut dyn Node {
        // Most lists hold one item, and a server keeps them for as long as the job exists.
        if self.is_empty() {
            self.reserve_exact(1);
        }
        self.push_mut(T::default())
    }
}

impl<T: Spec> Spec for BTreeMap<String, T> {
    type Draft = BTreeMap<String, T::Draft>;
    const SHAPE: Shape = Shape::Map;
}

impl<T: Node + Default> Node for BTreeMap<String, T> {
    fn view(&self) -> View<'_> {
        View::Map(self.iter().map(|(key, value)| (key.as_str(), value.view())).collect())
    }

    fn slot(&mut self) -> Slot<'_> {
        Slot::Map(self)
    }
}

impl<T: Node + Default> Map for BTreeMap<String, T> {
    fn clear(&mut self) {
        BTreeMap::clear(self);
    }

    fn shape(&self) -> Shape {
        match T::default().view() {
            View::Record(_) => Shape::Record,
            View::Any(_) => Shape::Any,
            View::List(_) => Shape::List,
            _ => Shape::Text,
        }
    }

    fn remove(&mut self, key: &str) -> bool {
        BTreeMap::remove(self, key).is_some()
    }

    fn at(&mut self, key: &str) -> &mut dyn Node {
        self.entry(key.to_owned()).or_default()
    }
}

/// Implements [`Node`] and [`Record`](super::Record) for a derived struct.
macro_rules! record {
    ($type:ty, $stored:ty, $table:ident, $is_draft:literal, $($field:ident)*) => {
        impl $crate::schema::Node for $type {
            fn view(&self) -> $crate::schema::View<'_> {
                $crate::schema::View::Record(self)
            }

            fn slot(&mut self) -> $crate::schema::Slot<'_> {
                $crate::schema::Slot::Record(self)
            }
        }

        impl $crate::schema::Record for $type {
            fn table(&self) -> &'static [$crate::schema::Field] {
                $table
            }

            fn is_draft(&self) -> bool {
                $is_draft
            }

            fn defaults(&self) -> Box<dyn $crate::schema::Record> {
                Box::new(<$stored>::default())
            }

            fn values(&self) -> Vec<&dyn $crate::schema::Node> {
                vec![$(&self.$field),*]
            }

            fn values_mut(&mut self) -> Vec<&mut dyn $crate::schema::Node> {
                vec![$(&mut self.$field),*]
            }
        }
    };
}

/// Declares a closed set of words. The first is the default.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident {
        $(#[$first_doc:meta])* $first:ident = $first_text:literal,
        $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $(#[$first_doc])*
            #[default]
            $first,
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            /// The word as a job file spells it.
            pub const fn as_str(self) -> &'static str {
                match self {
                    Self::$first => $first_text,
                    $(Self::$variant => $text,)*
                }
            }
        }

        const _: () = {
            use $crate::schema::{Misfit, Node, Shape, Slot, Spec, Text, View};

            impl std::str::FromStr for $name {
                type Err = Misfit;

                fn from_str(text: &str) -> Result<Self, Misfit> {
                    match text {
                        $first_text => Ok(Self::$first),
                        $($text => Ok(Self::$variant),)*
                        _ => Err(Misfit::Word { found: text.to_owned(), allowed: &[$first_text, $($text),*] }),
                    }
                }
            }

            impl std::fmt::Display for $name {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    f.pad(self.as_str())
                }
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    serializer.serialize_str(self.as_str())
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    match Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty()) {
                        Some(text) => text.parse().map_err(serde::de::Error::custom),
                        None => Ok("".parse().unwrap_or_default()),
                    }
                }
            }

            impl Spec for $name {
                type Draft = String;
                const SHAPE: Shape = Shape::Text;
            }

            impl Node for $name {
                fn view(&self) -> View<'_> {
                    View::Text(self.as_str().into())
                }

                fn slot(&mut self) -> Slot<'_> {
                    Slot::Text(self)
                }
            }

            impl Text for $name {
                fn set(&mut self, text: &str) -> Result<(), Misfit> {
                    match text.parse() {
                        Ok(word) => *self = word,
                        Err(_) if text.is_empty() => {}
                        Err(misfit) => return Err(misfit),
                    }
                    Ok(())
                }
            }
        };
    };
}

pub(crate) use {record, words};
