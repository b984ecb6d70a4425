//! nginx in front of a console, with a certificate from a private authority, as an ingress controller would be.

use std::{fs, path::PathBuf};

use crate::{Host, Process, eventually, scratch, sh};

/// A running proxy, killed when this is dropped.
pub struct TlsProxy {
    host: Host,
    folder: PathBuf,
    /// Where the proxy serves, such as `https://192.0.2.10:8443`.
    pub url: String,
    /// The proxy's process, for signals.
    pub process: Process,
}

impl TlsProxy {
    /// Serves on one of a machine's addresses, and passes requests to these backends in turn.
    pub fn start(host: &Host, address: &str, backends: &[&str]) -> Self {
        let folder = scratch("nginx");
        let path = folder.display();
        sh(&format!(
            "cd {path}
             new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
             openssl req -x509 $new -subj /CN=authority -keyout ca.key -out ca.crt
             openssl req -x509 $new -subj /CN=hub -keyout hub.key -out hub.crt -CA ca.crt -CAkey ca.key \
                 -addext subjectAltName=IP:{address} -addext basicConstraints=CA:FALSE"
        ));
        let servers: String = backends.iter().map(|backend| format!("server {backend} max_fails=0;")).collect();
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {path};"));
        let config = format!(
            "daemon off; master_process off; user root; pid {path}/pid; error_log stderr warn;
             events {{ worker_connections 1000; }}
             http {{
                 access_log off; {}
                 upstream hub {{ {servers} }}
                 server {{
                     listen {address}:8443 ssl; ssl_protocols TLSv1.2 TLSv1.3;
                     ssl_certificate {path}/hub.crt; ssl_certificate_key {path}/hub.key;
                     location / {{
                         proxy_pass http://hub; proxy_http_version 1.1; proxy_set_header Host $http_host;
                         proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Proto https;
                     }}
                 }}
             }}",
            temporary.concat()
        );
        fs::write(folder.join("nginx.conf"), config).expect("nginx's settings");
        let url = format!("https://{address}:8443");
        let proxy = Self { process: Self::launch(host, &folder), host: host.clone(), folder, url };
        proxy.wait_until_listening();
        proxy
    }

    fn launch(host: &Host, folder: &std::path::Path) -> Process {
        host.start(&format!("nginx -e stderr -c {}/nginx.conf", folder.display()))
    }

    fn wait_until_listening(&self) {
        let line = format!("curl --silent --cacert {} {}/healthz", self.ca_file(), self.url);
        eventually(|| self.host.run(&line).code == Some(0));
    }

    /// The path of the authority's certificate.
    pub fn ca_file(&self) -> String {
        self.folder.join("ca.crt").display().to_string()
    }

    /// Kills the proxy, and starts it again.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Self::launch(&self.host, &self.folder);
        self.wait_until_listening();
    }
}
