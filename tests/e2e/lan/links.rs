//! The same tests for both links.

use std::collections::BTreeSet;

use arpscope_lab::{FakeDevice, Json, eventually, until};

use super::{ip, lan_and_node, others, scan};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_full_queue_loses_no_probe,
        a_stopped_reader_counts_its_drops,
        a_link_that_goes_down_ends_the_scan,
        an_uncapped_scan_finds_all
    ]
}

const LINKS: [&str; 2] = ["pnet", "batched"];

fn an_uncapped_scan_finds_all() {
    let (lan, node) = lan_and_node(18);
    lan.plug("198.18.0.20/18", "").answer_for((3..1600).map(|n| ip(n * 10)));
    for io in LINKS {
        assert_eq!(others(&scan(&node, &format!("--io {io} --rate max"))).len(), 1598, "{io}");
    }
}

fn a_full_queue_loses_no_probe() {
    // A short queue refuses frames, and a long one holds them until the socket's own buffer is full.
    for (io, limit) in LINKS.into_iter().flat_map(|io| [(io, 600), (io, 1_000_000)]) {
        let (lan, node) = lan_and_node(22);
        let (tap, _last) = (lan.tap(&node, None), lan.plug("198.18.3.254/22", ""));
        node.sh(&format!("tc qdisc add dev eth0 root tbf rate 500kbit burst 200 limit {limit}"));
        assert_eq!(
            others(&scan(&node, &format!("--io {io} --rate max --attempts 1 --timeout 200ms"))).len(),
            1,
            "{io} {limit}"
        );
        until(|| tap.targets().into_iter().collect::<BTreeSet<_>>().len(), |&asked| asked == 1022);
    }
}

fn a_stopped_reader_counts_its_drops() {
    for io in LINKS {
        let (lan, node) = lan_and_node(24);
        let (tap, fakes, _camera) = (lan.tap(&node, None), lan.fake_devices(None), lan.camera(90));
        let mut scan = node.start(&format!("arpscope scan -o json --io {io} --rate 100 198.18.0.1-198.18.0.100"));
        eventually(|| !tap.frames().is_empty());
        assert!(node.sh("ip -details link show eth0").contains("promiscuity 0"));
        scan.signal("SIGSTOP");
        fakes.announce((0..30_000).map(|_| (ip(200), FakeDevice::at(ip(200)))));
        scan.signal("SIGCONT");
        assert!(scan.wait().success());
        let result = Json::parse(&scan.log());
        assert!(result.at("stats/dropped").as_u64() > Some(0) && others(&result).len() == 1, "{io}: {result:?}");
    }
}

fn a_link_that_goes_down_ends_the_scan() {
    for (io, action) in LINKS.into_iter().flat_map(|io| [(io, "set eth0 down"), (io, "delete eth0")]) {
        let (lan, node) = lan_and_node(16);
        let (tap, _camera) = (lan.tap(&node, None), lan.camera(2));
        node.sh("ip neigh add 198.18.0.2 lladdr 00:40:8c:00:00:02 nud stale dev eth0");
        let mut scan = node.start(&format!("arpscope scan --io {io}"));
        eventually(|| tap.frames().len() > 50);
        node.sh(&format!("ip link {action}"));
        assert_eq!(scan.wait().code(), Some(1));
        assert!(
            ["198.18.0.2 ", "incomplete", "eth0 went down"].iter().all(|part| scan.log().contains(part)),
            "{}",
            scan.log()
        );
    }
}
