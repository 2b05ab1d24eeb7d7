//! `#[derive(Spec)]`, which turns one declaration of a job's field into all its forms.
//!
//! The output is a table of the fields, a draft type and a few accessors. All logic is in
//! `yurta-job`, the only crate in which the derive works.

mod expand;
mod options;

use proc_macro::TokenStream;

/// Derives `Default`, serde, the all-optional `<Name>Draft` and the table that drives the rest.
///
/// On a field, `#[spec(...)]` takes:
///
/// | Option | Meaning |
/// |---|---|
/// | `on_change = E` | Required. An `Effect`, or a `fn(Option<&Self>, Option<&Self>) -> Effect`. |
/// | `default = V` | The value when none is given. Durations are written `"5s"`. |
/// | `json = "N"` | The JSON key, if not the field's name in PascalCase. |
/// | `hcl = "n"` | The HCL argument, if not the field's name. |
/// | `block`, `block = "n"` | In HCL it is a block. |
/// | `diff = "N"` | Its name in a plan, if not the JSON key. |
/// | other words | The switches of `yurta_job`'s `Flags`. |
///
/// On the struct, `on_change`, `nullable` and `omit_empty` apply to every field, and
/// `#[draft_only { ... }]` declares fields that a person may write but that are never stored.
#[proc_macro_derive(Spec, attributes(spec, draft_only))]
pub fn derive_spec(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::ItemStruct);
    expand::expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}
