//! Kubeconfigs that kubectl takes, and so the plugin must.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use serde_json::json;

use super::INSTALL;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![a_version_1_certificate_works, an_expired_oidc_token_is_refreshed_and_stored]
}

fn a_version_1_certificate_works() {
    let cluster = &INSTALL.cluster;
    let described = cluster.sh("cd /run/lab
        openssl req -new -newkey rsa:2048 -nodes -keyout v1.key -subj /CN=admin/O=system:masters -out v1.csr
        # Only newer releases of OpenSSL have the flag, and older ones make version 1 anyway.
        sign='-CA clients.crt -CAkey clients.key -days 1 -in v1.csr -out v1.crt'
        openssl req -x509v1 -config /dev/null $sign || openssl x509 -req $sign
        openssl x509 -in v1.crt -noout -text");
    assert!(described.contains("Version: 1 "), "{described}");
    let path = cluster.write_kubeconfig("v1", &json!({"client-certificate": "v1.crt", "client-key": "v1.key"}));
    assert!(cluster.sh(&format!("kubectl arpscope whohas door --kubeconfig {path}")).contains("198.18.0.50"));
}

fn an_expired_oidc_token_is_refreshed_and_stored() {
    let (cluster, provider) = (&INSTALL.cluster, TcpListener::bind("127.0.0.1:0").unwrap());
    let issuer = format!("http://{}", provider.local_addr().unwrap());
    // One document serves for both discovery and the token. Any JWT that the API server accepts will do.
    let answer = json!({
        "token_endpoint": format!("{issuer}/token"),
        "access_token": "unused",
        "id_token": cluster.sh("kubectl create token viewer").trim(),
        "refresh_token": "second",
    })
    .to_string();
    std::thread::spawn(move || {
        for mut client in provider.incoming().flatten() {
            let mut lines = BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok);
            lines.find(String::is_empty);
            let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json";
            write!(client, "{head}\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).unwrap();
            lines.count();
        }
    });
    // The token's claims are {"exp":1}.
    let expired = "e30.eyJleHAiOjF9.e30";
    let config = json!({"idp-issuer-url": issuer, "client-id": "lab", "id-token": expired, "refresh-token": "first"});
    let path = cluster.write_kubeconfig("oidc", &json!({"auth-provider": {"name": "oidc", "config": config}}));
    assert!(cluster.sh(&format!("kubectl arpscope whohas door --kubeconfig {path}")).contains("198.18.0.50"));
    assert!(std::fs::read_to_string(path).unwrap().contains("refresh-token: second"));
}
