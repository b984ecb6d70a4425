//! A proxy for the API server that refuses some writes, and measures the rest.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use serde_json::json;

use crate::cluster::{PROXY, write_kubeconfig};

/// The proxy's settings and measurements.
#[derive(Default)]
pub struct FlakyProxy {
    refused_percent: AtomicU32,
    patch_sizes: Mutex<Vec<usize>>,
}

impl FlakyProxy {
    /// The path of a kubeconfig that names the proxy in place of the API server.
    pub const KUBECONFIG: &str = "/run/lab/kubeconfig-flaky";

    /// Starts to serve, refusing nothing, and writes [`Self::KUBECONFIG`].
    pub fn start() -> Arc<Self> {
        let (proxy, listener) =
            (Arc::new(Self::default()), TcpListener::bind("192.0.2.1:8002").expect("the proxy's port"));
        write_kubeconfig(Self::KUBECONFIG, &json!({"server": "http://192.0.2.1:8002"}), &json!({}));
        let serving = proxy.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let proxy = serving.clone();
                std::thread::spawn(move || proxy.relay(client));
            }
        });
        proxy
    }

    /// From now on, answers this share of writes with 409, 429 or 500.
    pub fn refuse(&self, percent: u32) {
        self.refused_percent.store(percent, Ordering::Relaxed);
    }

    /// The size of each status patch's body so far.
    pub fn patch_sizes(&self) -> Vec<usize> {
        self.patch_sizes.lock().expect("the sizes").clone()
    }

    fn relay(&self, mut client: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(PROXY)?;
        let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
        std::thread::spawn(move || (io::copy(&mut answers, &mut back), back.shutdown(Shutdown::Both)));
        let mut buffer = vec![0; 64 << 10];
        // A client sends its next request only after the last answer, so each one starts a read.
        while let length @ 1.. = client.read(&mut buffer).unwrap_or(0) {
            let head = String::from_utf8_lossy(&buffer[..length.min(1024)]).into_owned();
            let is_write = ["PATCH /", "POST /", "DELETE /"].iter().any(|verb| head.starts_with(verb));
            if is_write && fastrand::u32(..100) < self.refused_percent.load(Ordering::Relaxed) {
                // To a create, 409 would say that the object exists, which no real server says falsely.
                let code = [429, 500, 409][fastrand::usize(..if head.starts_with("POST") { 2 } else { 3 })];
                let body =
                    json!({"kind": "Status", "status": "Failure", "code": code, "message": "refused by the lab"})
                        .to_string();
                write!(
                    client,
                    "HTTP/1.1 {code} Refused\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                )?;
                break;
            }
            let size = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok());
            if let Some(size) = size
                && head.contains("/status?")
            {
                self.patch_sizes.lock().expect("the sizes").push(size);
            }
            server.write_all(&buffer[..length])?;
        }
        server.shutdown(Shutdown::Both)
    }
}
