//! Keeps two programs on one host from adding their rates on one switch port.
//!
//! A prober holds an abstract Unix socket named after the port. Those live in the network namespace,
//! as the port does, and vanish with their process. The node's agent always probes, and an Arpscan's
//! scanner only while it is alone.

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
    /// This is an Arpscan's scanner.
    yields: bool,
    /// The locks that it holds, by port.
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

    /// Lets go of all other ports, and gives those of `wanted` that must not be probed.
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
