//! Reads `#[spec(...)]` attributes.

use syn::{Attribute, Expr, Ident, LitStr, Token};

/// What the attributes of one field, and of its struct, say.
#[derive(Clone, Default)]
pub(crate) struct Options {
    pub on_change: Option<Ident>,
    pub default: Option<Expr>,
    pub json: Option<String>,
    pub hcl: Option<String>,
    pub diff: Option<String>,
    /// Switches. An unknown one fails to compile as a field that `Flags` lacks.
    pub flags: Vec<Ident>,
}

impl Options {
    /// Adds the options in `attributes` to those inherited from the struct.
    pub(crate) fn extended(&self, attributes: &[Attribute]) -> syn::Result<Self> {
        let mut options = self.clone();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("spec")) {
            attribute.parse_nested_meta(|meta| {
                let name = meta.path.require_ident()?;
                let text = || Ok::<_, syn::Error>(Some(meta.value()?.parse::<LitStr>()?.value()));
                match name.to_string().as_str() {
                    "on_change" => options.on_change = Some(meta.value()?.parse()?),
                    "default" => options.default = Some(meta.value()?.parse()?),
                    "json" => options.json = text()?,
                    "hcl" => options.hcl = text()?,
                    "diff" => options.diff = text()?,
                    "plain" => options.flags.retain(|flag| flag != "nullable"),
                    "block" if meta.input.peek(Token![=]) => {
                        options.hcl = text()?;
                        options.flags.push(name.clone());
                    }
                    _ => options.flags.push(name.clone()),
                }
                Ok(())
            })?;
        }
        Ok(options)
    }
}
