//! A real Chromium, driven through WebDriver.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{Host, Json, Process, patience, scratch, until};

/// WebDriver's name for the field that identifies an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// One window, on a machine of the lab. It closes when this is dropped.
pub struct Browser {
    host: Host,
    /// The path of the WebDriver session.
    session: String,
    _driver: Process,
}

impl Browser {
    /// Starts a browser in Berlin's time zone and in British English. A machine can have only one browser.
    pub fn start(host: &Host) -> Self {
        let folder = scratch("browser");
        let driver =
            host.start(&format!("env HOME={0} TMPDIR={0} TZ=Europe/Berlin chromedriver --port=9515", folder.display()));
        until(|| host.get("127.0.0.1:9515/healthz").0, |_| driver.log().contains("started successfully"));
        let mut browser = Self { host: host.clone(), session: "session".to_owned(), _driver: driver };
        let flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars"];
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}, "acceptInsecureCerts": true});
        let started = browser.send("", &json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("session/{}", started.text("sessionId"));
        browser.devtools("Emulation.setLocaleOverride", &json!({"locale": "en-GB"}));
        browser.resize(1280, 800);
        browser
    }

    fn try_send(&self, command: &str, body: &Value) -> Result<Json, String> {
        let url = format!("http://127.0.0.1:9515/{}{command}", self.session);
        let config =
            ureq::Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(patience()));
        let agent: ureq::Agent = config.build().into();
        let answer = self.host.inside(|| agent.post(url).send_json(body)?.into_body().read_json::<Value>());
        let value = Json(answer.map_err(|error| error.to_string())?["value"].take());
        if value.at("error").is_string() { Err(value.text("message").to_owned()) } else { Ok(value) }
    }

    #[track_caller]
    fn send(&self, command: &str, body: &Value) -> Json {
        self.try_send(command, body).unwrap_or_else(|error| panic!("{command} {body}: {error}"))
    }

    /// Sends a command of the DevTools protocol.
    pub fn devtools(&self, command: &str, parameters: &Value) -> Json {
        self.send("/goog/cdp/execute", &json!({"cmd": command, "params": parameters}))
    }

    /// Sets the size of the page, in CSS pixels.
    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", &metrics);
    }

    /// Sets the reader's preference to `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        self.devtools(
            "Emulation.setEmulatedMedia",
            &json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    /// Goes to a URL, and waits for it to load.
    pub fn open(&self, url: &str) {
        self.send("/url", &json!({"url": url}));
    }

    /// Opens an empty tab and turns to it. Gives the tab that it turned from.
    pub fn new_tab(&self) -> String {
        let tabs = self.devtools("Target.getTargetInfo", &json!({}));
        self.turn_to(self.send("/window/new", &json!({"type": "tab"})).text("handle"));
        tabs.text("targetInfo/targetId").to_owned()
    }

    /// Turns to a tab.
    pub fn turn_to(&self, tab: &str) {
        self.send("/window", &json!({"handle": tab}));
    }

    /// Presses the back button.
    pub fn back(&self) {
        self.send("/back", &json!({}));
    }

    /// The value of a JavaScript expression in the page, or null if it throws.
    pub fn evaluate(&self, expression: &str) -> Json {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.try_send("/execute/sync", &script).unwrap_or(Json(Value::Null))
    }

    /// The text of the first element that a selector finds, with single spaces. The text is empty if there is no such
    /// element.
    pub fn text(&self, selector: &str) -> String {
        let text = self.evaluate(&format!("document.querySelector({}).innerText", json!(selector)));
        text.0.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Waits until an element's text contains this, and returns the whole text.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, part: &str) -> String {
        until(|| (self.text(selector), self.evaluate("location.href")), |(text, _)| text.contains(part)).0
    }

    /// Tries until the element is there and takes the command.
    #[track_caller]
    fn act(&self, selector: &str, command: &str, body: &Value) {
        let attempt = || {
            let element = self.try_send("/element", &json!({"using": "css selector", "value": selector}))?;
            self.try_send(&format!("/element/{}/{command}", element.text(ELEMENT)), body)
        };
        drop(until(attempt, Result::is_ok));
    }

    /// Clicks an element with the mouse.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", &json!({}));
    }

    /// Types in place of what a field holds. A line end presses Enter.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", &json!({}));
        self.act(selector, "value", &json!({"text": text}));
    }

    /// Presses keys, wherever the focus is. A tab presses Tab, and a line end Enter.
    pub fn press(&self, keys: &str) {
        let keys = keys.replace('\t', "\u{e004}").replace('\n', "\u{e007}");
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.send(
            "/actions",
            &json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()}]}),
        );
    }

    /// The errors that scripts have thrown and the violations of the content security policy, since the last call.
    pub fn complaints(&self) -> Vec<Json> {
        let Json(log) = self.send("/se/log", &json!({"type": "browser"}));
        let entries = log.as_array().into_iter().flatten().cloned().map(Json);
        entries.filter(|entry| entry.text("level") == "SEVERE" && entry.text("source") != "network").collect()
    }

    /// Saves what is in the window as a PNG file.
    pub fn screenshot(&self, path: &Path) {
        let picture = self.devtools("Page.captureScreenshot", &json!({}));
        fs::write(path, BASE64_STANDARD.decode(picture.text("data")).expect("Base64")).expect("a file");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.try_send("/goog/cdp/execute", &json!({"cmd": "Browser.close", "params": {}})));
    }
}
