//! A proxy for the API server that refuses some writes, and measures the rest.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::Instant,
};

use serde_json::json;

use crate::cluster::{PROXY, write_kubeconfig};

/// An answer that the proxy gives in the API server's place.
#[derive(Clone, Copy)]
struct Answer {
    code: u16,
    retry_after: Option<u32>,
}

/// The proxy's settings and measurements.
#[derive(Default)]
pub struct FlakyProxy {
    refused_percent: AtomicU32,
    /// Fixed answers. An answer is given to every request that begins with its text.
    answers: Mutex<Vec<(String, Answer)>>,
    requests: Mutex<Vec<(Instant, String)>>,
    clients: Mutex<Vec<TcpStream>>,
    patch_sizes: Mutex<Vec<usize>>,
}

impl FlakyProxy {
    /// The path of a kubeconfig that names the proxy in place of the API server.
    pub const KUBECONFIG: &str = "/run/lab/kubeconfig-flaky";

    /// Starts to serve, refusing nothing, and writes [`Self::KUBECONFIG`].
    pub fn start() -> Arc<Self> {
        let proxy = Arc::new(Self::default());
        let listener = TcpListener::bind("192.0.2.1:8002").expect("the proxy's port");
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

    /// From now on, gives this answer to each request that begins with `start`, such as `PATCH /`, and passes none on.
    pub fn answer(&self, start: &str, code: u16, retry_after: Option<u32>) {
        self.answers.lock().expect("the answers").push((start.to_owned(), Answer { code, retry_after }));
    }

    /// Undoes every [`Self::answer`].
    pub fn pass_all(&self) {
        self.answers.lock().expect("the answers").clear();
    }

    /// Breaks every open connection.
    pub fn disconnect(&self) {
        for client in self.clients.lock().expect("the clients").drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// The time and the first line of each request so far.
    pub fn requests(&self) -> Vec<(Instant, String)> {
        self.requests.lock().expect("the requests").clone()
    }

    /// The size of each status patch's body so far.
    pub fn patch_sizes(&self) -> Vec<usize> {
        self.patch_sizes.lock().expect("the sizes").clone()
    }

    fn own_answer(&self, head: &str) -> Option<Answer> {
        let answers = self.answers.lock().expect("the answers");
        if let Some(&(_, answer)) = answers.iter().find(|(start, _)| head.starts_with(start)) {
            return Some(answer);
        }
        let is_write = ["PATCH /", "POST /", "DELETE /"].iter().any(|verb| head.starts_with(verb));
        // A 409 in answer to a create would say that the object exists, which no real server says falsely.
        let code = [429, 500, 409][fastrand::usize(..if head.starts_with("POST") { 2 } else { 3 })];
        (is_write && fastrand::u32(..100) < self.refused_percent.load(Ordering::Relaxed))
            .then_some(Answer { code, retry_after: None })
    }

    fn relay(&self, mut client: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(PROXY)?;
        let mut clients = self.clients.lock().expect("the clients");
        clients.retain(|client| client.peer_addr().is_ok());
        clients.push(client.try_clone()?);
        drop(clients);
        let mut answers = server.try_clone()?;
        let mut back = client.try_clone()?;
        std::thread::spawn(move || (io::copy(&mut answers, &mut back), back.shutdown(Shutdown::Both)));
        let mut buffer = vec![0; 64 << 10];
        // A client sends its next request only after the last answer, so every request starts at the start of a read.
        while let length @ 1.. = client.read(&mut buffer).unwrap_or(0) {
            let head = String::from_utf8_lossy(&buffer[..length.min(1024)]).into_owned();
            if let Some(line) = head.lines().next().filter(|line| line.ends_with(" HTTP/1.1")) {
                self.requests.lock().expect("the requests").push((Instant::now(), line.to_owned()));
            }
            if let Some(answer) = self.own_answer(&head) {
                answer.write_to(&mut client)?;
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

impl Answer {
    fn write_to(self, client: &mut TcpStream) -> io::Result<()> {
        let Self { code, retry_after } = self;
        let refusal = json!({"kind": "Status", "status": "Failure", "code": code, "message": "refused by the lab"});
        let body = if code < 400 { json!({"metadata": {}}) } else { refusal }.to_string();
        let retry_after = retry_after.map(|seconds| format!("Retry-After: {seconds}\r\n")).unwrap_or_default();
        write!(
            client,
            "HTTP/1.1 {code} Lab\r\nConnection: close\r\n{retry_after}Content-Length: {}\r\n\r\n{body}",
            body.len()
        )
    }
}
