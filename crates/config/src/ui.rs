//! The `ui` block.

use crate::reader::{Reader, section};

section! {
    /// The web pages that this agent serves.
    pub struct Ui {
        enabled: bool = true,
        /// Whether Nomad's CLI prints links to the pages.
        show_cli_hints: bool = true,
        /// Further host names that browsers may use for an agent that has no ACLs.
        allowed_hosts: Vec<String> = Vec::new(),
        label: UiLabel = UiLabel::default(),
        consul: UiLink = UiLink::default(),
        vault: UiLink = UiLink::default(),
        content_security_policy: ContentSecurityPolicy = ContentSecurityPolicy::default(),
    }
}

section! {
    /// Words on every page that tell one cluster from another.
    pub struct UiLabel {
        text: String = String::new(),
        background_color: String = "black".into(),
        text_color: String = "white".into(),
    }
}

section! {
    /// Another product's web pages.
    pub struct UiLink {
        ui_url: Option<String> = None,
    }
}

section! {
    /// Sources to allow besides those that the pages need.
    pub struct ContentSecurityPolicy {
        connect_src: Vec<String> = Vec::new(),
        default_src: Vec<String> = Vec::new(),
        form_action: Vec<String> = Vec::new(),
        frame_ancestors: Vec<String> = Vec::new(),
        img_src: Vec<String> = Vec::new(),
        script_src: Vec<String> = Vec::new(),
        style_src: Vec<String> = Vec::new(),
    }
}

impl ContentSecurityPolicy {
    /// The name of each directive, as in the header, and its sources.
    pub fn directives(&self) -> [(&'static str, &[String]); 7] {
        [
            ("default-src", &self.default_src),
            ("connect-src", &self.connect_src),
            ("form-action", &self.form_action),
            ("frame-ancestors", &self.frame_ancestors),
            ("img-src", &self.img_src),
            ("script-src", &self.script_src),
            ("style-src", &self.style_src),
        ]
    }
}

/// These values end up in a header, a style sheet or a link, so each must be no more than what it is meant to be.
pub(crate) fn check(ui: &Ui, reader: &mut Reader) {
    let UiLabel { background_color, text_color, .. } = &ui.label;
    for (key, color) in [("background_color", background_color), ("text_color", text_color)] {
        let is_color = color.chars().all(|c| c.is_ascii_alphanumeric() || "#(),.% ".contains(c));
        reader.require(is_color, &format!("ui.label.{key}"), "must be a CSS color, such as `teal` or `#0a7`");
    }
    for (key, link) in [("ui.consul.ui_url", &ui.consul), ("ui.vault.ui_url", &ui.vault)] {
        let is_web = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        reader.require(link.ui_url.iter().all(is_web), key, "must begin with `http://` or `https://`");
    }
    for (name, sources) in ui.content_security_policy.directives() {
        let is_source = |source: &String| source.chars().all(|c| c.is_ascii_graphic() && !";,".contains(c));
        let key = format!("ui.content_security_policy.{}", name.replace('-', "_"));
        reader.require(
            sources.iter().all(is_source),
            &key,
            "takes one source in each item, without `;` or `,`",
        );
    }
    let is_name = |host: &String| host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let advice = "takes whole host names, without a scheme or a port";
    reader.require(ui.allowed_hosts.iter().all(is_name), "ui.allowed_hosts", advice);
}
