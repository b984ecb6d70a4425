//! The one way into the lab. A port on the machine's own loopback leads to a Unix socket, and that to the console.
//!
//! Connections can only come in through it, so the lab still has no way out.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    os::{
        fd::AsFd,
        unix::net::{UnixListener, UnixStream},
    },
    thread,
};

use socket2::SockRef;

/// The variables that tell the lab where the socket is, and which URL leads to it.
const SOCKET: &str = "ARPSCOPE_DEMO_SOCKET";
const URL: &str = "ARPSCOPE_DEMO_URL";
const USUAL_PORT: u16 = 9713;

fn pour(mut from: impl Read, mut to: impl Write + AsFd) {
    drop(io::copy(&mut from, &mut to));
    drop(SockRef::from(&to).shutdown(Shutdown::Write));
}

/// Passes each socket's bytes to the other, until both have ended.
pub(crate) fn join<S: Sync>(tcp: &TcpStream, other: &S)
where
    for<'a> &'a S: Read + Write + AsFd,
{
    thread::scope(|scope| {
        scope.spawn(|| pour(tcp, other));
        pour(other, tcp);
    });
}

/// Runs this program again in the lab, with the outer half of the doorway beside it, and gives its exit status.
pub(crate) fn run_lab() -> i32 {
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, USUAL_PORT)).or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let listener = listener.expect("a port on loopback");
    let folder = tempfile::tempdir_in("/tmp").expect("a folder");
    let url = format!("http://{}", listener.local_addr().expect("its address"));
    let socket = folder.path().join("console").display().to_string();
    let variables = [(SOCKET, socket.clone()), (URL, url)];
    thread::spawn(move || {
        for browser in listener.incoming().flatten() {
            let lab = UnixStream::connect(&socket);
            thread::spawn(move || lab.map(|lab| join::<UnixStream>(&browser, &lab)));
        }
    });
    arpscope_lab::run_sealed(&variables.each_ref().map(|(name, value)| (*name, value.as_str())))
}

/// Starts the inner half, and gives the URL that works outside. `console` gives the address that it has at the time.
pub(crate) fn open(console: impl Fn() -> String + Send + 'static) -> String {
    let listener = UnixListener::bind(std::env::var(SOCKET).expect("the doorway's socket")).expect("a socket");
    thread::spawn(move || {
        for outside in listener.incoming().flatten() {
            let console = TcpStream::connect(console());
            thread::spawn(move || console.map(|console| join::<UnixStream>(&console, &outside)));
        }
    });
    std::env::var(URL).expect("the doorway's URL")
}
