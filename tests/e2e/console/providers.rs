//! Signing in through providers that each behave as a real one does, and signing out.

use arpscope_lab::{Behaviour, Browser, Console, Provider, scratch, until};
use serde_json::{Value, json};

use super::{CLUSTER, Database, Engine, console};
use crate::cluster::site;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        each_works_at_the_defaults_or_names_its_setting,
        someone_who_is_removed_loses_access_when_their_token_expires,
        signing_out_clears_every_tab,
        plain_http_is_sent_to_https,
    ]
}

const CONSOLE: &str = "http://127.0.0.1:9713";

/// A console and its provider. The address NAME@example.com and the group NAME each grant a Site of their own.
fn start(name: &str) -> (Console, Provider, Database) {
    let flags = format!("--oidc-issuer {} --oidc-client-id console --url {CONSOLE}", Provider::URL);
    let (console, database) = console(Engine::Sqlite, &flags);
    for (way, subject) in
        [("email", format!("--user oidc:{name}@example.com")), ("group", format!("--group oidc:{name}"))]
    {
        let name = format!("{name}-by-{way}");
        CLUSTER.apply(&site(&name, json!({})));
        CLUSTER.sh(&format!(
            "kubectl create clusterrole {name} --verb get --resource sites.edge.arpscope.dev --resource-name {name}
             kubectl create clusterrolebinding {name} --clusterrole {name} {subject}"
        ));
        console.wait(&format!("sites?site={name}"), |sites| sites.len() == 1);
    }
    let provider = Provider::start(&console.host);
    (console, provider, database)
}

/// Gives a function that follows a path wherever it leads, with one browser's cookies.
fn visitor(console: &Console) -> impl Fn(&str) -> String {
    let jar = scratch("cookies").join("jar").display().to_string();
    move |path| console.host.sh(&format!("curl --silent --location -b {jar} -c {jar} '{CONSOLE}{path}'"))
}

fn each_works_at_the_defaults_or_names_its_setting() {
    let (console, provider, _database) = start("desk");
    let person = |more: Value| {
        let mut claims = json!({"email": "desk@example.com", "email_verified": true, "groups": ["desk"]});
        claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        claims
    };
    let in_token = |more: Value| Behaviour { id_token: person(more), ..Behaviour::default() };
    let from_user_info = Behaviour { user_info: person(json!({})), ..Behaviour::default() };
    let zitadel = json!({"aud": ["console", "project", "other-app"], "azp": "console"});
    let overage = json!({"email_verified": null, "groups": null, "_claim_names": {"groups": "src1"}});
    let (both, by_email, by_group) = (["desk-by-email", "desk-by-group"], ["desk-by-email"], ["desk-by-group"]);
    let cases: [(&str, Behaviour, &[&str]); 10] = [
        ("Zitadel", Behaviour { id_token: zitadel, ..from_user_info.clone() }, &both),
        ("Authelia", Behaviour { scoped: &["groups"], ..from_user_info }, &both),
        ("Dex", Behaviour { scoped: &["groups"], ..in_token(json!({})) }, &both),
        ("Keycloak", Behaviour { refused_scope: Some("groups"), ..in_token(json!({"groups": null})) }, &by_email),
        ("authentik", in_token(json!({"email_verified": false})), &by_group),
        ("authentik, no group", in_token(json!({"email_verified": false, "groups": []})), &["console.oidc.trustEmail"]),
        ("Entra ID", in_token(json!({"email_verified": null})), &by_group),
        ("Entra ID, 201 groups", in_token(overage), &["too many", "console.oidc.groupsClaim"]),
        ("another client's token", in_token(json!({"aud": ["console", "b"], "azp": "b"})), &["console.oidc.clientId"]),
        (
            "a refusal",
            Behaviour { refusal: Some("Not assigned"), ..Behaviour::default() },
            &["access_denied: Not assigned"],
        ),
    ];
    for (case, behaviour, expected) in cases {
        provider.behave(behaviour);
        let page = visitor(&console)("/sign-in/oidc");
        assert!(expected.iter().all(|part| page.contains(part)), "{case}: {page}");
        assert!(both.iter().all(|site| expected.contains(site) || !page.contains(site)), "{case}: {page}");
    }
}

fn someone_who_is_removed_loses_access_when_their_token_expires() {
    let (console, provider, _database) = start("leaver");
    for refreshes in [true, false] {
        let id_token = json!({"groups": ["leaver"]});
        let employed = Behaviour { id_token, refreshes, lifetime: Some(3), ..Behaviour::default() };
        provider.behave(employed.clone());
        let visit = visitor(&console);
        visit("/sign-in/oidc");
        let issued = provider.tokens_issued();
        until(
            || (visit("/"), provider.tokens_issued()),
            |(page, now)| {
                assert!(page.contains("leaver-by-group"), "a renewal signed them out: {page}");
                *now > issued
            },
        );
        provider.behave(Behaviour { refusal: Some("No such user"), ..employed });
        until(|| visit("/"), |page| page.contains("No such user"));
        assert!(visit("/api/v1/sites").contains("Send a valid"));
    }
}

fn signing_out_clears_every_tab() {
    let (console, provider, _database) = start("tabs");
    provider.behave(Behaviour { id_token: json!({"groups": ["tabs"]}), ..Behaviour::default() });
    let browser = Browser::start(&console.host);
    browser.open(&format!("{CONSOLE}/sign-in/oidc?next=/sites/tabs-by-group"));
    browser.wait_for("h1", "tabs-by-group");
    let first = browser.new_tab();
    browser.open(CONSOLE);
    browser.click(".account button");
    browser.wait_for("h1", "Sign in");
    browser.turn_to(&first);
    browser.wait_for("h1", "Sign in");
    assert!(!browser.text("body").contains("tabs-by-group"));
}

fn plain_http_is_sent_to_https() {
    let (console, _database) = console(Engine::Sqlite, "--url https://lan.example");
    let over = |scheme: &str| {
        console
            .host
            .sh(&format!("curl --silent --include -H 'X-Forwarded-Proto: {scheme}' '{CONSOLE}/sign-in?next=/a'"))
    };
    let plain = over("http");
    assert!(plain.contains(" 308 ") && plain.contains("location: https://lan.example/sign-in?next=/a\r"), "{plain}");
    assert!(!plain.contains("<form") && over("https").contains("strict-transport-security: max-age="));
}
