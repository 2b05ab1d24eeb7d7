//! Headless Chromium, driven over WebDriver.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use yurta_testkit::{Api, Running, items, text, wait_for, wait_until};

/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
/// Besides turning off all that calls home, these leave it no name to resolve.
const FLAGS: [&str; 12] = [
    "--headless=new",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

pub(crate) struct Browser {
    session: Api,
    _driver: Running,
    _home: TempDir,
}

impl Browser {
    pub(crate) fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", home.path()).env("TMPDIR", home.path());
        let mut driver = Running::start(&mut command, &home.path().join("driver.log"));
        let port = driver.wait_line("started successfully on port");
        let address = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let wanted = json!({"goog:chromeOptions": {"args": FLAGS}, "goog:loggingPrefs": {"browser": "ALL"}});
        let reply = post(&Api::new(&address), "", &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        let session = Api::new(&format!("{address}/{}", text(&reply["sessionId"])));
        Self { session, _driver: driver, _home: home }
    }

    pub(crate) fn open(&self, url: &str) {
        post(&self.session, "/url", &json!({"url": url})).unwrap();
    }

    /// What the body of a function returns in the page.
    #[track_caller]
    pub(crate) fn run(&self, script: &str) -> Value {
        post(&self.session, "/execute/sync", &json!({"script": script, "args": []})).unwrap()
    }

    /// Waits until an element that `css` selects shows `words`.
    #[track_caller]
    pub(crate) fn sees(&self, css: &str, words: &str) {
        let script = "return [...document.querySelectorAll(arguments[0])].some(it => it.innerText.includes(arguments[1]))";
        let request = json!({"script": script, "args": [css, words]});
        wait_until(&format!("{words:?} in {css}"), || {
            post(&self.session, "/execute/sync", &request) == Ok(json!(true))
        });
    }

    /// Clicks the button or link with this label that is in view inside `css`.
    #[track_caller]
    pub(crate) fn press(&self, css: &str, label: &str) {
        let script = "return [...document.querySelectorAll(`${arguments[0]} :is(button, a)`)]
            .find(it => it.checkVisibility() && it.innerText.trim() === arguments[1]) ?? null";
        self.on(&json!({"script": script, "args": [css, label]}), "click", &json!({}));
    }

    /// Types into the field that `css` selects, in place of what it holds.
    #[track_caller]
    pub(crate) fn fill(&self, css: &str, keys: &str) {
        let find = json!({"script": "return document.querySelector(arguments[0])", "args": [css]});
        self.on(&find, "clear", &json!({}));
        self.on(&find, "value", &json!({"text": keys}));
    }

    /// Acts on the element that a script finds, once there is one that takes the action.
    #[track_caller]
    fn on(&self, find: &Value, action: &str, details: &Value) {
        wait_for(&format!("a {action} on {}", find["args"]), || {
            let element = post(&self.session, "/execute/sync", find).ok()?;
            post(&self.session, &format!("/element/{}/{action}", element[ELEMENT].as_str()?), details).ok()
        });
    }

    /// The errors and warnings on the console since the last call.
    pub(crate) fn complaints(&self) -> Vec<Value> {
        let mut entries = items(&post(&self.session, "/se/log", &json!({"type": "browser"})).unwrap());
        entries.retain(|entry| entry["level"] == "SEVERE" || entry["level"] == "WARNING");
        entries
    }
}

fn post(api: &Api, path: &str, body: &Value) -> Result<Value, String> {
    match api.request("POST", path, &body.to_string()) {
        (200, reply) => Ok(serde_json::from_str::<Value>(&reply).unwrap()["value"].take()),
        (_, reply) => Err(reply),
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script =
                json!({"script": "return location.href + '\\n' + document.body.innerText", "args": []});
            let page = self.session.try_request("POST", "/execute/sync", &script.to_string());
            eprintln!("--- the page\n{page:?}");
        }
        // Ending only the driver would leave the browser running.
        self.session.try_request("DELETE", "", "");
    }
}
