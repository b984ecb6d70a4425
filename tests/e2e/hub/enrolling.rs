//! Tokens, and the ways in which a relay reaches its hub.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    sync::mpsc,
    thread,
};

use arpscope_lab::{Host, scratch};
use serde_json::json;

use super::{Hub, OfHub};

pub(super) const TESTS: &[(&str, OfHub)] = &[
    ("enrolling::a_token_is_rotated_with_no_gap", a_token_is_rotated_with_no_gap),
    ("enrolling::mistakes_are_named_and_a_proxy_is_honoured", mistakes_are_named_and_a_proxy_is_honoured),
];

fn a_token_is_rotated_with_no_gap(hub: Hub) {
    let cluster = &hub.own.cluster;
    let token_file = scratch("relay").join("token").display().to_string();
    hub.enroll("", &token_file);
    let old = fs::read_to_string(&token_file).unwrap();
    let relay = hub.connect(&hub.relay_line(&token_file));
    let enrolled = cluster.wait_for("edgeclusters/leeds", "status/state", "Connected");
    assert!(!enrolled.0.to_string().contains(&old) && !relay.log().contains(&old));
    let status_with = |token: &str, path: &str| {
        let uid = hub.shop.cluster.sh("kubectl get namespace kube-system -o jsonpath={.metadata.uid}");
        let headers = format!("-H 'Authorization: Bearer {token}' -H 'arpscope-cluster: {uid}'");
        hub.host.sh(&format!(
            "curl --silent --output /dev/null --write-out '%{{http_code}}' {headers} 127.0.0.1:9713{path}"
        ))
    };
    assert_eq!(["/relay/v1/objects", "/api/v1/sites", "/"].map(|path| status_with(&old, path)), ["200", "401", "401"]);
    let complaints = relay.log().matches("WARN").count();

    // The first new token is mislaid.
    assert!(cluster.run("kubectl arpscope enroll leeds").err.contains("--retire leeds"));
    cluster.run("kubectl arpscope enroll --retire leeds").fails_with(&["has not used its new token"]);
    cluster.run("kubectl arpscope enroll leeds").fails_with(&["has yet to use", "--replace"]);
    hub.enroll("--replace", &token_file);
    let newest = cluster.get("edgeclusters/leeds").at("spec/tokenSha256/1").clone();
    hub.shop.cluster.sh("kubectl label --overwrite sites.edge.arpscope.dev store arpscope.dev/group=rotated");
    cluster.wait_for("edgeclusters/leeds", "status/tokenInUse", newest.clone());
    assert_eq!(relay.log().matches("WARN").count(), complaints, "{}", relay.log());
    cluster.sh("kubectl arpscope enroll --retire leeds");
    arpscope_lab::until(|| status_with(&old, "/relay/v1/objects"), |status| status == "401");
    let rotated = cluster.get("edgeclusters/leeds");
    assert_eq!(
        [rotated.at("spec/tokenSha256"), rotated.at("status/since")],
        [&json!([newest]), enrolled.at("status/since")]
    );
    assert!(hub.console().items("sites?site=store@leeds")[0].at("group").is_null(), "the shop's label made a group");
    hub.shop.cluster.sh("kubectl label sites.edge.arpscope.dev store arpscope.dev/group-");

    cluster.sh("kubectl arpscope enroll --revoke leeds");
    relay.wait_for_log("no EdgeCluster lists this token");
}

/// An HTTP proxy on a machine's loopback. It tells of each tunnel that it is asked for.
fn start_forward_proxy(host: &Host) -> mpsc::Receiver<String> {
    let (asked, requests) = mpsc::channel();
    host.inside(|| {
        let listener = TcpListener::bind("127.0.0.1:3128").unwrap();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let request = head.collect::<Vec<_>>().swap_remove(0);
                let server = TcpStream::connect(request.split(' ').nth(1).unwrap()).unwrap();
                drop(asked.send(request));
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                for [from, to] in [[&client, &server], [&server, &client]] {
                    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().unwrap());
                    thread::spawn(move || io::copy(&mut from, &mut to));
                }
            }
        });
    });
    requests
}

fn mistakes_are_named_and_a_proxy_is_honoured(hub: Hub) {
    let cluster = &hub.own.cluster;
    let folder = scratch("secrets").join("new");
    for (arguments, cause) in [
        ("a b", "--out DIR"),
        ("Shop_12", "lower-case letters"),
        ("a a --out /run/lab/unused", "named twice"),
        ("a --group 'north east'", "such as north"),
        ("a --out /proc/none", "cannot write into"),
        ("a --revoke", "nothing was revoked"),
        ("a --retire", "no EdgeCluster named a"),
    ] {
        cluster.run(&format!("kubectl arpscope enroll {arguments}")).fails_with(&[cause]);
    }
    assert_eq!(cluster.get("edgeclusters").list("items"), []);
    assert_eq!(cluster.sh(&format!("kubectl arpscope enroll leeds york --out {}", folder.display())), "");
    let [leeds, york] = ["leeds", "york"].map(|name| {
        let path = folder.join(format!("{name}.yaml"));
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        fs::read_to_string(path).unwrap().rsplit("token: ").next().unwrap().trim().to_owned()
    });
    assert_ne!(leeds, york);

    // The token as Notepad saves it.
    let token_file = folder.join("token").display().to_string();
    let utf16 = format!("\u{feff}{leeds}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    fs::write(&token_file, utf16).unwrap();
    let line = hub.relay_line(&token_file);
    let shop = &hub.back_office;
    shop.run(&line.replace("https://", "http://")).fails_with(&["must begin with https://"]);
    shop.run(&hub.relay_line(&folder.join("leeds.yaml").display().to_string()))
        .fails_with(&["must hold only the token"]);
    shop.start(&line.replace(&hub.proxy.ca_file(), "/run/lab/clients.crt"))
        .wait_for_log("check relay.hub and the relay's CA");

    let tunnels = start_forward_proxy(shop);
    let _relay = hub.connect(&format!("env HTTPS_PROXY=http://127.0.0.1:3128 {line}"));
    assert!(tunnels.try_iter().any(|request| request.starts_with("CONNECT 203.0.113.1:8443 ")));

    let hashes = cluster.get("edgeclusters/leeds").at("spec/tokenSha256").clone();
    cluster.patch("edgeclusters/york", &json!({"spec": {"tokenSha256": hashes}}));
    cluster.wait("edgeclusters/leeds", |leeds| leeds.text("status/message").contains("another EdgeCluster lists"));
    cluster.sh("kubectl delete edgecluster york");
    cluster.wait("edgeclusters/leeds", |leeds| leeds.at("status/message").is_null());
}
