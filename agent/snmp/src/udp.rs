//! A real agent, over UDP. With `credentials`, this is all that knows the SNMP library.

use std::{
    net::{SocketAddr, SocketAddrV4},
    time::Duration,
};

use async_snmp::{Auth, Client, Error, ErrorKind, ErrorStatus, Oid, Retry, UdpClient, VarBind, v3::ReportStatus};

use crate::{
    Credentials,
    agent::{Agent, Fault, Variable},
    credentials::DES_SALTS,
    tables::Value,
};

/// How long one answer may take.
const TIMEOUT: Duration = Duration::from_secs(2);
/// The most bytes that are kept of a value. Every text that is used is shorter.
const MAX_BYTES: usize = 96;
/// The most arcs of an OID. Every one that is used has fewer.
const MAX_ARCS: usize = 40;

/// A switch's agent, for one poll. The next poll begins afresh, so it copes with a switch that has reset its SNMPv3 clock.
pub struct UdpAgent {
    address: SocketAddr,
    credentials: Credentials,
    /// The client for the view that was last asked, with that view's VLAN.
    client: Option<(Option<u16>, UdpClient)>,
}

fn fault(error: impl AsRef<Error>) -> Fault {
    const WRONG_AUTH: &str = "it refuses the authPassword or the authProtocol";
    let mut error = error.as_ref().exchange_source();
    while let Error::SharedOperation { source } = error {
        error = source.exchange_source();
    }
    match error {
        Error::Timeout { .. } => Fault::Silence,
        Error::Network { source, .. } if source.kind() == std::io::ErrorKind::PermissionDenied => {
            Fault::Network("it is a broadcast address, or a firewall on this host forbids it".to_owned())
        }
        Error::Network { source, .. } => Fault::Network(source.to_string()),
        Error::Auth { .. } => Fault::Denied(WRONG_AUTH),
        Error::Report { status, .. } => match **status {
            ReportStatus::UnknownUserName { .. } => Fault::Denied("it doesn't know the username"),
            ReportStatus::WrongDigest { .. } => Fault::Denied(WRONG_AUTH),
            ReportStatus::DecryptionError { .. } => Fault::Denied("it refuses the privPassword or the privProtocol"),
            ReportStatus::UnsupportedSecurityLevel { .. } => {
                Fault::Denied("its user has no such protection: check whether it should have privProtocol")
            }
            _ => Fault::Failed(status.to_string()),
        },
        Error::Snmp { status: ErrorStatus::TooBig, .. } => Fault::TooBig,
        Error::Snmp { status: ErrorStatus::AuthorizationError | ErrorStatus::NoAccess, .. } => {
            Fault::Denied("it lets the user read nothing: check the user's group, and whether it needs privProtocol")
        }
        Error::Snmp { status, .. } => Fault::Failed(status.to_string()),
        other => Fault::Failed(other.kind().as_str().replace('_', " ")),
    }
}

fn variable(VarBind { oid, value }: VarBind) -> Variable {
    use async_snmp::Value as Wire;
    let value = match value {
        Wire::Integer(number) => Value::Number(number.into()),
        Wire::Counter32(number) | Wire::Gauge32(number) | Wire::UInteger32(number) | Wire::TimeTicks(number) => {
            Value::Number(number.into())
        }
        Wire::OctetString(bytes) => Value::Bytes(bytes.iter().copied().take(MAX_BYTES).collect()),
        Wire::ObjectIdentifier(oid) => Value::Oid(oid.arcs().iter().copied().take(MAX_ARCS).collect()),
        Wire::EndOfMibView => Value::End,
        _ => Value::Other,
    };
    (oid.arcs().iter().copied().take(MAX_ARCS).collect(), value)
}

impl UdpAgent {
    /// Sends nothing yet.
    pub fn new(address: SocketAddrV4, credentials: Credentials) -> Self {
        Self { address: address.into(), credentials, client: None }
    }

    async fn connect(&self, auth: Auth) -> Result<UdpClient, Fault> {
        let mut builder = Client::builder(self.address, auth).request_timeout(TIMEOUT).retry(Retry::none());
        if let Some(salts) = DES_SALTS.clone() {
            builder = builder.des_salt_state(salts);
        }
        // Many switches don't authenticate the report that tells a client their time.
        builder.allow_unauthenticated_v3_time_correction(true).strict_source(true).connect().await.map_err(fault)
    }

    async fn client(&mut self, vlan: Option<u16>) -> Result<&UdpClient, Fault> {
        let client = match self.client.take().filter(|(view, _)| *view == vlan) {
            Some((_, client)) => client,
            None => self.connect(self.credentials.of_view(vlan)).await?,
        };
        Ok(&self.client.insert((vlan, client)).1)
    }
}

impl Agent for UdpAgent {
    async fn get(&mut self, oids: &[Vec<u32>]) -> Result<Vec<Variable>, Fault> {
        let oids: Vec<Oid> = oids.iter().map(|arcs| Oid::from_slice(arcs)).collect();
        let answer = self.client(None).await?.get_many(&oids).await.map_err(fault)?;
        Ok(answer.varbinds.into_iter().map(variable).collect())
    }

    async fn get_bulk(&mut self, vlan: Option<u16>, after: &[u32], count: u32) -> Result<Vec<Variable>, Fault> {
        let answer = self.client(vlan).await?.get_bulk(&[Oid::from_slice(after)], 0, count).await.map_err(fault)?;
        Ok(answer.into_iter().map(variable).collect())
    }

    /// An agent drops a request that it can't decrypt, but refuses one that has no protection.
    async fn explain_silence(&mut self) -> Fault {
        let Some(auth) = self.credentials.without_passwords() else { return Fault::Silence };
        let Ok(client) = self.connect(auth).await else { return Fault::Silence };
        match client.get_next(&Oid::from_slice(&[1, 3, 6, 1])).await {
            Err(error) if matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Network) => Fault::Silence,
            _ => Fault::Denied(
                "it speaks SNMPv3, but ignores these credentials: check the privPassword and the privProtocol",
            ),
        }
    }
}
