//! Receivers of messages: a web server that keeps what it is sent, a real Alertmanager and a real mail server.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
};

use crate::{Host, Json, Process, scratch, until};

/// A request that a [`Hook`] has read.
#[derive(Clone, Debug)]
pub struct Post {
    /// Such as `/slack`.
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body, as it was sent.
    pub body: String,
    /// What it was answered. None if it was left waiting.
    pub status: Option<u16>,
}

#[derive(Default)]
struct HookState {
    posts: Vec<Post>,
    /// The answer for each path, if that is not 200.
    answers: BTreeMap<String, Option<u16>>,
    waiting: Vec<TcpStream>,
}

/// A web server on 127.0.0.1:8080.
pub struct Hook(Arc<Mutex<HookState>>);

fn read_post(stream: &TcpStream) -> Option<Post> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = String::new();
    reader.take(headers.get("content-length")?.parse().ok()?).read_to_string(&mut body).ok()?;
    Some(Post { path: head.first()?.split(' ').nth(1)?.to_owned(), headers, body, status: None })
}

impl Hook {
    /// Starts it on a machine.
    pub fn start(host: &Host) -> Self {
        let listener = host.inside(|| TcpListener::bind("127.0.0.1:8080")).expect("a free port");
        let state = Arc::new(Mutex::new(HookState::default()));
        let shared = state.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(post) = read_post(&stream) else { continue };
                let mut state = shared.lock().expect("a lock");
                let status = state.answers.get(&post.path).copied().unwrap_or(Some(200));
                state.posts.push(Post { status, ..post });
                match status {
                    Some(status) => {
                        drop(write!(stream, "HTTP/1.1 {status} -\r\nlocation: /elsewhere\r\ncontent-length: 0\r\n\r\n"))
                    }
                    None => state.waiting.push(stream),
                }
            }
        });
        Self(state)
    }

    /// Sets what a path answers from now on. With None, it reads each request and says nothing.
    pub fn answer(&self, path: &str, status: Option<u16>) {
        self.0.lock().expect("a lock").answers.insert(path.to_owned(), status);
    }

    /// All that a path has been sent, oldest first.
    pub fn posts(&self, path: &str) -> Vec<Post> {
        self.0.lock().expect("a lock").posts.iter().filter(|post| post.path == path).cloned().collect()
    }

    /// Waits until a path has taken so many requests, and gives those.
    #[track_caller]
    pub fn wait(&self, path: &str, count: usize) -> Vec<Post> {
        let taken = || self.posts(path).into_iter().filter(|post| post.status == Some(200)).collect::<Vec<_>>();
        until(taken, |posts| posts.len() >= count)
    }
}

fn list(host: &Host, url: &str) -> Option<Json> {
    let (status, body) = host.get(url);
    (status == 200).then(|| Json::parse(&format!("{{\"all\": {body}}}")))
}

/// Alertmanager on 127.0.0.1:9093.
pub struct Alertmanager {
    host: Host,
    _process: Process,
}

impl Alertmanager {
    /// Starts it on a machine, and waits until it answers.
    pub fn start(host: &Host) -> Self {
        let folder = scratch("alertmanager").display().to_string();
        std::fs::write(format!("{folder}/config"), "{route: {receiver: none}, receivers: [{name: none}]}")
            .expect("a file");
        let process = host.start(&format!(
            "prometheus-alertmanager --config.file {folder}/config --storage.path {folder} \
             --web.listen-address 127.0.0.1:9093 --cluster.listen-address ''"
        ));
        let started = Self { host: host.clone(), _process: process };
        started.firing();
        started
    }

    /// The alerts that have not ended.
    pub fn firing(&self) -> Vec<Json> {
        until(|| list(&self.host, "127.0.0.1:9093/api/v2/alerts"), Option::is_some).expect("an answer").list("all")
    }
}

/// Mailpit on localhost:1025. It wants STARTTLS, and takes any password.
pub struct MailServer {
    host: Host,
    /// The file of its own certificate.
    pub certificate: PathBuf,
    _process: Process,
}

impl MailServer {
    /// Starts it on a machine, and waits until it answers.
    pub fn start(host: &Host) -> Self {
        let folder = scratch("mail");
        let at = folder.display();
        host.sh(&format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout {at}/key -out {at}/crt -subj /CN=localhost \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE"
        ));
        let process = host.start(&format!(
            "mailpit --listen 127.0.0.1:8025 --smtp 127.0.0.1:1025 --database {at}/db --disable-version-check --smtp-disable-rdns \
             --smtp-tls-cert {at}/crt --smtp-tls-key {at}/key --smtp-require-starttls --smtp-auth-accept-any"
        ));
        until(|| host.get("127.0.0.1:8025/readyz"), |(status, _)| *status == 200);
        Self { host: host.clone(), certificate: folder.join("crt"), _process: process }
    }

    /// Waits for so many mails, and gives the headers of each, oldest first.
    #[track_caller]
    pub fn wait(&self, count: usize) -> Vec<Json> {
        let get = |path: &str| Json::parse(&self.host.get(&format!("127.0.0.1:8025/api/v1/{path}")).1);
        let mails = until(|| get("messages").list("messages"), |mails| mails.len() >= count);
        mails.iter().rev().map(|mail| get(&format!("message/{}/headers", mail.text("ID")))).collect()
    }
}
