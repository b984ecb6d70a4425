//! The two requests that are ever made of a switch's SNMP agent.

use crate::tables::Value;

/// An OID with its value.
pub(crate) type Variable = (Vec<u32>, Value);

/// Why a request or a walk failed. No variant holds a credential, or text from the switch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("there was no answer")]
    Silence,
    #[error("even one row is too big for its answers")]
    TooBig,
    #[error("{0}")]
    Denied(&'static str),
    #[error("it answered with the error {0}")]
    Failed(String),
    #[error("nothing can be sent to it: {0}")]
    Network(String),
    #[error("its rows go round in a circle")]
    Loop,
    #[error("it has more rows than arpscope reads")]
    TooManyRows,
    #[error("it takes longer than arpscope waits")]
    TooSlow,
}

/// An SNMP agent. Each call makes one attempt.
pub trait Agent: Send {
    /// A GET.
    fn get(&mut self, oids: &[Vec<u32>]) -> impl Future<Output = Result<Vec<Variable>, Fault>> + Send;

    /// A GETBULK for the objects after an OID, in the main view or in a VLAN's.
    fn get_bulk(
        &mut self,
        vlan: Option<u16>,
        after: &[u32],
        count: u32,
    ) -> impl Future<Output = Result<Vec<Variable>, Fault>> + Send;

    /// What it means that the agent has not answered at all.
    fn explain_silence(&mut self) -> impl Future<Output = Fault> + Send {
        async { Fault::Silence }
    }
}
