//! `kubectl arpscope netbox` against a real NetBox, with more objects than fit in two pages.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{LazyLock, mpsc},
};

use arpscope_lab::{Agent, Cluster, FakeDevice, FakeDevices, Json, Lan, Netbox, Process, Run, ip};
use serde_json::{Value, json};

use crate::cluster::{resource, site};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    let trials = trials![
        pull_declares_a_sites_devices_and_leaves_the_rest_alone,
        diff_shows_drift_both_ways_and_only_what_could_be_seen,
        push_writes_once_and_only_its_own,
        a_refusal_names_its_cause_and_the_token_stays_secret,
    ];
    trials.into_iter().map(|trial| trial.with_ignored_flag(true)).collect()
}

/// Devices 1 to 1,100 are at 198.18.0.0 plus 100 and that number. The first eight differ from what NetBox has.
const DEVICES: u32 = 1100;
const FILL: &str = "
from dcim.models import *
from ipam.models import *
import ipaddress
site = Site.objects.create(name='Store 12', slug='store-12')
Site.objects.create(name='Empty', slug='empty')
kind = DeviceType.objects.create(manufacturer=Manufacturer.objects.create(name='Dell', slug='m'), model='OptiPlex', slug='t')
role, room = DeviceRole.objects.create(name='Till', slug='r'), Location.objects.create(site=site, name='Back office', slug='back')
from core.models import ObjectType
from extras.models import CustomField
CustomField.objects.create(name='lane', type='integer').object_types.set([ObjectType.objects.get_for_model(Device)])
for name in ['north', 'south']:
    VRF.objects.create(name=name)
devices = Device.objects.bulk_create(Device(site=site, location=room, device_type=kind, role=role, name=f'Till {n}',
    custom_field_data={'lane': n}, serial=f'S{n}', asset_tag=f'IT-{n}', status='planned' if n == 4 else 'active') for n in range(1, len(MACS) + 1))
dock, *ports = Interface.objects.bulk_create(Interface(device=device, _site=site, name=name, type='1000base-t')
    for device, name in [(devices[6], 'dock')] + [(device, 'eth0') for device in devices])
for n, (port, mac) in enumerate(zip([dock] + ports, ['00:40:8c:77:77:77'] + MACS)):
    port.primary_mac_address = MACAddress(mac_address=mac, assigned_object=port) if n != 6 else None
for n, (device, port) in enumerate(zip(devices, ports), 1):
    address = '10.9.9.9' if n == 3 else ipaddress.ip_address('198.18.0.0') + 100 + n
    device.primary_ip4 = IPAddress(address=f'{address}/21', assigned_object=port) if n != 5 else None
MACAddress.objects.bulk_create(filter(None, (port.primary_mac_address for port in [dock] + ports)))
IPAddress.objects.bulk_create(filter(None, (device.primary_ip4 for device in devices)))
Interface.objects.bulk_update([dock] + ports, ['primary_mac_address'])
Device.objects.bulk_update(devices, ['primary_ip4'])
card = Interface.objects.create(device=devices[0], name='ilo', type='1000base-t', mgmt_only=True)
MACAddress.objects.create(mac_address='00:40:8c:88:88:88', assigned_object=card)
";
const READ: &str = "dcim.view_device dcim.view_interface ipam.view_ipaddress ipam.view_vrf";
const WRITE: &str = "ipam.view_ipaddress ipam.view_iprange ipam.view_vrf ipam.add_ipaddress ipam.change_ipaddress extras.view_tag extras.add_tag";

struct Lab {
    cluster: Cluster,
    netbox: Netbox,
    reader: String,
    fakes: [FakeDevices; 2],
    _agents: [Agent; 2],
}

fn device(n: u32) -> FakeDevice {
    FakeDevice::at(ip(100 + n))
}

/// The Sites store-12 and twin, which have the same addresses.
static LAB: LazyLock<Lab> = LazyLock::new(|| {
    let (cluster, netbox) = (Cluster::start().with_crds(), Netbox::start());
    netbox.python(&format!("MACS = {}{FILL}", json!((1..=DEVICES).map(|n| device(n).mac).collect::<Vec<_>>())));
    cluster.keep(Process::start(r#"arpscope-controller --scan '{"rate": 1000}'"#));
    let [(store, first), (twin, second)] = ["store-12", "twin"].map(|name| {
        let lan = Lan::empty();
        let (host, fakes) = (lan.plug("198.18.0.11/21", "00:1b:21:00:00:11"), lan.fake_devices(None));
        cluster.apply(&site(name, json!({"guests": [{"localMac": true, "addresses": ["198.18.7.0/24"]}]})));
        cluster.connect(&host);
        cluster.add_node(name, &json!({"site": name}));
        if name == "twin" {
            fakes.crowd([ip(110)]);
            fakes.set(ip(120), &[FakeDevice::new("da:a1:19:00:00:02")]);
        } else {
            // 1 is off but for its management card, 2 has moved, and 3, 4 and 5 are not here.
            fakes.crowd((6..=DEVICES).map(|n| ip(100 + n)));
            fakes.set(ip(50), &[device(2)]);
            fakes.set(ip(51), &[FakeDevice::new("00:40:8c:88:88:88")]);
            fakes.set(ip(60), &[FakeDevice::new("b8:27:eb:00:00:60")]);
            fakes.set(ip(70), &[FakeDevice::new("00:40:8c:00:00:70"), FakeDevice::new("00:40:8c:00:00:71")]);
            fakes.set(ip(7 * 256 + 9), &[FakeDevice::new("da:a1:19:00:00:01")]);
        }
        (
            fakes,
            Agent::start(&host, &format!("--node-name {name} --rate 1000 --offline-after 10s --refresh-interval 5s")),
        )
    });
    for name in ["store-12", "twin"] {
        cluster.wait_for(&format!("cnc/{name}"), "status/interfaces/eth0/coverage/firstSweepDone", true);
    }
    cluster.wait_for("sites/store-12", "status/summary/conflicts", 1);
    let reader = netbox.token("reader", READ, 2);
    Lab { cluster, netbox, reader, fakes: [store, twin], _agents: [first, second] }
});

fn run_at(url: &str, token: &str, command: &str) -> Run {
    let run = LAB.cluster.run(&format!("NETBOX_TOKEN='{token}' kubectl arpscope netbox {command} --url {url}"));
    assert!(!format!("{run:?}").contains(&token[token.len() - 20..]), "the token was printed");
    run
}

fn run(token: &str, command: &str) -> Run {
    run_at(Netbox::URL, token, command)
}

/// Limits one of a user's permissions to some objects.
fn constrain(user: &str, permission: &str, constraints: &str) {
    let chosen = format!("ObjectPermission.objects.filter(name='{permission}', users__username='{user}')");
    LAB.netbox.python(&format!("from users.models import *; {chosen}.update(constraints={constraints})"));
}

fn pull_declares_a_sites_devices_and_leaves_the_rest_alone() {
    let Lab { cluster, netbox, reader, .. } = &*LAB;
    let pull = |flags: &str| run(reader, &format!("pull --site pulled --netbox-site store-12 {flags}"));
    cluster.apply(&site("pulled", json!({})));
    cluster.apply(&resource("Device", "ours", Some("pulled"), json!({"mac": device(8).mac})));
    cluster.apply(&resource("Device", "till-9", Some("elsewhere"), json!({"mac": "00:40:8c:00:00:09"})));
    assert!(pull("--dry-run").ok().ends_with("created (dry run)\n") && !cluster.get("devices/till-1").exists());

    let first = pull("");
    assert!(first.err.contains("skipping 1 with no MAC") && first.err.contains("declared as Device ours"), "{first:?}");
    assert_eq!(first.ok().matches(" created\n").count(), DEVICES as usize - 2);
    let spec = json!({
        "mac": device(7).mac, "otherMacs": ["00:40:8c:77:77:77"], "expectedIP": ip(107), "displayName": "Till 7",
        "assetTag": "IT-7", "serial": "S7", "location": "Back office",
        "make": "Dell", "model": "OptiPlex", "category": "Till", "fields": {"lane": "7"},
    });
    assert_eq!(cluster.get("devices/till-7").at("spec"), &spec);
    // One is only planned, and the other has no address and has never been heard.
    assert!(
        ["devices/till-4", "devices/till-5"].iter().all(|name| cluster.get(name).text("spec/presence") == "Optional")
    );
    assert!(cluster.get("devices/till-1").at("spec/otherMacs").is_null());
    assert_eq!(cluster.get("devices/pulled-till-9").text("spec/serial"), "S9");
    assert_eq!(cluster.get("devices/ours").at("spec"), &json!({"mac": device(8).mac}));

    cluster.patch("devices/till-7", &json!({"spec": {"owner": "Retail"}}));
    let mut gone = resource("Device", "gone", Some("pulled"), json!({"mac": "00:40:8c:00:00:99"}));
    gone["metadata"]["labels"]["arpscope.dev/netbox-id"] = json!("99999");
    cluster.apply(&gone);
    let again = pull("");
    assert!(
        again.err.contains("no longer has Device gone") && again.ok().lines().all(|line| line.ends_with(" unchanged"))
    );
    netbox.request("PATCH", "dcim/devices/7/", &json!({"serial": "new", "asset_tag": null, "location": null}));
    let pruned = pull("--prune").ok();
    assert!(
        pruned.contains("device/till-7 configured\n  serial: \"S7\" -> \"new\"\n")
            && pruned.ends_with("device/gone deleted\n")
    );
    assert!(cluster.get("devices/till-7").text("spec/owner") == "Retail" && cluster.get("devices/ours").exists());
    assert_eq!(
        ["assetTag", "location"].map(|field| cluster.get("devices/till-7").0["spec"][field].clone()),
        ["IT-7", "Back office"]
    );
    run(reader, "pull --site pulled --netbox-site empty --prune").fails_with(&["nothing is pruned"]);

    let half_blind = netbox.token("half-blind", READ, 2);
    constrain("half-blind", "dcim.view_device", "{'id__lte': 1000}");
    run(&half_blind, "pull --site pulled --netbox-site store-12 --prune").fails_with(&["--max-prune 100"]);
    assert!(cluster.get("devices/till-1100").exists());
}

fn diff_shows_drift_both_ways_and_only_what_could_be_seen() {
    let Lab { netbox, reader, .. } = &*LAB;
    let recorded = netbox.request("POST", "ipam/ip-addresses/", &json!({"address": "198.18.0.11/21"}));
    let diff = run(reader, "diff --site store-12 -o json");
    let items = |list: &str| {
        let describe = |item: &Json| format!("{} {} {}", item.text("kind"), item.text("name"), item.text("ip"));
        Json::parse(&diff.out).list(list).iter().map(describe).collect::<Vec<_>>()
    };
    let unlisted = ["60", "70", "70"].map(|n| format!("NotInNetBox  198.18.0.{n}"));
    assert_eq!(
        items("drift"),
        [&["Missing Till 1 ", "Moved Till 2 198.18.0.50"].map(String::from)[..], &unlisted].concat(),
        "{diff:?}"
    );
    assert_eq!(items("unobserved"), ["Unobserved Till 3 ", "Unobserved Till 5 "]);
    assert_eq!(diff.code, Some(1));
    assert!(run(reader, "diff --site store-12").out.starts_with("DRIFT "));

    let theirs =
        netbox.request("POST", "ipam/ip-addresses/", &json!({"address": "198.18.0.11/21", "vrf": {"name": "north"}}));
    let empty = |vrf: &str| run(reader, &format!("diff --site twin --netbox-site empty {vrf}")).code;
    assert_eq!([empty(""), empty("--vrf north"), empty("--vrf nonesuch")], [Some(0), Some(1), Some(2)]);
    for record in [recorded, theirs] {
        netbox.request("DELETE", &format!("ipam/ip-addresses/{}/", record.at("id")), &json!({}));
    }
}

fn push_writes_once_and_only_its_own() {
    let Lab { cluster, netbox, fakes, .. } = &*LAB;
    let (writer, changes) = (netbox.token("writer", WRITE, 1), || netbox.count("core/object-changes/?"));
    let push = |flags: &str| run(&writer, &format!("push {flags}"));
    let record = |address: &str| {
        Json(
            netbox
                .request("GET", &format!("ipam/ip-addresses/?vrf_id=2&address={address}"), &Value::Null)
                .at("results/0")
                .clone(),
        )
    };

    let theirs = json!({"address": "198.18.0.60/21", "vrf": {"name": "south"}, "description": "theirs"});
    netbox.request("POST", "ipam/ip-addresses/", &theirs);
    let pool = json!({"start_address": "198.18.4.170/21", "end_address": "198.18.4.171/21", "vrf": {"name": "south"}, "mark_populated": true});
    netbox.request("POST", "ipam/ip-ranges/", &pool);
    let limit_to = |constraints: &str| constrain("writer", "ipam.add_ipaddress", constraints);
    // This stops a push in its tenth batch.
    limit_to("{'address__net_host_contained': '198.18.0.0/22'}");
    let before = changes();
    assert!(
        push("--site store-12 --vrf south --dry-run").ok().starts_with("198.18.0.11/21 created (dry run)\n")
            && changes() == before
    );
    assert_eq!(
        push("--site store-12 --vrf south").fails_with(&["safe to repeat", "ipam.add_ipaddress"]).out.lines().count(),
        900
    );
    limit_to("{}");

    let rest = push("--site store-12 --vrf south");
    assert!(
        ["1 in conflict", "1 of guests", "1 recorded by someone else", "2 in populated ranges", "900 unchanged"]
            .iter()
            .all(|part| rest.err.contains(part)),
        "{rest:?}"
    );
    assert_eq!(netbox.count("ipam/ip-addresses/?tag=arpscope-store-12"), u64::from(DEVICES) - 4);
    assert_eq!(record("198.18.0.11").text("description"), "00:1b:21:00:00:11, store-12, Intel Corporate");
    assert_eq!(record("198.18.0.60").text("description"), "theirs");
    let before = changes();
    assert!(push("--site store-12 --vrf south").ok().is_empty() && changes() == before);

    push("--site twin --vrf south").fails_with(&["pushed from the Site store-12", "--vrf"]);
    fakes[1].crowd([ip(111)]);
    fakes[1].announce([(ip(111), FakeDevice::at(ip(111)))]);
    cluster.wait_for("sites/twin", "status/summary/online", 4);
    let first = push("--site twin --vrf north");
    assert!(first.err.contains("1 undeclared with local MACs") && first.ok().lines().count() == 3);
    fakes[1].set(ip(111), &[]);
    fakes[1].say([(FakeDevice::at(ip(110)).mac, "Lobby Cam", "")]);
    cluster.wait_for("sites/twin", "status/summary/offline", 1);
    constrain("writer", "ipam.change_ipaddress", "{'status': 'reserved'}");
    assert_eq!(push("--site twin --vrf north").fails_with(&["change"]).out, "");
    constrain("writer", "ipam.change_ipaddress", "{}");
    assert_eq!(push("--site twin --vrf north").ok(), "198.18.0.110/21 updated\n198.18.0.111/21 deprecated\n");
    assert_eq!(netbox.count("ipam/ip-addresses/?dns_name=lobby-cam"), 1);
}

/// Answers one request after another with these, and passes on the first line of each.
fn serve(answers: Vec<String>) -> (String, mpsc::Receiver<String>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (stream, answer) in listener.incoming().flatten().zip(answers) {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            sender.send(head[0].clone()).unwrap();
            (&stream).write_all(answer.as_bytes()).unwrap();
        }
    });
    (url, requests)
}

fn a_refusal_names_its_cause_and_the_token_stays_secret() {
    let Lab { netbox, reader, .. } = &*LAB;
    let (diff, trusted) = ("diff --site twin --netbox-site empty", format!("--ca-file {}", netbox.ca_file().display()));
    run_at(Netbox::TLS_URL, reader, diff).fails_with(&["--ca-file"]);
    run_at(Netbox::TLS_URL, &format!("Bearer {reader}"), &format!("pull --site twin --netbox-site empty {trusted}"))
        .ok();
    run(&netbox.token("narrow", "dcim.view_device", 1), diff).fails_with(&["the permission dcim.view_interface"]);
    run(reader, "push --site twin").fails_with(&["the permission ipam.view_iprange"]);
    run(&format!("{}xxxx", &reader[..reader.len() - 4]), diff).fails_with(&["did not accept $NETBOX_TOKEN"]);
    run(reader, "diff --site twin").fails_with(&["no site with the slug \"twin\": pass --netbox-site"]);

    let answer = |status: &str, body: Value| format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}");
    let (elsewhere, stolen) = serve(vec![answer("200 OK", json!({}))]);
    let page = json!({"next": format!("{elsewhere}/page-2"), "results": [{"id": 7, "status": {"value": "active"}, "serial": ""}]});
    let (url, requests) = serve(vec![
        answer(&format!("302 Found\r\nLocation: {elsewhere}/"), json!({})),
        answer("200 OK", page),
        answer("500 Failed", json!({"detail": format!("you sent {reader}")})),
    ]);
    run_at(&url, reader, diff).fails_with(&["redirects to", "the token is not sent on"]);
    run_at(&url, reader, diff).fails_with(&["you sent [token]"]);
    assert!(requests.iter().nth(2).unwrap().contains("id__gt=7") && stolen.try_recv().is_err());
}
