//! Writes the code for one struct.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Expr, Field, FieldsNamed, GenericArgument, Ident, ItemStruct, Lit, PathArguments, Type};

use crate::options::Options;

pub(crate) fn expand(input: &ItemStruct) -> syn::Result<TokenStream> {
    let name = &input.ident;
    let draft = format_ident!("{name}Draft");
    let draft_doc = format!("A [`{name}`] as it was written: every field is optional and unchecked.");
    let shared = Options::default().extended(&input.attrs)?;
    let extra = draft_only_fields(input)?;
    let stored = input.fields.len();

    let (mut names, mut rows, mut defaults, mut draft_fields) = (vec![], vec![], vec![], vec![]);
    for (index, field) in input.fields.iter().chain(&extra).enumerate() {
        let ident =
            field.ident.as_ref().ok_or_else(|| syn::Error::new_spanned(field, "a field needs a name"))?;
        let options = shared.extended(&field.attrs)?;
        let rule = match &options.on_change {
            Some(on_change) => rule(name, on_change),
            None if index >= stored => quote!(Rule::Always(crate::Effect::None)),
            None => return Err(syn::Error::new_spanned(ident, "say what a change does: `on_change = ...`")),
        };
        let ty = without_option(&field.ty);
        let docs = field.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        draft_fields.push(quote!(#(#docs)* pub #ident: Option<<#ty as crate::schema::Spec>::Draft>));
        rows.push(row(ident, ty, &options, &rule));
        defaults.push(default_value(ty, options.default.as_ref())?);
        names.push(ident);
    }
    let (stored_names, defaults) = (&names[..stored], &defaults[..stored]);

    Ok(quote! {
        #[doc = #draft_doc]
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct #draft { #(#draft_fields,)* }

        const _: () = {
            use crate::schema::{Field, Flags, Rule, Spec};
            static FIELDS: &[Field] = &[#(#rows,)*];
            impl Default for #name {
                fn default() -> Self {
                    Self { #(#stored_names: #defaults,)* }
                }
            }
            impl Spec for #name {
                type Draft = #draft;
            }
            crate::schema::record!(#name, #name, FIELDS, false, #(#stored_names)*);
            crate::schema::record!(#draft, #name, FIELDS, true, #(#names)*);
            crate::json::serde_for_record!(#name);
        };
    })
}

fn draft_only_fields(input: &ItemStruct) -> syn::Result<Vec<Field>> {
    let mut fields = vec![];
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("draft_only")) {
        let tokens = &attribute.meta.require_list()?.tokens;
        fields.extend(syn::parse2::<FieldsNamed>(quote!({ #tokens }))?.named);
    }
    Ok(fields)
}

fn row(ident: &Ident, ty: &Type, options: &Options, rule: &TokenStream) -> TokenStream {
    let json = options.json.clone().unwrap_or_else(|| pascal_case(&ident.to_string()));
    let hcl = options.hcl.clone().unwrap_or_else(|| ident.to_string());
    let diff = options.diff.as_ref().unwrap_or(&json);
    let flags = &options.flags;
    quote! {
        Field {
            json: #json,
            hcl: #hcl,
            diff: #diff,
            shape: <#ty as Spec>::SHAPE,
            rule: #rule,
            flags: Flags { #(#flags: true,)* ..Flags::NONE },
        }
    }
}

/// An effect is capitalised and a function is not.
fn rule(owner: &Ident, on_change: &Ident) -> TokenStream {
    if on_change.to_string().starts_with(char::is_uppercase) {
        quote!(Rule::Always(crate::Effect::#on_change))
    } else {
        quote!(Rule::Depends(|old, new| {
            #on_change(crate::schema::downcast::<#owner>(old), crate::schema::downcast::<#owner>(new))
        }))
    }
}

fn default_value(ty: &Type, default: Option<&Expr>) -> syn::Result<TokenStream> {
    let Some(default) = default else { return Ok(quote!(Default::default())) };
    let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = default else { return Ok(quote!(#default)) };
    if !matches!(ty, Type::Path(path) if path.path.is_ident("Duration")) {
        return Ok(quote!(#text.to_owned()));
    }
    let seconds = seconds(&text.value())
        .ok_or_else(|| syn::Error::new_spanned(text, "write a whole number and one of s, m and h"))?;
    Ok(quote!(Duration::from_secs(#seconds)))
}

fn seconds(text: &str) -> Option<i64> {
    [("s", 1), ("m", 60), ("h", 3600)]
        .into_iter()
        .find_map(|(unit, size)| text.strip_suffix(unit)?.parse::<i64>().ok()?.checked_mul(size))
}

fn without_option(ty: &Type) -> &Type {
    if let Type::Path(path) = ty
        && let Some(last) = path.path.segments.last()
        && last.ident == "Option"
        && let PathArguments::AngleBracketed(arguments) = &last.arguments
        && let Some(GenericArgument::Type(inner)) = arguments.args.first()
    {
        return inner;
    }
    ty
}

fn pascal_case(name: &str) -> String {
    let capitalised = |word: &str| match word {
        "id" | "mb" | "cpu" | "tls" | "dns" | "ttl" | "grpc" | "csi" | "ui" | "url" | "ip" | "tcp" => {
            word.to_uppercase()
        }
        _ => word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect(),
    };
    name.split('_').map(capitalised).collect()
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::*;

    #[test]
    fn a_field_without_an_effect_is_refused() {
        let error = expand(&parse_quote!(
            struct Task {
                #[spec(default = "5s")]
                kill_timeout: Duration,
            }
        ));
        assert!(error.unwrap_err().to_string().contains("on_change"));
    }

    #[test]
    fn json_keys_follow_gos_capitals() {
        assert_eq!(pascal_case("memory_max_mb"), "MemoryMaxMB");
        assert_eq!(pascal_case("l_target"), "LTarget");
    }

    #[test]
    fn a_default_duration_needs_a_unit() {
        assert_eq!(seconds("5m"), Some(300));
        assert_eq!(seconds("5"), None);
    }
}
