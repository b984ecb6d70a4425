//! Messages through crashes, a change of leader, a bad file, and many Sites that go dark together.

use arpscope_lab::{Hook, eventually};

use super::*;
use crate::{console::Engine, switches::machine};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        sites_that_go_dark_together_make_a_digest,
        no_kill_loses_a_message_on_sqlite,
        no_kill_loses_a_message_on_postgres
    ]
}

fn no_kill_loses_a_message_on_sqlite() {
    no_kill_loses_a_message(Engine::Sqlite, "lite");
}

fn no_kill_loses_a_message_on_postgres() {
    no_kill_loses_a_message(Engine::Postgres, "gres");
}

fn no_kill_loses_a_message(engine: Engine, name: &str) {
    let lan = Lan::empty();
    let [till, old, _other] = [43, 44, 45].map(|n| machine(&lan, &format!("p{n}"), n));
    let _agent = open_shop(&lan, name, json!({}));
    declare(name, &format!("{name}-till"), 43, json!({}));
    declare(name, &format!("{name}-old"), 44, json!({}));
    old.sh("ip link set eth0 down");
    CLUSTER.wait_for(&format!("devices/{name}-old"), "status/state", "Offline");

    let office = Office::new();
    let hook = Hook::start(&office.host);
    let good = format!("receivers:\n{}", webhook("desk", name));
    office.write(&good);
    let database = Database::start(engine, &office.host);
    let mut console = office.start_console(&database, 9713);
    let open = format!("incidents?site={name}&state=open");
    console.wait(&open, |open| open.len() == 1);
    // What was wrong before is shown, and nobody is told of it, or of its end.
    old.sh("ip link set eth0 up");
    console.wait(&open, <[Json]>::is_empty);

    // Before the incident is written.
    hook.answer("/desk", Some(503));
    till.sh("ip link set eth0 down");
    CLUSTER.wait_for(&format!("devices/{name}-till"), "status/state", "Offline");
    console.restart();
    // Between two tries, with a second message behind the first.
    eventually(|| !hook.posts("/desk").is_empty() && console.metric("failing_receivers", &[]) == 1.0);
    till.sh("ip link set eth0 up");
    console.wait(&open, <[Json]>::is_empty);
    hook.answer("/desk", None);
    let unanswered = || hook.posts("/desk").iter().filter(|post| post.status.is_none()).count();
    console.restart();
    // After the receiver has read it, and before it answers. With PostgreSQL another replica takes over.
    eventually(|| unanswered() > 0);
    let standby = matches!(engine, Engine::Postgres).then(|| office.start_console(&database, 9723));
    console.process.kill();
    hook.answer("/desk", Some(200));
    let mut console = standby.unwrap_or_else(|| office.start_console(&database, 9713));
    assert_eq!(types(&hook.wait("/desk", 2)), ["incident.opened", "incident.closed"]);
    let posts = hook.posts("/desk");
    let (_, tries) = posts.split_last().unwrap();
    assert!(
        tries.len() >= 3
            && tries
                .iter()
                .all(|post| post.headers["webhook-id"] == tries[0].headers["webhook-id"] && post.body == tries[0].body)
    );
    assert!(tries[0].body.contains(&format!("{name}-till missing")));

    // After it is delivered. A bad file then leaves the last good one in use.
    until(|| database.run("SELECT COUNT(*) FROM outbox WHERE finished_at IS NULL"), |count| count.trim() == "0");
    console.restart();
    office.write(&good.replace("sites", "site"));
    console.process.wait_for_log("line 2: a key is not one of");
    assert_eq!(console.metric("notify_file_refused", &[]), 1.0);
    till.sh("ip link set eth0 down");
    assert_eq!(types(&hook.wait("/desk", 3))[2], "incident.opened");
    office.write(&format!("{good}{}", webhook("later", name)));
    assert_eq!(types(&hook.wait("/later", 1)), ["incident.opened"]);
    assert_eq!(hook.wait("/desk", 3).len(), 3);
}

fn sites_that_go_dark_together_make_a_digest() {
    let names = ["dark-a", "dark-b", "dark-c", "dark-d"];
    let shops = names.map(|name| {
        let lan = Lan::empty();
        (lan.camera(43), open_shop(&lan, name, json!({})), lan)
    });
    let office = Office::new();
    let hook = Hook::start(&office.host);
    let sites = names.join(", ");
    office.write(&format!(
        "receivers:\n{}  - {{name: chat, sites: [{sites}], slack: {{url: 'http://127.0.0.1:8080/chat'}}}}",
        webhook("desk", &sites)
    ));
    let database = Database::start(Engine::Sqlite, &office.host);
    let _console = office.start_console(&database, 9713);
    names.iter().for_each(|name| wait_until_reviewed(&database, name));
    shops.iter().for_each(|(_, agent, lan)| lan.set_cable(&agent.host, false));

    assert!(hook.wait("/desk", 4).iter().all(|post| post.body.contains("SiteDark")));
    let told = until(
        || hook.posts("/chat"),
        |posts| names.iter().all(|name| posts.iter().any(|post| post.body.contains(name))),
    );
    assert!(told.len() <= 2 && told.iter().any(|post| post.body.contains("Sites are dark")), "{told:?}");
}
