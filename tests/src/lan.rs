//! A LAN, which is a bridge in a namespace of its own. Its machines' kernels do the answering.

use crate::{FakeDevices, Host, Tap, eventually, sh};

/// One switch, to which machines are attached. A clone is the same switch.
#[derive(Clone)]
pub struct Lan {
    switch: Host,
}

impl Lan {
    /// A LAN with no machines.
    pub fn empty() -> Self {
        let switch = Host::bare();
        switch.sh("ip link add name switch up type bridge mcast_snooping 0");
        Self { switch }
    }

    /// A new machine with an eth0 on this LAN. An empty `address` or `mac` is left to the kernel.
    pub fn plug(&self, address: &str, mac: &str) -> Host {
        let host = Host::bare();
        self.attach(&host, "eth0", address, mac);
        host
    }

    /// The camera that most tests look for: 198.18.0.N, with the MAC 00:40:8c:00:00:N.
    pub fn camera(&self, n: u8) -> Host {
        self.plug(&format!("198.18.0.{n}/24"), &format!("00:40:8c:00:00:{n:02}"))
    }

    /// Gives a machine an interface on this LAN.
    pub fn attach(&self, host: &Host, interface: &str, address: &str, mac: &str) {
        self.attach_at(&port(host, interface), host, interface, address, mac);
    }

    /// As [`Self::plug`], into a port of this name. The methods that take a machine to find its port don't work with it.
    pub fn plug_into(&self, port: &str, address: &str, mac: &str) -> Host {
        let host = Host::bare();
        self.attach_at(port, &host, "eth0", address, mac);
        host
    }

    /// Joins a port of this LAN's switch to a port of another's.
    pub fn trunk(&self, port: &str, other: &Self, other_port: &str) {
        self.attach_at(port, &other.switch, other_port, "", "");
        other.switch.sh(&format!("ip link set {other_port} master switch"));
    }

    /// Takes the cable out of a port, and puts it into a new port of a switch.
    pub fn move_cable(&self, port: &str, other: &Self, other_port: &str) {
        self.switch.sh(&format!(
            "ip link set {port} down nomaster; ip link set {port} netns {} name {other_port}",
            other.switch.name
        ));
        // A port that kept the first switch's MAC would draw that switch's frames to itself.
        other.switch.sh(&format!(
            "ip link set {other_port} address $(ip -brief link show switch | awk '{{print $3}}') master switch up"
        ));
    }

    /// Has a machine's port send the machine's own broadcasts back to it, or stops that.
    pub fn set_hairpin(&self, host: &Host, on: bool) {
        let state = if on { "on" } else { "off" };
        self.switch.sh(&format!("ip link set {} type bridge_slave hairpin {state}", port(host, "eth0")));
    }

    /// Plugs both ends of one cable into the switch, or pulls it out. `tbf` holds the storm to 1 Mbit/s each way.
    pub fn set_loop(&self, plugged: bool) {
        let plug = "ip link add name loop-a type veth peer name loop-b
             for end in loop-a loop-b; do tc qdisc add dev $end root tbf rate 1mbit burst 4k limit 16k; done
             for end in loop-a loop-b; do ip link set $end master switch up; done";
        self.switch.sh(if plugged { plug } else { "ip link delete loop-a" });
    }

    /// Gives the switch itself an address, and gives it and its present ports one MAC.
    pub fn set_address(&self, address: &str, mac: &str) {
        self.switch.sh(&format!(
            "for link in switch $(ip -brief link show master switch | cut -d@ -f1); do ip link set $link address {mac}; done
             ip address add {address} dev switch"
        ));
    }

    fn attach_at(&self, port: &str, host: &Host, interface: &str, address: &str, mac: &str) {
        let switch = &self.switch.name;
        let name = &host.name;
        let mac = if mac.is_empty() { String::new() } else { format!("address {mac}") };
        let address = if address.is_empty() {
            String::new()
        } else {
            format!("ip -n {name} address add {address} dev {interface}")
        };
        sh(&format!(
            "ip -n {name} link add name {interface} {mac} type veth peer name {port} netns {switch}
             ip -n {switch} link set {port} master switch up
             {address}
             ip -n {name} link set {interface} up"
        ));
        // The kernel takes up to a second to act on a new carrier.
        eventually(|| {
            sh(&format!("ip -n {name} link show {interface}; ip -n {switch} link show {port}"))
                .matches("state UP")
                .count()
                == 2
        });
    }

    /// Pulls a machine's cable, or plugs it back in.
    pub fn set_cable(&self, host: &Host, plugged: bool) {
        self.switch.sh(&format!("ip link set {} {}", port(host, "eth0"), if plugged { "up" } else { "down" }));
    }

    /// Applies an nftables rule to the ARP frames that a machine sends, such as `numgen random mod 100 < 30 drop`.
    pub fn impair(&self, host: &Host, rule: &str) {
        let table = &host.name;
        let port = port(host, "eth0");
        self.switch.sh(&format!(
            "nft add table netdev {table}
             nft 'add chain netdev {table} arrivals {{ type filter hook ingress device {port} priority 0; }}'
             nft 'add rule netdev {table} arrivals ether type arp {rule}'"
        ));
    }

    /// Undoes [`Self::impair`].
    pub fn repair(&self, host: &Host) {
        self.switch.sh(&format!("nft delete table netdev {}", host.name));
    }

    /// Records the ARP frames that a machine sends. With a `limit`, the switch shuts its port above that many a second.
    pub fn tap(&self, host: &Host, limit: Option<usize>) -> Tap {
        Tap::start(self.switch.clone(), port(host, "eth0"), None, limit)
    }

    /// Records all frames that a machine sends.
    pub fn tap_everything(&self, host: &Host) -> Tap {
        Tap::start_unfiltered(self.switch.clone(), port(host, "eth0"))
    }

    /// The switch, as a machine that programs can run on.
    pub fn switch(&self) -> &Host {
        &self.switch
    }

    /// Records the ARP frames that a machine sends from an interface other than eth0.
    pub fn tap_interface(&self, host: &Host, interface: &str) -> Tap {
        Tap::start(self.switch.clone(), port(host, interface), None, None)
    }

    /// Records the ARP frames that a machine sends on one VLAN.
    pub fn tap_vlan(&self, host: &Host, vlan: Option<u16>) -> Tap {
        Tap::start(self.switch.clone(), port(host, "eth0"), vlan, None)
    }

    /// Devices that a kernel can't simulate: tagged, slow, or thousands with MACs of their own.
    pub fn fake_devices(&self, vlan: Option<u16>) -> FakeDevices {
        FakeDevices::start(&self.plug("", ""), vlan)
    }

    /// The same, untagged, on a port of this name. Their frames come from `mac`, or from a random one if that is empty.
    pub fn fake_devices_at(&self, port: &str, mac: &str) -> FakeDevices {
        FakeDevices::start(&self.plug_into(port, "", mac), None)
    }
}

fn port(host: &Host, interface: &str) -> String {
    format!("{}-{interface}", host.name)
}
