//! A relay with no cluster behind it. It is written from the manual and shares no code with the real one, so it also
//! stands for a relay of another release.

use std::{collections::BTreeMap, fmt::Write, sync::Mutex, time::Duration};

use miniz_oxide::deflate::compress_to_vec_zlib;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use ureq::Agent;

use crate::{Json, seal::assert_sealed};

fn sha256(text: &str) -> String {
    digest(&SHA256, text.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// One cluster's side of the exchange. Call it on the machine from which the hub can be reached.
pub struct FakeRelay {
    name: String,
    hub: String,
    agent: Agent,
    /// The cluster's identity, which is its name unless a test changes it.
    pub uid: String,
    /// The digests of the objects that the hub has taken.
    digests: Mutex<BTreeMap<String, String>>,
}

impl FakeRelay {
    /// The relay of this cluster, which reports to `http://ADDRESS`.
    pub fn new(name: &str, address: &str) -> Self {
        assert_sealed();
        let config = Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent =
            config.timeout_global(Some(Duration::from_secs(70))).input_buffer_size(8192).output_buffer_size(8192);
        let agent = agent.build().into();
        Self {
            name: name.to_owned(),
            hub: format!("http://{address}"),
            agent,
            uid: name.to_owned(),
            digests: Mutex::default(),
        }
    }

    /// The relay's token.
    pub fn token(&self) -> String {
        format!("token-of-{}", self.name)
    }

    /// The EdgeCluster that lets this relay in.
    pub fn enrolment(&self, group: &str) -> Value {
        json!({
            "apiVersion": "edge.arpscope.dev/v1alpha1",
            "kind": "EdgeCluster",
            "metadata": {"name": self.name, "labels": {"arpscope.dev/group": group}},
            "spec": {"tokenSha256": [sha256(&self.token())]},
        })
    }

    /// The object that a relay sends about itself.
    pub fn report(&self) -> (String, Value) {
        ("relay/report".to_owned(), json!({"version": "0.9.9", "clusterUid": self.uid}))
    }

    fn has(digests: &BTreeMap<String, String>) -> String {
        let mut lines = String::new();
        for (key, digest) in digests {
            writeln!(lines, "{key} {digest}").expect("a string grows");
        }
        sha256(&lines)[..16].to_owned()
    }

    /// The status and the body of a request. The status is 0 if there was no answer.
    fn request(&self, method: &str, target: &str, body: &[u8]) -> (u16, Json) {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}/relay/v1/{target}", self.hub));
        let request =
            request.header("authorization", format!("Bearer {}", self.token())).header("arpscope-cluster", &self.uid);
        let answer = match body {
            [] => self.agent.run(request.body(()).expect("a request")),
            _ => self.agent.run(request.body(body).expect("a request")),
        };
        let Ok(mut answer) = answer else { return (0, Json(Value::Null)) };
        (answer.status().as_u16(), Json::parse(&answer.body_mut().read_to_string().unwrap_or_default()))
    }

    /// Posts any bytes as a push.
    pub fn post(&self, body: &[u8]) -> (u16, Json) {
        self.request("POST", "objects", body)
    }

    /// Posts any JSON as a push.
    pub fn post_json(&self, json: &str) -> (u16, Json) {
        self.post(&compress_to_vec_zlib(json.as_bytes(), 1))
    }

    /// Pushes merge patches, by the objects' keys. The first for a key is the whole object, and null deletes it.
    pub fn push(&self, patches: impl IntoIterator<Item = (String, Value)>) -> (u16, Json) {
        let mut digests = self.digests.lock().expect("the digests").clone();
        let mut changes = Vec::new();
        for (key, patch) in patches {
            let base = digests.remove(&key);
            if patch.is_null() {
                changes.push(json!({"key": key}));
                continue;
            }
            let digest = sha256(&format!("{base:?}{patch}"))[..16].to_owned();
            changes.push(json!({"key": key, "base": base, "digest": digest, "patch": patch}));
            digests.insert(key, digest);
        }
        let answer = self.post_json(&json!({"changes": changes, "has": Self::has(&digests)}).to_string());
        if answer.0 == 200 {
            *self.digests.lock().expect("the digests") = digests;
        }
        answer
    }

    /// Asks for orders that differ from those with the digest `seen`, for at most this long.
    pub fn wait(&self, seen: &str, seconds: u32) -> (u16, Json) {
        let has = Self::has(&self.digests.lock().expect("the digests"));
        self.request("GET", &format!("orders?has={has}&seen={seen}&seconds={seconds}"), &[])
    }
}
