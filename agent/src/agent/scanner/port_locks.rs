//! Keeps two programs on one host from adding their rates on one switch port.
//!
//! A process that probes holds an abstract Unix socket named after the port. Abstract sockets belong to the network
//! namespace, as the port does, and vanish with their process. The node's agent always probes. An Arpscan's scanner
//! probes only while no other process does.

use std::{
    collections::BTreeMap,
    io,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
};

#[derive(Debug)]
pub(super) struct PortLocks {
    /// Whether this process gives way to others, as an Arpscan's scanner does.
    yields: bool,
    /// The locks that this process holds, by port.
    held: BTreeMap<u32, UnixDatagram>,
}

fn address(role: &str, port: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("arpscope/{role}/{port}"))
}

impl PortLocks {
    pub(super) fn new(yields: bool) -> Self {
        Self { yields, held: BTreeMap::new() }
    }

    /// Whether this process must leave the port to the node's agent.
    pub(super) fn is_preempted(&self, port: u32) -> bool {
        self.yields && UnixDatagram::unbound().and_then(|socket| socket.connect_addr(&address("agent", port)?)).is_ok()
    }

    /// Locks the `wanted` ports and releases all others. Returns the wanted ports that must not be probed.
    pub(super) fn acquire(&mut self, wanted: &[u32]) -> Vec<u32> {
        let role = if self.yields { "scanner" } else { "agent" };
        self.held.retain(|port, _| wanted.contains(port));
        for &port in wanted {
            if !self.held.contains_key(&port)
                && let Ok(socket) = address(role, port).and_then(|address| UnixDatagram::bind_addr(&address))
            {
                self.held.insert(port, socket);
            }
        }
        let refused = |port: &u32| self.yields && (!self.held.contains_key(port) || self.is_preempted(*port));
        wanted.iter().copied().filter(refused).collect()
    }
}
