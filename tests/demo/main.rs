//! `make demo`: a shop's LAN, two nodes and arpscope, all in closed namespaces. Kept running, it gains managed switches, a depot, and
//! a second shop with a cluster of its own.

mod doorway;
mod screenshots;
mod shop;
mod story;
mod switches;

use std::{
    fs,
    io::{IsTerminal, stdin},
    os::unix::fs::FileTypeExt,
    process::Command,
    sync::Arc,
    thread,
    time::Duration,
};

use arpscope_lab::{
    Agent, Browser, Cluster, FakeDevice, Host, Kubelet, Lan, Process, eventually, is_root, is_sealed, program,
    repository, seal, until,
};
use serde_json::json;

use crate::{
    shop::Shop,
    story::{Machine, STEP, Story, WORST_STEP, site},
    switches::Switches,
};

const DEVICES: [Machine; 10] = [
    (1, "00:00:5e:00:01:01", "gateway", ""),
    (2, "74:ac:b9:5e:10:02", "shop-floor-ap", "ubnt"),
    (20, "00:01:05:41:7c:20", "cold-room-plc", ""),
    (30, "00:26:ab:90:2d:30", "receipts", "Mfg=Epson;Typ=Printer;Mod=TM-T88VI"),
    (31, "00:07:4d:6a:11:31", "ZBR4711", ""),
    (40, "18:66:da:07:51:40", "till-1", "MSFT 5.0"),
    (50, "00:40:8c:00:00:50", "lobby-cam", "AXIS,Dome Camera,M3045-V,9.80.3"),
    (51, "00:40:8c:00:00:51", "yard-cam", "AXIS,Bullet Camera,P1445-LE,10.12.2"),
    (60, "90:ac:3f:3c:52:60", "window-sign", ""),
    (140, "da:a1:19:77:03:9c", "Pixel-8", "android-dhcp-14"),
];
/// How long the token lasts, and the devices go on changing.
const LIFETIME: Duration = Duration::from_hours(12);

struct Demo {
    cluster: Arc<Cluster>,
    kubelets: Vec<Kubelet>,
    agents: Vec<Agent>,
    nodes: Vec<Host>,
}

impl Demo {
    fn start() -> Self {
        let cluster = if is_root() {
            println!("Starting a cluster with real kubelets, and installing the chart.");
            let cluster = Cluster::full();
            cluster.add_volume();
            cluster.helm(&repository("charts/arpscope"), &json!({"console": {"enabled": true}}));
            cluster
        } else {
            println!(
                "Starting an API server. Without root there are no kubelets, so arpscope runs as plain processes."
            );
            let cluster = Cluster::start().with_crds();
            cluster.keep(Process::start("arpscope-controller --expect-console"));
            cluster.keep(Process::start("arpscope-console --database sqlite:/run/lab/history.db"));
            cluster
        };
        Self { cluster: Arc::new(cluster), kubelets: Vec::new(), agents: Vec::new(), nodes: Vec::new() }
    }

    fn add_node(&mut self, lan: &Lan, site: &str, n: u8) -> String {
        let name = format!("edge-{n}");
        let host = lan.plug_into(&format!("p1{n}"), &format!("198.18.0.1{n}/24"), &format!("00:1b:21:0a:00:1{n}"));
        if is_root() {
            self.kubelets.push(self.cluster.join(&name, &host, &format!("site={site}")));
        } else {
            self.cluster.connect(&host);
            self.cluster.add_node(&name, &json!({"site": site}));
            self.agents.push(Agent::start(&host, &format!("--node-name {name}")));
        }
        self.nodes.push(host);
        name
    }

    /// A token for someone who may see every Site, write its Devices, respond to incidents and forget machines.
    fn token(&self) -> String {
        self.cluster.apply(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": "demo"},
            "rules": [{
                "apiGroups": ["edge.arpscope.dev"],
                "resources": ["sites", "devices", "incidents", "maintenance", "erasures"],
                "verbs": ["get", "create", "patch"],
            }],
        }));
        let script = format!(
            "exec 3>&1 >/dev/null
             kubectl create serviceaccount helpdesk
             kubectl create clusterrolebinding demo --clusterrole demo --serviceaccount arpscope:helpdesk
             kubectl create token helpdesk --duration {}s >&3",
            LIFETIME.as_secs()
        );
        self.cluster.sh(&script).trim().to_owned()
    }
}

/// The console's address and port, which change with its pod.
fn console(cluster: &Cluster) -> String {
    if is_root() {
        format!("{}:9713", cluster.get("pods/arpscope-console-0").text("status/podIP"))
    } else {
        "192.0.2.1:9713".to_owned()
    }
}

fn main() {
    let is_asked = |flag: &str| std::env::args().any(|argument| argument == flag);
    if is_asked("--keep") && !is_sealed() {
        std::process::exit(doorway::run_lab());
    }
    seal();
    let store = Lan::empty();
    let mut demo = Demo::start();
    let floor = Lan::empty();
    store.trunk("p16", &floor, "p16");
    // The first half are in the back office, and the others on the shop floor.
    let plug = |(port, (n, mac, ..)): (usize, Machine)| {
        if port <= DEVICES.len() / 2 { &store } else { &floor }.plug_into(
            &format!("p{port}"),
            &format!("198.18.0.{n}/24"),
            mac,
        )
    };
    let _devices: Vec<Host> = (1..).zip(DEVICES).map(plug).collect();
    let cluster = demo.cluster.clone();
    let nodes = [1, 2].map(|n| demo.add_node(&store, "store-12", n));
    cluster.apply(&site("store-12"));
    for name in &nodes {
        cluster.wait_for_event(name, "FirstSweepDone");
    }
    cluster.wait_for("sites/store-12", "status/nodes/reporting", 2);
    store.fake_devices_at("p13", "").say(DEVICES.map(|(_, mac, name, class)| (FakeDevice::new(mac).mac, name, class)));
    until(
        || cluster.sh("kubectl arpscope devices"),
        |table| DEVICES.iter().all(|(_, _, name, _)| table.contains(name)),
    );
    for command in ["kubectl get cnc", "kubectl describe cnc edge-1", "kubectl get sites", "kubectl arpscope devices"] {
        print!("\n$ {command}\n{}", cluster.sh(command));
    }
    if !is_asked("--keep") && !is_asked("--screenshots") {
        return;
    }

    println!("\nAdding a depot, and declaring Devices and Switches.");
    let depot = Lan::empty();
    demo.add_node(&depot, "depot-3", 3);
    let story = Story::begin(&cluster, &store, &floor, &depot);
    let _switches = Switches::declare(&cluster, [&store, &floor], &demo.nodes[0]);
    let token = demo.token();
    cluster.wait_for("sites/depot-3", "status/nodes/reporting", 1);
    eventually(|| cluster.run(&format!("curl --fail --silent {}/readyz", console(&cluster))).code == Some(0));
    println!("Adding a shop with a cluster of its own, which reports through a relay.");
    let shop = Shop::open(&cluster);
    let play = move |steps: u32| {
        for step in 1..=steps {
            thread::sleep(STEP);
            story.play(step);
        }
        story
    };
    if is_asked("--screenshots") {
        let _story = play(WORST_STEP);
        let desk = Host::bare();
        cluster.connect(&desk);
        desk.sh("ip route add 198.19.0.0/16 via 192.0.2.1");
        fs::write("/proc/sys/net/ipv4/ip_forward", "1").expect("forwarding within the lab");
        return screenshots::take(&Browser::start(&desk), &console(&cluster), &token);
    }
    let playing = thread::spawn(move || play((LIFETIME.as_secs() / STEP.as_secs()) as u32));
    let url = doorway::open(move || console(&cluster));
    println!(
        "\nThe console is at {url}\nSign in with this token, which may also declare and edit Devices:\n\n{token}\n"
    );
    let has_no_input = fs::metadata("/proc/self/fd/0").is_ok_and(|input| input.file_type().is_char_device());
    if has_no_input && !stdin().is_terminal() {
        println!("With no input there is no shell. The lab stays up until it is interrupted, or for 12 hours.");
        return drop(playing.join());
    }
    println!("This shell is inside the lab. `ip netns` lists its machines, and `exit` takes it all down.");
    println!("To look at the second cluster, pass kubectl `--kubeconfig {}`.", shop.cluster.kubeconfig());
    let path =
        format!("{}:{}", program("arpscope").with_file_name("").display(), std::env::var("PATH").unwrap_or_default());
    Command::new("bash").arg("--norc").env("PATH", path).env("PS1", "lab$ ").status().expect("a shell");
}
