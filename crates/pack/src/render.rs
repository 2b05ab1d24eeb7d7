//! Runs the templates of a pack and its dependencies.

use serde_json::{Map, Value as Json, json};
use yurta_hcl::{Diagnostic, Diagnostics, FileId, Span};
use yurta_template::{Library, Origin, PackError, PackHost, Traced};

use crate::error::{Error, Result};
use crate::load::{Pack, Part};
use crate::values::Values;

/// What a rendered file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Job,
    /// It is only rendered.
    Auxiliary,
    /// It is shown after a deployment.
    Outputs,
}

/// The output of one template.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// Such as `shop/web.nomad`, or `shop/cache/redis.nomad` for a dependency.
    pub name: String,
    pub role: Role,
    pub(crate) template: FileId,
    pub(crate) traced: Traced,
    /// The files that `traced` counts.
    pub(crate) files: Vec<FileId>,
}

impl Rendered {
    /// What the template gave.
    pub fn text(&self) -> &str {
        &self.traced.text
    }
}

impl Pack {
    /// Renders the files that have one of `roles`, and leaves out those that come out blank. The files of a
    /// dependency come before those of the pack that needs it.
    pub fn render(&self, values: &Values, roles: &[Role], host: &dyn PackHost) -> Result<Vec<Rendered>> {
        let (mut rendered, mut found) = (Vec::new(), Diagnostics::new());
        for part in self.root.all() {
            // Its own definitions come last, so that they win.
            let others = self.root.all().into_iter().filter(|other| other.path != part.path);
            let named: Vec<_> = others.chain([part]).flat_map(|part| self.files(part)).collect();
            let files: Vec<_> = named.iter().map(|(_, file)| *file).collect();
            let library =
                Library::parse(named.iter().map(|(name, file)| (name.as_str(), self.sources.text(*file))));
            let library = library.map_err(|error| {
                Error::Invalid(self.place(&error, &files).render(&self.sources, self.style))
            })?;
            for (name, template) in self.files(part) {
                let Some(role) = role(part, &name, template).filter(|role| roles.contains(role)) else {
                    continue;
                };
                match library.render(&name, context(part, values), host) {
                    Ok(traced) if traced.text.trim().is_empty() => {}
                    Ok(traced) => {
                        let name = name.replacen("/templates/", "/", 1);
                        let name = name
                            .strip_suffix(".tpl")
                            .filter(|_| role != Role::Outputs)
                            .unwrap_or(&name)
                            .to_owned();
                        rendered.push(Rendered { name, role, template, traced, files: files.clone() });
                    }
                    Err(error) => found.push(self.place(&error, &files)),
                }
            }
        }
        self.check(&found).map(|()| rendered)
    }

    /// The templates of a part, by the names that `template` can call them by.
    fn files(&self, part: &Part) -> Vec<(String, FileId)> {
        let folder = [std::slice::from_ref(&self.root.metadata.name), &part.path].concat().join("/");
        let templates =
            part.templates.iter().map(|(name, file)| (format!("{folder}/templates/{name}"), *file));
        let outputs = part.outputs.filter(|_| part.path.is_empty());
        templates.chain(outputs.map(|file| (format!("{folder}/outputs.tpl"), file))).collect()
    }

    fn place(&self, error: &PackError, files: &[FileId]) -> Diagnostic {
        Diagnostic::error(error.kind.to_string()).at(self.word_at(error.origin, files))
    }

    pub(crate) fn word_at(&self, Origin { file, offset }: Origin, files: &[FileId]) -> Option<Span> {
        let file = *files.get(file)?;
        let text = self.sources.text(file);
        let start = text.floor_char_boundary(offset);
        let length = text[start..].find(|c: char| c.is_whitespace() || "])".contains(c));
        Some(Span::new(file, start..length.map_or(text.len(), |length| start + length)))
    }
}

/// `None` for a file of helpers.
fn role(part: &Part, name: &str, file: FileId) -> Option<Role> {
    match name.rsplit('/').next()? {
        _ if part.outputs == Some(file) => Some(Role::Outputs),
        name if name.starts_with('_') => None,
        name if name.ends_with(".nomad.tpl") => Some(Role::Job),
        _ => Some(Role::Auxiliary),
    }
}

/// The value of `.` in a part's templates. It serves both syntaxes: `var "x" .` and the older `.my.x`.
fn context(part: &Part, values: &Values) -> Json {
    let prefix = part.prefix();
    let own = values.variables.iter().filter(|variable| variable.prefix == prefix);
    let variables: Map<_, _> = own
        .filter_map(|it| Some((it.name.strip_prefix(&prefix)?.to_owned(), it.value.as_ref()?.to_json())))
        .collect();
    let mut meta = part.metadata.blocks.clone();
    if let Some(Json::Object(pack)) = meta.get_mut("pack") {
        pack.insert(
            "path".into(),
            json!(std::path::absolute(&part.folder).unwrap_or_default().to_string_lossy()),
        );
        pack.extend(part.path.last().map(|alias| ("alias".into(), json!(alias))));
    }
    let aliases: Vec<_> = part.dependencies.iter().filter_map(|it| it.path.last()).collect();
    // In the older syntax a dependency's variables are right under its name.
    let mut dot = if part.path.is_empty() { Map::new() } else { variables.clone() };
    dot.extend(["my", &part.metadata.name].map(|key| (key.to_owned(), json!(variables))));
    dot.insert("nomad_pack".into(), json!(meta));
    dot.extend(
        aliases.iter().zip(&part.dependencies).map(|(alias, it)| ((*alias).clone(), context(it, values))),
    );
    let tree: String =
        part.all().iter().rev().map(|it| format!(".{}\n", it.path[part.path.len()..].join("."))).collect();
    dot.insert(Library::OWN.into(), json!({"vars": variables, "meta": meta, "deps": aliases, "tree": tree}));
    Json::Object(dot)
}
