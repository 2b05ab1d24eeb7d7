//! Older spellings in `client.options` and `client.template`, which Nomad still honours.

use yurta_hcl::{Attribute, Block, Body, Label, Value};

/// Each option that stands for a plugin's setting, with the plugin and the path in its `config`.
const PLUGIN_OPTIONS: [(&str, &str, &str); 12] = [
    ("driver.raw_exec.enable", "raw_exec", "enabled"),
    ("docker.endpoint", "docker", "endpoint"),
    ("docker.auth.config", "docker", "auth.config"),
    ("docker.auth.helper", "docker", "auth.helper"),
    ("docker.caps.allowlist", "docker", "allow_caps"),
    ("docker.cleanup.container", "docker", "gc.container"),
    ("docker.cleanup.image", "docker", "gc.image"),
    ("docker.cleanup.image.delay", "docker", "gc.image_delay"),
    ("docker.privileged.enabled", "docker", "allow_privileged"),
    ("docker.tls.cert", "docker", "tls.cert"),
    ("docker.volumes.enabled", "docker", "volumes.enabled"),
    ("docker.volumes.selinuxlabel", "docker", "volumes.selinuxlabel"),
];

/// Renames old options, and moves those about a driver into a `plugin` block ahead of the file's own.
pub(crate) fn modernise(mut file: Body) -> Body {
    let mut plugins: Vec<Block> = Vec::new();
    let clients = file.blocks.iter_mut().filter(|block| block.kind == "client");
    let templates =
        clients.flat_map(|client| &mut client.body.blocks).filter(|block| block.kind == "template");
    for setting in templates.flat_map(|template| &mut template.body.attributes) {
        setting.name = setting.name.replace("function_blacklist", "function_denylist");
    }
    let clients = file.blocks.iter_mut().filter(|block| block.kind == "client");
    for options in clients.flat_map(|client| &mut client.body.blocks).filter(|block| block.kind == "options")
    {
        options.body.attributes.retain_mut(|option| {
            option.name = option.name.replace(".whitelist", ".allowlist").replace(".blacklist", ".denylist");
            let moved = PLUGIN_OPTIONS.iter().find(|(name, ..)| *name == option.name);
            moved.map(|(_, plugin, path)| add_setting(&mut plugins, plugin, path, option.clone())).is_none()
        });
    }
    file.blocks.splice(..0, plugins);
    file
}

fn add_setting(plugins: &mut Vec<Block>, plugin: &str, path: &str, mut option: Attribute) {
    let span = option.name_span;
    let block = |kind: &str, body| Block { kind: kind.to_owned(), labels: Vec::new(), body, span };
    let holding = |block| Body { blocks: vec![block], ..Body::default() };
    if let ("allow_caps", Some(list)) = (path, &option.value) {
        option.value = crate::scalar::comma_list(list).map(Value::from_iter).ok().or(option.value);
    }
    let (parent, name) = path.split_once('.').map_or((None, path), |(parent, name)| (Some(parent), name));
    let mut setting =
        Body { attributes: vec![Attribute { name: name.to_owned(), ..option }], ..Body::default() };
    if let Some(parent) = parent {
        setting = holding(block(parent, setting));
    }
    let config = block("config", setting);
    match plugins.iter_mut().find(|known| known.labels.iter().any(|label| label.text == plugin)) {
        Some(known) => known.body.blocks.push(config),
        None => {
            let labels = vec![Label { text: plugin.to_owned(), span }];
            plugins.push(Block { labels, ..block("plugin", holding(config)) });
        }
    }
}
