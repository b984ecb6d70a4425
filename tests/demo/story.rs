//! The story at the demo's two Sites: an outage, a move, a change of port, a conflict, a home router, a stray and some
//! guests.

use std::{net::Ipv4Addr, time::Duration};

use arpscope_lab::{Cluster, FakeDevice, FakeDevices, Host, Lan, Process, ip};
use serde_json::{Value, json};

pub(crate) const STEP: Duration = Duration::from_secs(10);
/// After this many steps, the story starts again.
const STEPS: u32 = 12;
/// At this step everything is wrong at once.
pub(crate) const WORST_STEP: u32 = 7;

/// A machine of the story: the last byte of its address, its MAC, and the host name and vendor class that it gives by
/// DHCP.
pub(crate) type Machine = (u8, &'static str, &'static str, &'static str);

const TILL: Machine = (43, "18:66:da:07:51:43", "till-3", "MSFT 5.0");
const SCANNER: Machine = (70, "00:07:4d:6a:11:70", "stock-scanner", "android-dhcp-11");
const GUESTS: [Machine; 3] = [
    (141, "5e:0b:7c:21:90:a1", "iPhone", ""),
    (142, "a6:44:13:c8:02:5d", "Galaxy-S23", "android-dhcp-14"),
    (143, "ee:91:50:0a:77:14", "Pixel-7a", "android-dhcp-14"),
];
const DEPOT: [Machine; 5] = [
    (1, "00:00:5e:00:01:02", "gateway", ""),
    (20, "00:01:05:41:7d:20", "conveyor-plc", ""),
    (31, "00:07:4d:6a:12:31", "ZBR5120", ""),
    (50, "00:40:8c:00:01:50", "dock-cam", "AXIS,Dome Camera,P3245-LVE,10.12.2"),
    (51, "00:40:8c:00:01:51", "gate-cam", "AXIS,Bullet Camera,P1445-LE,10.12.2"),
];
/// Someone's laptop, set by hand to the conveyor's address.
const LAPTOP: Machine = (20, "54:ee:75:3b:9a:04", "service-laptop", "MSFT 5.0");
/// A new camera, still at its factory address.
const STRAY: (Ipv4Addr, &str) = (Ipv4Addr::new(192, 168, 0, 90), "00:40:8c:00:00:90");

/// The declared Devices. A row has the Site, name, MAC, display name, location, owner and category.
const REGISTER: [[&str; 7]; 14] = [
    ["store-12", "store-12-gateway", "00:00:5e:00:01:01", "Gateway", "Back office", "IT", "Network"],
    ["store-12", "shop-floor-ap", "74:ac:b9:5e:10:02", "Shop floor Wi-Fi", "Ceiling, aisle 4", "IT", "Network"],
    ["store-12", "cold-room-plc", "00:01:05:41:7c:20", "Cold room controller", "Cold room", "Facilities", "Controller"],
    ["store-12", "receipts", "00:26:ab:90:2d:30", "Receipt printer", "Lane 1", "Retail", "Printer"],
    ["store-12", "shelf-labels", "00:07:4d:6a:11:31", "Label printer", "Stockroom", "Retail", "Printer"],
    ["store-12", "till-1", "18:66:da:07:51:40", "Till 1", "Lane 1", "Retail", "Till"],
    ["store-12", "till-3", TILL.1, "Till 3", "Lane 3", "Retail", "Till"],
    ["store-12", "lobby-cam", "00:40:8c:00:00:50", "Lobby camera", "Entrance", "Security", "Camera"],
    ["store-12", "yard-cam", "00:40:8c:00:00:51", "Yard camera", "Yard", "Security", "Camera"],
    ["store-12", "stock-scanner", SCANNER.1, "Stock scanner", "Stockroom", "Retail", "Scanner"],
    ["depot-3", "depot-3-gateway", DEPOT[0].1, "Gateway", "Office", "IT", "Network"],
    ["depot-3", "conveyor-plc", DEPOT[1].1, "Conveyor controller", "Bay 2", "Facilities", "Controller"],
    ["depot-3", "dock-cam", DEPOT[3].1, "Dock camera", "Bay 1", "Security", "Camera"],
    ["depot-3", "gate-cam", DEPOT[4].1, "Gate camera", "Gate", "Security", "Camera"],
];

pub(crate) fn resource(kind: &str, metadata: &Value, spec: &Value) -> Value {
    json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

/// A Site whose settings notice changes in seconds and not minutes.
pub(crate) fn site(name: &str) -> Value {
    let scan = json!({"rate": 100, "sweepInterval": "10s", "refreshInterval": "2s", "offlineAfter": "6s"});
    let spec = json!({"nodeSelector": {"matchLabels": {"site": name}}, "scan": scan, "guests": [{"localMac": true}]});
    resource("Site", &json!({"name": name}), &spec)
}

pub(crate) struct Story {
    store: FakeDevices,
    till: FakeDevices,
    floor: Lan,
    depot: FakeDevices,
    home_router: HomeRouter,
}

/// Someone's router from home, and a new till that takes an address from it.
struct HomeRouter {
    router: Host,
    _server: Process,
    till: Host,
}

impl HomeRouter {
    fn new(store: &Lan, floor: &Lan) -> Self {
        let router = store.plug_into("p15", "192.168.0.1/24", "50:c7:bf:3a:90:01");
        let server = router.dnsmasq("192.168.0.100,192.168.0.120", "");
        Self { router, _server: server, till: floor.plug_into("p15", "", "18:66:da:07:51:42") }
    }

    fn set_plugged(&self, is_plugged: bool) {
        self.router.sh(&format!("ip link set eth0 {}", if is_plugged { "up" } else { "down" }));
        if is_plugged {
            self.till.run("busybox udhcpc -f -q -n -B -T 1 -i eth0 -s /bin/true -x hostname:till-2");
        }
    }
}

/// Has these machines, and no others, answer for an address.
fn place(fakes: &FakeDevices, n: u8, machines: &[Machine]) {
    let devices: Vec<_> = machines.iter().map(|&(_, mac, ..)| FakeDevice::new(mac)).collect();
    fakes.set(ip(n.into()), &devices);
    fakes.announce(devices.iter().map(|&device| (ip(n.into()), device)));
    fakes.say(machines.iter().zip(devices).map(|(&(.., name, class), device)| (device.mac, name, class)));
}

impl Story {
    /// Makes the second Site, and declares the Devices.
    pub(crate) fn begin(cluster: &Cluster, store: &Lan, floor: &Lan, depot: &Lan) -> Self {
        cluster.apply(&site("depot-3"));
        let story = Self {
            store: store.fake_devices_at("p14", ""),
            till: floor.fake_devices_at("p3", TILL.1),
            floor: floor.clone(),
            depot: depot.fake_devices(None),
            home_router: HomeRouter::new(store, floor),
        };
        story.play(0);
        let devices =
            REGISTER.iter().zip(1001..).map(|([site, name, mac, display_name, location, owner, category], tag)| {
                let spec = json!({
                    "mac": mac, "displayName": display_name, "location": location, "owner": owner, "category": category,
                    "assetTag": format!("A-{tag}"),
                });
                resource("Device", &json!({"name": name, "labels": {"arpscope.dev/site": site}}), &spec)
            });
        cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": devices.collect::<Vec<_>>()}));
        story
    }

    pub(crate) fn play(&self, step: u32) {
        let round = step / STEPS;
        let step = step % STEPS;
        let only_if = |is_there: bool, machine: Machine| if is_there { vec![machine] } else { Vec::new() };
        // The till freezes once, and has its cable pulled once.
        self.floor.switch().sh(&format!("ip link set p3 {}", if matches!(step, 6..=8) { "down" } else { "up" }));
        if !matches!(step, 6..=8) {
            place(&self.till, TILL.0, &only_if(!matches!(step, 2 | 3), TILL));
        }
        // Someone plugs the window sign into another socket, and later back.
        match step {
            4 => self.floor.move_cable("p9", &self.floor, "p5"),
            10 => self.floor.move_cable("p5", &self.floor, "p9"),
            _ => {}
        }
        self.home_router.set_plugged(matches!(step, 3..=5));
        // The scanner gets another lease once a round.
        let has_moved = (step >= 4) == round.is_multiple_of(2);
        place(&self.store, SCANNER.0 + u8::from(!has_moved), &[]);
        place(&self.store, SCANNER.0 + u8::from(has_moved), &[SCANNER]);
        for (guest, arrival) in GUESTS.into_iter().zip([1, 3, 5]) {
            place(&self.store, guest.0, &only_if((arrival..arrival + 5).contains(&step), guest));
        }
        self.store.announce([(STRAY.0, FakeDevice::new(STRAY.1))]);
        for machine in DEPOT {
            let rival = only_if(machine.0 == LAPTOP.0 && (4..10).contains(&step), LAPTOP);
            place(&self.depot, machine.0, &[vec![machine], rival].concat());
        }
    }
}
