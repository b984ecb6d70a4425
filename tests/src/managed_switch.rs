//! A LAN's bridge as a managed switch, with real snmpd and lldpd.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{Host, Json, Lan, Mib, Process, SnmpAgent, until};

/// How long a copy of the bridge's tables is served.
const FRESH: Duration = Duration::from_millis(700);

/// The switch answers SNMP until this is dropped.
pub struct ManagedSwitch {
    _daemons: Process,
    _bridge_mib: SnmpAgent,
}

/// The kernel's bridge as BRIDGE-MIB and Q-BRIDGE-MIB, which snmpd lacks.
fn bridge_mib(switch: &Host) -> Mib {
    let text = switch.run("ip -j -d link show master switch; echo; bridge -j fdb show br switch").out;
    let mut lists = text
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| Json::parse(&format!("{{\"all\": {line}}}")).list("all"));
    let (ports, entries) = (lists.next().unwrap_or_default(), lists.next().unwrap_or_default());
    let number = |port: &Json| u32::from_str_radix(&port.text("linkinfo/info_slave_data/no")[2..], 16).expect("a port");
    let mut mib = Mib::default();
    for port in &ports {
        mib.number("17.1.4.1.2", &[number(port)], port.at("ifindex").as_u64().expect("an index") as u32);
        mib.number("17.7.1.4.5.1.1", &[number(port)], 1);
        for entry in entries
            .iter()
            .filter(|entry| entry.text("ifname") == port.text("ifname") && entry.text("master") == "switch")
        {
            mib.learn(entry.text("mac").parse().expect("a MAC"), number(port), entry.text("state") == "permanent");
        }
    }
    mib
}

impl ManagedSwitch {
    /// The keys of a Secret for the switches' SNMPv3 user.
    pub const USER: [(&str, &str); 5] = [
        ("username", "lab"),
        ("authProtocol", "SHA256"),
        ("authPassword", "auth-of-the-lab"),
        ("privProtocol", "AES"),
        ("privPassword", "priv-of-the-lab"),
    ];

    /// Gives a LAN's switch an address, such as `198.18.0.2/24`, and starts its daemons. LLDP runs on the ports whose names
    /// begin with `p`.
    pub fn start(lan: &Lan, name: &str, address: &str, mac: &str, has_lldp: bool) -> Self {
        lan.set_address(address, mac);
        let switch = lan.switch().clone();
        let mut copy: Option<(Instant, Arc<Mib>)> = None;
        let bridge_mib = SnmpAgent::start(lan.switch(), 1161, move || {
            copy.take_if(|(at, _)| at.elapsed() > FRESH);
            let read = || {
                let mib = Arc::new(bridge_mib(&switch));
                (Instant::now(), mib)
            };
            copy.get_or_insert_with(read).1.clone()
        });
        let community = SnmpAgent::COMMUNITY;
        let [user, _, auth, _, secret] = Self::USER.map(|(_, value)| value);
        let lldp = "printf 'configure lldp %s\\n' 'tx-interval 1' 'portidsubtype ifname' >lldpd.conf
                    lldpd -d -x -X $DIR/agentx -u $DIR/socket -O $DIR/lldpd.conf -I 'p*' &";
        let daemons = lan.switch().start_as(
            name,
            &format!(
                "mkdir cert_indexes
                 printf '%s\\n' 'sysName {name}' 'sysDescr Lab switch 8G' 'rocommunity {community}' 'master agentx' \"agentXSocket $DIR/agentx\" \
                     'createUser {user} SHA-256 {auth} AES {secret}' 'rouser {user} priv' 'dontLogTCPWrappersConnects yes' \
                     'proxy -v2c -t 5 -c {community} 127.0.0.1:1161 .1.3.6.1.2.1.17' >agent.conf
                 MIBS= SNMP_PERSISTENT_DIR=$DIR snmpd -f -C -c $DIR/agent.conf -Lo &
                 until [ -S agentx ]; do sleep 0.05; done
                 {}
                 wait",
                if has_lldp { lldp } else { "" }
            ),
        );
        until(|| lan.switch().sh("ss --udp --all --numeric"), |sockets| sockets.contains(":161 "));
        Self { _daemons: daemons, _bridge_mib: bridge_mib }
    }
}
