//! Who may see and do what.

use arpscope_lab::{Browser, Console, Json, Lan, Run, scratch, until};
use serde_json::json;

use super::{CLUSTER, Engine, account, allow_writing, console};
use crate::{
    cluster::{agent, resource, site},
    generated::check_scrape,
};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_manager_finds_only_their_own_site,
        a_write_needs_the_right_and_the_consoles_own_page,
        a_provider_signs_people_in_and_their_groups_count,
        bad_flags_are_refused_with_their_cause,
    ]
}

/// The status and the whole answer of a request to the port for people who sign in.
fn request(console: &Console, flags: &str, path: &str) -> (u16, String) {
    let answer = console.host.sh(&format!("curl --silent --include {flags} 'http://127.0.0.1:9713{path}'"));
    (answer[9..12].parse().unwrap(), answer)
}

/// All that tells of a Site, whose camera is at 198.18.0.50.
fn paths(site: &str) -> Vec<String> {
    let pages = ["", "/machines.csv", "/addresses/198.18.0.50", "/machines/00:40:8c:00:00:50"];
    let lists = ["/search?q=axis&", "/changes?", "/revision?", "/api/v1/holders?ip=198.18.0.50&"].map(String::from);
    let routes = ["sites", "machines", "changes", "outages", "gaps"].map(|route| format!("/api/v1/{route}?"));
    let filtered = lists.into_iter().chain(routes).map(|path| format!("{path}site={site}"));
    pages.into_iter().map(|page| format!("/sites/{site}{page}")).chain(filtered).collect()
}

fn a_manager_finds_only_their_own_site() {
    let (console, _database) = console(Engine::Sqlite, "");
    let _sites = ["mine", "theirs"].map(|name| {
        let lan = Lan::empty();
        CLUSTER.apply(&site(name, json!({})));
        let parts = (lan.camera(50), agent(&CLUSTER, &lan, name, 1), lan);
        console.wait(&format!("machines?site={name}&q=axis"), |found| found.len() == 1);
        parts
    });
    let manager = format!("-H 'Authorization: Bearer {}'", account("manager", &["mine"]));
    for (own, other) in paths("mine").into_iter().zip(paths("theirs")) {
        assert_eq!([&own, &other].map(|path| request(&console, &manager, path).0), [200, 403], "{own}");
        let unfiltered = own.replace("site=mine", "");
        let (_, answer) = request(&console, &manager, &unfiltered);
        assert!(
            !answer.contains("theirs") && answer.contains("content-security-policy: default-src 'none'"),
            "{answer}"
        );
        for stranger in ["", "-H 'Authorization: Bearer forged'", "-b arpscope-session=forged"] {
            let (status, answer) = request(&console, stranger, &own);
            assert!([303, 401].contains(&status) && !answer.contains("Axis"), "{answer}");
        }
    }
    for path in [
        "/",
        "/search?q=198.18.0.50",
        "/search?q=i",
        "/api/v1/changes?mac=00408c000050",
        "/api/v1/changes?ip=198.18.0.50",
    ] {
        let (_, answer) = request(&console, &manager, path);
        assert!(answer.contains("mine") && !answer.contains("theirs"), "{answer}");
    }
    let open = ["/healthz", "/readyz", "/metrics", "/sign-in", "/api/v1/openapi.json"]
        .map(|path| request(&console, "", path).0);
    assert_eq!(open, [200, 200, 200, 200, 401]);
    check_scrape("console", &console.host.scrape(9713));

    let local = |flags: &str| {
        console.host.sh(&format!("curl -s -o /dev/null -w '%{{http_code}}' {flags} 127.0.0.1:9714/sites/theirs"))
    };
    assert_eq!(["", "-H 'Host: rebound.example:9714'", "-d a=b"].map(local), ["200", "403", "403"]);

    CLUSTER.sh("kubectl delete clusterrolebinding manager");
    until(|| request(&console, &manager, "/sites/mine").0, |&status| status == 403);
    CLUSTER.sh("kubectl delete serviceaccount manager");
    until(|| request(&console, &manager, "/api/v1/sites").0, |&status| status == 401);
}

fn a_write_needs_the_right_and_the_consoles_own_page() {
    let (mut console, database) = console(Engine::Sqlite, "");
    for name in ["guarded", "elsewhere"] {
        CLUSTER.apply(&site(name, json!({})));
        CLUSTER.apply(&resource("Device", name, Some(name), json!({"mac": "00:40:8c:00:00:50"})));
        console.wait(&format!("machines?site={name}"), |found| found.len() == 1);
    }
    let (token, jar) = (account("clerk", &["guarded"]), scratch("cookies").join("jar").display().to_string());
    let (_, answer) = request(&console, &format!("-c {jar} -d token={token} -d next=//elsewhere.example"), "/sign-in");
    assert!(answer.contains("location: /\r") && answer.contains("HttpOnly; SameSite=Lax"), "{answer}");
    assert!(!database.run("SELECT * FROM sessions").contains(&token[..40]));
    let sign_in = format!("curl --silent -d token={token} 'http://127.0.0.1:9713/sign-in?[1-110]'");
    console.host.sh(&sign_in);
    assert_eq!(database.run("SELECT COUNT(*) FROM sessions").trim(), "100");
    request(&console, &format!("-c {jar} -d token={token}"), "/sign-in");
    console.restart();

    let save = |flags: &str, device: &str| {
        request(
            &console,
            &format!("-b {jar} {flags} -d owner=Typed"),
            &format!("/sites/guarded/devices/arpscope/{device}/edit"),
        )
    };
    let own = "-H 'Sec-Fetch-Site: same-origin'";
    let (status, page) = save(own, "guarded");
    assert!(status == 403 && page.contains("not write its Devices") && page.contains("value=\"Typed\""), "{page}");
    allow_writing("clerk");
    for forged in [
        "-H 'Sec-Fetch-Site: cross-site'",
        "-H 'Sec-Fetch-Site: same-site'",
        "-H 'Origin: http://other.example'",
        "-H 'Origin: null'",
        "",
    ] {
        assert!(save(forged, "guarded").1.contains("did not come from the console"));
    }
    assert_eq!(save(own, "elsewhere").0, 404);
    assert_eq!(
        ["guarded", "elsewhere"].map(|name| CLUSTER.get(&format!("devices/{name}")).at("spec/owner").is_null()),
        [true; 2]
    );
    assert_eq!(save("-H 'Origin: http://127.0.0.1:9713'", "guarded").0, 303);
    assert_eq!(CLUSTER.get("devices/guarded").text("spec/owner"), "Typed");

    request(&console, &format!("-b {jar} {own} -X POST"), "/sign-out");
    assert_eq!(request(&console, &format!("-b {jar}"), "/api/v1/sites").0, 401);
}

fn a_provider_signs_people_in_and_their_groups_count() {
    let flags = "--oidc-issuer http://localhost:9400 --oidc-client-id console --oidc-client-secret secret --url http://127.0.0.1:9713";
    let (console, _database) = console(Engine::Postgres, flags);
    for name in ["by-group", "by-nobody"] {
        CLUSTER.apply(&site(name, json!({})));
    }
    CLUSTER.sh(
        "kubectl create clusterrole by-group --verb get --resource sites.edge.arpscope.dev --resource-name by-group
         kubectl create clusterrolebinding by-group --clusterrole by-group --group oidc:managers",
    );
    let browser = Browser::start(&console.host);
    browser.open("http://127.0.0.1:9713/sites/by-group?show=missing");
    browser.click("#oidc");
    browser.wait_for("[role=alert]", "provider can't be used");

    let claims = json!({"sub": "7", "email": "manager@example.com", "email_verified": true, "groups": ["managers"]});
    let _provider = console.host.start(&format!("oidc-provider-mock --require-nonce true --user-claims '{claims}'"));
    until(|| console.host.get("127.0.0.1:9400/.well-known/openid-configuration").0, |&status| status == 200);
    browser.click("#oidc");
    browser.fill("input[name=sub]", "7\n");
    browser.wait_for("h1", "by-group");
    assert_eq!(browser.evaluate("location.search"), Json(json!("?show=missing")));
    assert!(browser.text(".account").contains("manager@example.com"));
    browser.click(".brand");
    assert!(!browser.wait_for("#sites", "by-group").contains("by-nobody"));

    browser.click(".account button");
    browser.wait_for("h1", "Sign in");
    browser.open("http://127.0.0.1:9713/sign-in/callback?code=planted&state=guessed");
    browser.wait_for("[role=alert]", "did not begin in this browser");
}

fn bad_flags_are_refused_with_their_cause() {
    let run = |flags: &str| -> Run { CLUSTER.run(&format!("cd /run/lab; timeout 20 arpscope-console {flags}")) };
    run("--database mysql://host/history").fails_with(&["sqlite:PATH or postgres://"]);
    run("--database sqlite:/nowhere/history.db").fails_with(&["there is no directory /nowhere"]);
    assert!(!run("--database 'postgres://me:hidden/word@host/db'").fails_with(&["%2F"]).err.contains("hidden"));
    run("--local-listen 0.0.0.0:9714").fails_with(&["asks nobody to sign in"]);
    run("--retention forever").fails_with(&["not a duration"]);
    run("--oidc-issuer http://idp.example --oidc-client-id a --url https://a.example").fails_with(&["https://"]);
}
