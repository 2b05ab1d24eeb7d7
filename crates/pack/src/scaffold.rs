//! The files that a new pack, registry or variable file starts with.

use crate::error::{Error, Result};
use crate::values::Variable;

const PACK: [(&str, &str); 6] = [
    ("README.md", include_str!("scaffold/README.md")),
    ("metadata.hcl", include_str!("scaffold/metadata.hcl")),
    ("variables.hcl", include_str!("scaffold/variables.hcl")),
    ("outputs.tpl", include_str!("scaffold/outputs.tpl")),
    ("templates/_helpers.tpl", include_str!("scaffold/_helpers.tpl")),
    ("templates/PACK_NAME.nomad.tpl", include_str!("scaffold/job.nomad.tpl")),
];

fn check(name: &str) -> Result<()> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match is_word && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        true => Ok(()),
        false => Err(Error::Refused(format!("{name:?} cannot be a name: use letters, digits, `_` and `-`"))),
    }
}

/// The paths and texts of a pack that runs one job.
pub fn new_pack(name: &str) -> Result<Vec<(String, String)>> {
    let fill = |text: &str| text.replace("PACK_NAME", name);
    check(name).map(|()| PACK.map(|(path, text)| (format!("{name}/{}", fill(path)), fill(text))).into())
}

/// The paths and texts of a registry that holds one such pack.
pub fn new_registry(name: &str) -> Result<Vec<(String, String)>> {
    check(name)?;
    let readme = format!("# {name}\n\nA registry of packs. Each is a folder under `packs`.\n");
    let pack = new_pack("hello")?.into_iter().map(|(path, text)| (format!("{name}/packs/{path}"), text));
    Ok([(format!("{name}/README.md"), readme)].into_iter().chain(pack).collect())
}

/// A variable file that describes every variable and sets none.
pub fn variable_file(variables: &[Variable]) -> String {
    let describe = |variable: &Variable| {
        let kind = variable.kind.as_ref().map(|kind| format!("Type: {kind}"));
        let required = variable.default.is_none().then(|| "It has no default, so it must be set.".to_owned());
        let setting = format!("{} = {}", variable.name, variable.default.as_deref().unwrap_or_default());
        let parts = [Some(variable.description.clone()), kind, required, Some(setting)];
        let lines = parts.iter().flatten().flat_map(|part| part.lines());
        lines.map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect::<String>()
    };
    variables.iter().map(describe).collect::<Vec<_>>().join("\n")
}
