//! `console`: the console's pages, in a browser on this machine.

use std::{io, net::Ipv4Addr};

use anyhow::Context;
use tokio::{io::copy_bidirectional, net::TcpListener};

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
    let url = format!("http://{}/", listener.local_addr()?);
    say(format_args!("The console is at {url} until you press Ctrl-C."))?;
    if !args.no_browser && open::that_detached(&url).is_err() {
        tell("note", "no browser could be started, so open that yourself");
    }
    loop {
        let (mut browser, _) = listener.accept().await?;
        let tunnel = tunnel.clone();
        tokio::spawn(async move {
            match tunnel.connect().await {
                Ok(mut console) => drop(copy_bidirectional(&mut browser, &mut console).await),
                Err(error) => tell("warning", &format!("{error:#}")),
            }
        });
    }
}
