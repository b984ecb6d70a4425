//! The metrics and health port. On an agent this port faces the untrusted LAN, so everything about it is bounded.

use std::{
    collections::VecDeque,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    http::{
        HeaderValue, Request, StatusCode,
        header::{CONNECTION, CONTENT_TYPE},
    },
    routing::get,
};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinHandle,
};

use crate::Connection;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// The limits on a port's callers. A connection serves one request, unless it is [set apart](Connection::set_apart).
#[derive(Clone, Copy, Debug)]
pub struct ConnectionLimits {
    connections: usize,
    header_bytes: usize,
    /// The longest that a connection stays open. This cuts off a caller that won't read the answer.
    lifetime: Duration,
}

impl ConnectionLimits {
    /// For scrapes and probes.
    pub const PROBES: Self = Self { connections: 64, header_bytes: 8192, lifetime: Duration::from_secs(20) };
    /// For browsers, which may all come through one proxy, and bring their domain's cookies.
    pub const BROWSERS: Self = Self { connections: 512, header_bytes: 32_768, lifetime: Duration::from_mins(1) };
}

/// A daemon's metrics and health. An error gives the reason, which is served to any caller.
pub trait Health: Send + Sync + 'static {
    /// The body of `/metrics`, in Prometheus's text format.
    fn metrics(&self) -> String;

    /// The liveness check, which fails only where a restart would help.
    fn live(&self) -> Result<(), &'static str>;

    /// The readiness check, which fails while the daemon can't do its work.
    fn ready(&self) -> Result<(), &'static str>;
}

/// `/metrics`, `/healthz` and `/readyz`.
pub fn routes(health: Arc<dyn Health>) -> Router {
    let verdict = |result: Result<(), &str>| match result {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
    };
    let metrics = health.clone();
    let live = health.clone();
    let ready = health;
    Router::new()
        .route("/metrics", get(async move || ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics.metrics())))
        .route("/healthz", get(async move || verdict(live.live())))
        .route("/readyz", get(async move || verdict(ready.ready())))
}

/// Binds the port. `[::]` covers IPv4 too, and falls back to IPv4 alone on a kernel without IPv6.
pub async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    if address.ip() != Ipv6Addr::UNSPECIFIED {
        return TcpListener::bind(address).await;
    }
    match listen_on_both(address) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        result => result,
    }
}

/// Listens on both IPv6 and IPv4, whatever the node's `net.ipv6.bindv6only` says.
fn listen_on_both(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v6()?;
    socket2::SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// Serves until the future is dropped.
pub async fn serve(listener: TcpListener, router: Router) {
    serve_within(ConnectionLimits::PROBES, listener, router).await;
}

/// As [`serve`], with these limits.
pub async fn serve_within(limits: ConnectionLimits, listener: TcpListener, router: Router) {
    let mut open: VecDeque<(Connection, JoinHandle<()>)> = VecDeque::new();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // The process is most likely out of file descriptors. Trying again at once would spin.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|(connection, task)| !task.is_finished() && !connection.is_apart());
        if open.len() >= limits.connections {
            // The caller with the most connections loses its oldest, so it can't lock out the kubelet or Prometheus.
            let held = |index: &usize| open.iter().filter(|(other, _)| other.peer == open[*index].0.peer).count();
            let victim = (0..open.len()).rev().max_by_key(held);
            if let Some((_, task)) = victim.and_then(|index| open.remove(index)) {
                task.abort();
            }
        }
        let connection = Connection::new(peer.ip().to_canonical(), limits.lifetime);
        open.push_back((connection.clone(), tokio::spawn(answer(stream, connection, router.clone(), limits))));
        // Lets the new connection be served before a flood of others can displace it.
        tokio::task::yield_now().await;
    }
}

async fn answer(stream: TcpStream, connection: Connection, router: Router, limits: ConnectionLimits) {
    let routes = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<Incoming>| {
        let connection = connection.clone();
        connection.on_request();
        request.extensions_mut().insert(connection.clone());
        let response = routes.call(request);
        async move {
            response.await.map(|mut response| {
                if !connection.is_apart() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        }
    });
    let serving = http1::Builder::new()
        .max_buf_size(limits.header_bytes)
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    tokio::select! {
        _ = serving => {}
        () = connection.expired() => {}
    }
}
