//! `make screenshots`: every page, at the width of a desk and of a phone, in light and dark.

use std::fs;

use arpscope_lab::{Browser, repository};

const PAGES: [(&str, &str); 17] = [
    ("fleet", "/"),
    ("search", "/search?q=cam"),
    ("site", "/sites/store-12"),
    ("conflict", "/sites/depot-3"),
    ("relayed", "/sites/store@leeds"),
    ("device", "/sites/store-12/devices/arpscope/till-3"),
    ("machine", "/sites/store-12/machines/90:ac:3f:3c:52:60"),
    ("form", "/sites/store-12/machines/90:ac:3f:3c:52:60/edit"),
    ("address", "/sites/depot-3/addresses/198.18.0.20"),
    ("changes", "/changes"),
    ("switch", "/sites/store-12/switches/shop-floor"),
    ("edits", "/edits"),
    ("availability", "/reports/availability"),
    ("flakiest", "/reports/flakiest"),
    ("models", "/reports/models"),
    ("register", "/reports/register"),
    ("not-found", "/sites/store-13"),
];

pub(crate) fn take(browser: &Browser, console: &str, token: &str) {
    let folder = repository("target/screenshots");
    fs::create_dir_all(&folder).expect("a folder");
    let shoot = |name: &str| {
        for (width, scheme) in [(1280, "light"), (1280, "dark"), (390, "light")] {
            browser.prefer(scheme);
            browser.resize(width, 400);
            let height = browser.evaluate("document.documentElement.scrollHeight").0.as_u64().expect("a height");
            browser.resize(width, height as u32);
            browser.screenshot(&folder.join(format!("{name}-{width}-{scheme}.png")));
        }
    };
    browser.open(&format!("http://{console}/"));
    shoot("sign-in");
    browser.fill("[name=token]", &format!("{token}\n"));
    browser.wait_for("h1", "Fleet");

    browser.open(&format!("http://{console}/sites/store-12"));
    browser.resize(1280, 720);
    browser.wait_for("#incidents", "Till 3");
    browser.screenshot(&folder.join("readme.png"));
    for (name, path) in PAGES {
        browser.open(&format!("http://{console}{path}"));
        shoot(name);
    }
    println!("\nThe pictures are in {}.", folder.display());
}
