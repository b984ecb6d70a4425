//! Real programs that say what their machine is.

use crate::{Host, Process, scratch};

impl Host {
    /// Runs a script here in the background, under this host name and with a `/run` of its own. `$DIR` is a new folder.
    pub fn start_as(&self, name: &str, script: &str) -> Process {
        let folder = scratch(name);
        let prelude = format!("set -e\ncd {}\nDIR=$PWD\nhostname {name}\n", folder.display());
        // The lab's own files are under /run, so only the daemons' folders are made private.
        let private =
            "for daemon in avahi-daemon lldpd; do mkdir -p /run/$daemon; mount -t tmpfs tmpfs /run/$daemon; done\n";
        std::fs::write(folder.join("script"), [&prelude, private, script].concat()).expect("a script");
        self.start(&format!("unshare --uts --mount --pid --kill-child bash {}/script", folder.display()))
    }

    /// Turns IPv6 on for eth0.
    pub fn enable_ipv6(&self) {
        self.sh("echo 0 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6");
    }

    /// Avahi, which announces the name and a workstation service by mDNS.
    pub fn avahi(&self, name: &str) -> Process {
        self.start_as(
            name,
            "printf '[server]\\nenable-dbus=no\\n[publish]\\npublish-workstation=yes\\n' >avahi.conf
             avahi-daemon --file $DIR/avahi.conf --no-drop-root --no-chroot --no-rlimits",
        )
    }

    /// wsdd, which is a computer by WS-Discovery.
    pub fn wsdd(&self, name: &str) -> Process {
        self.start_as(name, &format!("wsdd --verbose --ipv4only --interface eth0 --hostname {name}"))
    }

    /// lldpd with these flags, which sends LLDP every second.
    pub fn lldpd(&self, name: &str, flags: &str) -> Process {
        self.start_as(
            name,
            &format!(
                "echo 'configure lldp tx-interval 1' >lldpd.conf; lldpd -d -u $DIR/socket -O $DIR/lldpd.conf {flags}"
            ),
        )
    }

    /// dnsmasq, as a DHCP server for a range such as `198.18.0.100,198.18.0.120`, and a name server for its clients.
    pub fn dnsmasq(&self, range: &str, flags: &str) -> Process {
        let fixed =
            "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --no-ping --interface=eth0 --domain=shop.test";
        let server = self
            .start_as("dhcp", &format!("dnsmasq {fixed} --dhcp-leasefile=$DIR/leases --dhcp-range={range} {flags}"));
        server.wait_for_log("started");
        server
    }

    /// udhcpc, which asks for a lease every second until it has one, and takes the address.
    pub fn udhcpc(&self, name: &str, vendor_class: &str) -> Process {
        let take = r#"[ "$1" != bound ] || { ip -4 address flush dev eth0; ip address add "$ip/$mask" dev eth0; }"#;
        self.start_as(
            name,
            &format!(
                "printf '#!/bin/sh\\n%s\\n' '{take}' >take; chmod +x take
                 busybox udhcpc -f -T 1 -A 1 -i eth0 -s $DIR/take -x hostname:{name} -V '{vendor_class}'"
            ),
        )
    }

    /// radvd, which advertises this IPv6 prefix.
    pub fn radvd(&self, prefix: &str) -> Process {
        self.enable_ipv6();
        self.start_as(
            "router",
            &format!(
                "echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
                 echo 'interface eth0 {{ AdvSendAdvert on; MinRtrAdvInterval 3; MaxRtrAdvInterval 4; prefix {prefix} {{}}; }};' >radvd.conf
                 radvd --nodaemon --logmethod stderr --config $DIR/radvd.conf --pidfile $DIR/pid"
            ),
        )
    }

    /// dnsmasq, as a DHCP relay from one of this machine's addresses to a server.
    pub fn dhcp_relay(&self, from: &str, server: &str) -> Process {
        let relay = self.start_as(
            "relay",
            &format!("dnsmasq --no-daemon --conf-file=/dev/null --port=0 --dhcp-relay={from},{server}"),
        );
        relay.wait_for_log("started");
        relay
    }

    /// keepalived, which holds an address by VRRP. Without the setting `use_vmac`, it answers with the machine's own MAC.
    pub fn keepalived(&self, address: &str, priority: u8, setting: &str) -> Process {
        let instance = format!(
            "vrrp_instance gateway {{\n interface eth0\n virtual_router_id 1\n priority {priority}\n {setting}\n \
             virtual_ipaddress {{\n {address}\n }}\n}}"
        );
        self.start_as(
            "router",
            &format!(
                "echo '{instance}' >keepalived.conf
                 keepalived --dont-fork --log-console --vrrp --use-file $DIR/keepalived.conf --pid $DIR/pid --vrrp_pid $DIR/vrrp"
            ),
        )
    }

    /// cpppo's EtherNet/IP server, which says that it is a 1756-L61.
    pub fn ethernet_ip(&self) -> Process {
        let server = self.start_as("plc", "lab-python -m cpppo.server.enip --address :44818 Speed=INT");
        self.wait_for_udp_port(44818);
        server
    }

    /// A BACpypes device with this instance number, at an address such as `198.18.0.5/24`.
    pub fn bacnet(&self, address: &str, instance: u32) -> Process {
        let program = "import asyncio\nfrom bacpypes3.app import Application\nfrom bacpypes3.argparse import SimpleArgumentParser\n\
            async def serve():\n    app = Application.from_args(SimpleArgumentParser().parse_args())\n    await asyncio.Future()\n\
            asyncio.run(serve())";
        let server =
            self.start_as("hvac", &format!("lab-python -c '{program}' --address {address} --instance {instance}"));
        self.wait_for_udp_port(47808);
        server
    }

    /// Waits until something here listens on a UDP port.
    pub fn wait_for_udp_port(&self, port: u16) {
        crate::until(|| self.sh("ss --udp --all --numeric"), |sockets| sockets.contains(&format!(":{port} ")));
    }
}

/// A DHCP client's INFORM with a host name and a vendor class, as the payload of a datagram.
pub fn dhcp_inform(mac: arpscope_notation::Mac, name: &[u8], vendor_class: &[u8]) -> Vec<u8> {
    let option = |code: u8, value: &[u8]| [&[code, value.len() as u8], value].concat();
    let options = [option(53, &[8]), option(12, name), option(60, vendor_class)].concat();
    [&[1, 1, 6, 0][..], &[0; 24], &mac.0, &[0; 202], &[99, 130, 83, 99], &options, &[255]].concat()
}

/// A broadcast frame in which a made-up server offers its own address.
pub fn forged_offer(server: std::net::Ipv4Addr) -> Vec<u8> {
    let ip = server.octets();
    let offer =
        [&[2, 1, 6, 0][..], &[0; 12], &ip, &[0; 216], &[99, 130, 83, 99, 53, 1, 2, 54, 4], &ip, &[255]].concat();
    let mut frame = Vec::new();
    let headers = etherparse::PacketBuilder::ethernet2([2; 6], [0xff; 6]).ipv4(ip, [255; 4], 64).udp(67, 68);
    headers.write(&mut frame, &offer).expect("it fits");
    frame
}
