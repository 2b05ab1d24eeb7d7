//! The style sheets, scripts and icon, which are part of the binary.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use yurta_config::UiLabel;

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files!["app.js", "charts.js", "editor.js", "live.js", "logs.js", "icon.svg"];
const SHEETS: &[(&str, &str)] = files!["base.css", "parts.css", "pages.css"];

pub(crate) struct Assets {
    /// Its name changes with the files, so browsers may keep them for good.
    pub folder: String,
    style: String,
}

impl Assets {
    pub(crate) fn new(UiLabel { background_color, text_color, .. }: &UiLabel) -> Self {
        let style = SHEETS.iter().map(|(_, text)| *text).collect::<String>()
            + &format!(".cluster-label {{ background: {background_color}; color: {text_color}; }}\n");
        let mut hasher = DefaultHasher::new();
        (FILES, &style).hash(&mut hasher);
        Self { folder: format!("/ui/assets/{:x}", hasher.finish()), style }
    }

    /// Behind a load balancer, a page may ask for the files of an agent with another version or label.
    pub(crate) fn serve(&self, path: &str) -> Option<Response> {
        let (folder, name) = path.rsplit_once('/').filter(|_| path.starts_with("/ui/assets/"))?;
        let keep = if folder == self.folder { "max-age=31536000, immutable" } else { "no-store" };
        let (kind, text) = match name {
            "style.css" => ("text/css", self.style.clone()),
            _ => {
                let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
                (if name.ends_with(".js") { "text/javascript" } else { "image/svg+xml" }, (*text).to_owned())
            }
        };
        Some(([(CONTENT_TYPE, kind), (CACHE_CONTROL, keep)], text).into_response())
    }
}
