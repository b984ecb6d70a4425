//! The floor: as many frames as a scan sends, through a bare `sendmmsg` loop that reads nothing.

use std::time::Duration;

use arpscope_scan::{
    Frame, Origin, Probe,
    link::{self, BATCH},
    netlink,
};

/// `bench floor THREADS`, on the /16 where every tenth address answers.
pub(crate) fn run() {
    let threads: usize = std::env::args().nth(2).and_then(|count| count.parse().ok()).expect("a number of threads");
    let host = netlink::host().expect("the interfaces");
    let eth0 = host.named("eth0").expect("eth0");
    let origin = Origin::new(eth0, None, None).expect("an address");
    std::thread::scope(|scope| {
        for thread in 0..threads {
            let mut link = link::open_sender(eth0).expect("a socket");
            let origin = &origin;
            scope.spawn(move || {
                let targets = (1..65_535).chain((1..65_535).filter(|n| n % 10 != 1)).skip(thread).step_by(threads);
                let mut frames = targets.map(|n| origin.frame(Probe::broadcast(crate::ip(n)))).peekable();
                let mut batch: Vec<Frame> = Vec::with_capacity(BATCH);
                while frames.peek().is_some() || !batch.is_empty() {
                    batch.extend(frames.by_ref().take(BATCH - batch.len()));
                    batch.drain(..link.send(&batch).expect("sendmmsg"));
                }
            });
        }
    });
    std::thread::sleep(Duration::from_millis(100));
}
