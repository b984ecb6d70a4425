//! `console`: the console's pages, in a browser on this machine.

mod gate;

use std::{io, net::Ipv4Addr, sync::Arc};

use anyhow::Context;
use http::{Request, Response, StatusCode, header};
use http_body_util::{Either, Full};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

use self::gate::{Gate, Verdict};
use crate::{
    cluster::Cluster,
    output::{say, tell},
    tunnel::Tunnel,
};

const USUAL_PORT: u16 = 9714;

/// Open the console in a browser, read-only, until Ctrl-C
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on this machine's loopback [default: 9714, or any that is free]
    #[arg(long, value_name = "PORT")]
    port: Option<u16>,

    /// Only print the URL
    #[arg(long)]
    no_browser: bool,
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let tunnel = Tunnel::new(cluster).await;
    tunnel.get("/revision").await?;
    let port = args.port.unwrap_or(USUAL_PORT);
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse && args.port.is_none() => {
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await
        }
        result => result,
    };
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    let address = listener.local_addr()?;
    let gate = Arc::new(Gate::new(address.port())?);
    say(format_args!("The console is at http://{address}/?key={} until you press Ctrl-C.", gate.key))?;
    if !args.no_browser && open::that_detached(format!("http://{address}/?key={}", gate.ticket)).is_err() {
        tell("note", "no browser could be started, so open that yourself");
    }
    loop {
        let (browser, _) = listener.accept().await?;
        let gate = gate.clone();
        let tunnel = tunnel.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| answer(&gate, &tunnel, request));
            drop(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(browser), service).await);
        });
    }
}

type Answer = Response<Either<Incoming, Full<Bytes>>>;

async fn answer(gate: &Gate, tunnel: &Tunnel, mut request: Request<Incoming>) -> http::Result<Answer> {
    let own = |status: StatusCode| Response::builder().status(status).header(header::CONTENT_TYPE, "text/plain");
    let text = |text: &'static str| Either::Right(Full::from(text));
    match gate.judge(request.uri(), request.headers()) {
        Verdict::Refuse => {
            own(StatusCode::FORBIDDEN).body(text("Open the whole URL that `kubectl arpscope console` printed.\n"))
        }
        Verdict::SetCookie(cookie) => {
            own(StatusCode::SEE_OTHER).header(header::SET_COOKIE, cookie).header(header::LOCATION, "/").body(text(""))
        }
        Verdict::Forward => {
            request.headers_mut().remove(header::COOKIE);
            request.headers_mut().remove(header::AUTHORIZATION);
            match forward(tunnel, request).await {
                Ok(response) => Ok(response.map(Either::Left)),
                Err(error) => {
                    tell("warning", &format!("{error:#}"));
                    own(StatusCode::BAD_GATEWAY).body(text("The console can't be reached. The terminal says why.\n"))
                }
            }
        }
    }
}

async fn forward(tunnel: &Tunnel, request: Request<Incoming>) -> anyhow::Result<Response<Incoming>> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(tunnel.connect().await?)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}
