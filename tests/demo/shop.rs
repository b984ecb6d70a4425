//! A shop with a cluster of its own, whose relay reports to the demo's console.

use std::{
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use arpscope_lab::{Agent, Cluster, FakeDevice, FakeDevices, Host, Lan, Process, ip};
use serde_json::json;

use crate::{
    console, doorway,
    story::{Machine, resource, site},
};

/// A relay takes plain HTTP only on its own machine, so this address leads to the console.
const HUB: &str = "127.0.0.1:9813";
/// The same addresses as in the first shop. The second till is declared, and never answers.
const MACHINES: [Machine; 4] = [
    (1, "00:00:5e:00:01:01", "gateway", ""),
    (30, "00:26:ab:90:2e:30", "receipts", "Mfg=Epson;Typ=Printer;Mod=TM-T88VI"),
    (40, "18:66:da:07:52:40", "till-1", "MSFT 5.0"),
    (50, "00:40:8c:00:02:50", "lobby-cam", "AXIS,Dome Camera,M3045-V,9.80.3"),
];
const REGISTER: [(&str, &str, &str, u32); 3] = [
    ("gateway", MACHINES[0].1, "Gateway", 1),
    ("till-1", MACHINES[2].1, "Till 1", 40),
    ("till-2", "18:66:da:07:52:41", "Till 2", 41),
];

/// The shop runs until this is dropped.
pub(crate) struct Shop {
    pub(crate) cluster: Cluster,
    _lan: (Lan, FakeDevices, Agent),
}

impl Shop {
    pub(crate) fn open(hub: &Arc<Cluster>) -> Self {
        let cluster = hub.start_second().with_crds();
        let server = Host::bare();
        cluster.connect(&server);
        cluster.keep(server.start(&cluster.command("arpscope-controller")));
        cluster.apply(&site("store"));
        for (name, mac, display_name, n) in REGISTER {
            let spec = json!({"mac": mac, "displayName": display_name, "expectedIP": ip(n)});
            cluster.apply(&resource("Device", &json!({"name": name, "labels": {"arpscope.dev/site": "store"}}), &spec));
        }

        let lan = Lan::empty();
        let fakes = lan.fake_devices(None);
        for (n, mac, ..) in MACHINES {
            fakes.set(ip(n.into()), &[FakeDevice::new(mac)]);
        }
        let node = lan.plug("198.18.0.11/24", "00:1b:21:0b:00:11");
        cluster.connect(&node);
        cluster.add_node("edge-1", &json!({"site": "store"}));
        let agent = Agent::start_line(&node, &cluster.command("arpscope agent --node-name edge-1"));
        cluster.wait_for_event("edge-1", "FirstSweepDone");
        fakes.say(MACHINES.map(|(_, mac, name, class)| (FakeDevice::new(mac).mac, name, class)));

        lead_to_the_console(hub.clone());
        hub.sh("kubectl arpscope enroll leeds --group north --display-name Leeds | sed -n 's/^  token: //p' >/run/lab/leeds-token
                kubectl label sites.edge.arpscope.dev store-12 depot-3 arpscope.dev/group=south");
        let relay =
            format!("arpscope-console relay --hub http://{HUB} --token-file /run/lab/leeds-token --allow-edits");
        cluster.keep(Process::start(&cluster.command(&relay)));
        hub.wait_for("edgeclusters/leeds", "status/state", "Connected");
        Self { cluster, _lan: (lan, fakes, agent) }
    }
}

fn lead_to_the_console(hub: Arc<Cluster>) {
    let listener = TcpListener::bind(HUB).expect("a port in the lab");
    thread::spawn(move || {
        for relay in listener.incoming().flatten() {
            let console = TcpStream::connect(console(&hub));
            thread::spawn(move || console.map(|console| doorway::join::<TcpStream>(&console, &relay)));
        }
    });
}
