//! The cost of learning identities, and how soon they show.

use std::{
    fs::File,
    io::{BufWriter, Write},
    net::UdpSocket,
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Agent, Cluster, FakeDevice, Host, Lan, Process, dhcp_inform, ip, ipv4_udp_frame, scratch, sh};
use serde_json::json;

use crate::{percentile, rig::Rig, row, table, wait_long};

const CLASS: &str = "AXIS,Dome Camera,M3045-V,9.80.3";

pub(crate) fn agent() {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start("arpscope-controller"));
    table("Measure");
    let cluster = &cluster;
    std::thread::scope(|scope| {
        scope.spawn(|| a_thousand(cluster));
        scope.spawn(|| a_million(cluster));
    });
}

fn say(rig: &Rig<'_>, devices: std::ops::Range<u32>) {
    for n in devices {
        rig.fakes.say([(FakeDevice::at(ip(n)).mac, format!("camera-{n}"), CLASS)]);
        sleep(Duration::from_millis(1));
    }
}

/// How many machines in the status have the name that [`say`] gave them.
fn named(cluster: &Cluster, node: &str) -> usize {
    let config = cluster.get(&format!("cnc/{node}"));
    let machines = config.at("status/interfaces/eth0/machines").as_object().into_iter().flatten();
    machines.filter(|(_, machine)| machine["name"].as_str().is_some_and(|name| name.starts_with("camera-"))).count()
}

fn a_thousand(cluster: &Cluster) {
    let rig = Rig::new(cluster, "named", 22, 1000, "");
    say(&rig, 2..997);
    wait_long(|| named(cluster, "named") == 995);
    let delays = (997..1002).map(|n| {
        // The write budget of a status this size allows about one change in 40 s.
        sleep(Duration::from_secs(40));
        let began = Instant::now();
        say(&rig, n..n + 1);
        while named(cluster, "named") < n as usize - 1 {
            sleep(Duration::from_millis(20));
        }
        began.elapsed().as_secs_f64()
    });
    let worst = percentile(delays, 1.0);
    row(
        "A machine among 1,000 announces its name, until it is in the status (worst of 5, limit 2 s)",
        format!("{worst:.2} s"),
    );

    let began = Instant::now();
    let cpu = rig.agent.process.cpu_seconds();
    for n in (2..1002).cycle().take(2000) {
        say(&rig, n..n + 1);
        sleep(Duration::from_millis(59));
    }
    let share = (rig.agent.process.cpu_seconds() - cpu) / began.elapsed().as_secs_f64();
    row(
        "An agent with 1,000 identified machines, each announcing once a minute (limits 20 MB and 0.5%)",
        format!(
            "{:.1} MB at its peak, {:.2}% of a core",
            rig.agent.process.figure("VmHWM") as f64 / 1000.0,
            share * 100.0
        ),
    );

    cluster.patch("cnc/named", &json!({"spec": {"override": {"rate": 1000, "sweepInterval": "2s"}}}));
    cluster.wait("cnc/named", |config| config.at("status/sweptGeneration") == config.at("metadata/generation"));
    sleep(Duration::from_secs(65));
    let writes = || ["status_patches_total", "checkpoint_writes_total"].map(|name| rig.agent.metric(name, &[]));
    let before = writes();
    for _ in 0..10 {
        say(&rig, 2..1002);
        rig.agent.sweeps(1);
    }
    let [status, disk] = [0, 1].map(|index| writes()[index] - before[index]);
    row(
        "Writes over ten sweeps, while every machine repeats its announcement",
        format!("{status} to the API server, {disk} to disk"),
    );
}

fn a_million(cluster: &Cluster) {
    let rig = Rig::new(cluster, "flooded", 24, 100, "");
    say(&rig, 2..102);
    wait_long(|| named(cluster, "flooded") == 100);
    let patches = rig.agent.metric("status_patches_total", &[]);
    let longest = "x".repeat(240);
    // Send slowly enough for the agent to read every frame, which is the harder case.
    let began = Instant::now();
    for batch in 0..25_000 {
        let announcers = (batch * 40..batch * 40 + 40).map(|n| FakeDevice::at(ip(0x1_0000 + n)).mac);
        rig.fakes.say(
            announcers.map(|mac| {
                (mac, format!("{mac}{}", &longest[17..]), format!("AXIS,{mac},{longest:.100},{longest:.100}"))
            }),
        );
        sleep((began + Duration::from_millis(9) * batch).saturating_duration_since(Instant::now()));
    }
    sleep(Duration::from_secs(30));
    row(
        "A million distinct announcers with the longest names, in 225 s (limit 64 MB)",
        format!(
            "{:.1} MB at its peak, {} read, {} of 100 real identities kept, {} status writes",
            rig.agent.process.figure("VmHWM") as f64 / 1000.0,
            rig.agent.metric("announcements_received_total", &[]),
            named(cluster, "flooded"),
            rig.agent.metric("status_patches_total", &[]) - patches,
        ),
    );
}

/// The share of a core that it takes to send 100 Mbit/s of multicast for 3 s. On veth that includes the receiver's filters.
fn stream_video(camera: &Host) -> f64 {
    let cpu = || {
        std::fs::read_to_string("/proc/thread-self/schedstat")
            .expect("schedstat")
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    };
    camera.inside(|| {
        let socket = UdpSocket::bind("198.18.0.50:0").expect("a socket");
        let began = Instant::now();
        let before = cpu();
        for burst in 1..=300 {
            for _ in 0..95 {
                socket.send_to(&[0x47; 1316], "239.1.1.1:5004").expect("a frame");
            }
            sleep((began + Duration::from_millis(10) * burst).saturating_duration_since(Instant::now()));
        }
        (cpu().expect("a time") - before.expect("a time")) / 1e9 / began.elapsed().as_secs_f64()
    })
}

pub(crate) fn video() {
    let lan = Lan::empty();
    let node = lan.plug("198.18.0.11/24", "");
    let camera = lan.camera(50);
    let extra = (0..9).map(|_| {
        let without = stream_video(&camera);
        let agent = Agent::start(&node, "--standalone");
        sleep(Duration::from_millis(500));
        let cpu = agent.process.cpu_seconds();
        stream_video(&camera) - without + (agent.process.cpu_seconds() - cpu) / 3.0
    });
    table("Measure");
    row(
        "100 Mbit/s of other multicast, with an agent against none (median of 9, limit 1%)",
        format!("{:+.2}% of a core", percentile(extra, 0.5) * 100.0),
    );
}

/// A gigabyte from 1,000 machines. Of every ten frames, one is DHCP, one is mDNS, one is SSDP and the rest are video.
fn write_capture(path: &std::path::Path) -> std::io::Result<()> {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let mut file = BufWriter::new(File::create(path)?);
    let mut size = 0;
    file.write_all(&words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, 1]))?;
    for index in 0.. {
        let address = ip(2 + index / 10 % 1000);
        let name = format!("camera-{:04}", index / 10 % 1000);
        let mac = FakeDevice::at(address).mac;
        let record = [&b"\x05local\0\0\x01\x80\x01\0\0\0\x78\0\x04"[..], &address.octets()].concat();
        let (port, payload) = match index % 10 {
            0 => (67, dhcp_inform(mac, name.as_bytes(), CLASS.as_bytes())),
            1 => (5353, [&b"\0\0\x84\0\0\0\0\x01\0\0\0\0\x0b"[..], name.as_bytes(), &record].concat()),
            2 => (
                1900,
                format!("NOTIFY * HTTP/1.1\r\nLOCATION: http://{address}/\r\nSERVER: a UPnP/1.0 M3045/1\r\n\r\n")
                    .into_bytes(),
            ),
            _ => (5004, vec![0x47; 1316]),
        };
        let frame = ipv4_udp_frame(mac, None, address, port, &payload);
        file.write_all(&[words(&[0, 0, frame.len() as u32, frame.len() as u32]), frame.clone()].concat())?;
        size += 16 + frame.len();
        if size >= 1_000_000_000 {
            break;
        }
    }
    file.flush()
}

pub(crate) fn read() {
    let path = scratch("capture").join("large.pcap");
    write_capture(&path).expect("a capture");
    let time = |command: &str| {
        let began = Instant::now();
        let names: u32 =
            sh(&format!("{command} | grep -o 'camera-[0-9]*' | sort -u | wc -l")).trim().parse().expect("a count");
        assert_eq!(names, 1000, "{command}");
        began.elapsed().as_secs_f64()
    };
    let fields = "-e eth.src -e dhcp.option.hostname -e dhcp.option.vendor_class_id -e dns.resp.name -e http.server";
    let ours = time(&format!("arpscope scan --read {} --identify -o json", path.display()));
    let theirs = time(&format!("tshark -n -r {} -Y 'dhcp || mdns || ssdp' -T fields {fields}", path.display()));
    table("Measure");
    row(
        "`scan --read --identify` on 1 GB, and tshark (limit 10 times)",
        format!("{ours:.2} s and {theirs:.1} s: {:.0} times", theirs / ours),
    );
}
