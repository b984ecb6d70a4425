//! Polling one switch, for the tables that may have changed since the last poll.

use std::time::Duration;

use arpscope_model::SwitchState;
use tokio::time::Instant;

use crate::{
    Reading, Turns,
    agent::{Agent, Fault},
    decode::{chassis, decode},
    mib::*,
    tables::{Tables, Value},
    vendors,
    walk::{FULL_BATCH, Walker},
};

/// How often the tables that rarely change are read all the same.
const FULL_READ: Duration = Duration::from_mins(15);

const SYSTEM: [Column; 4] = [SYS_UP_TIME, SYS_OBJECT_ID, SYS_NAME, SYS_DESCR];
const ADDRESSES: [Column; 2] = [BRIDGE_ADDRESS, LLDP_CHASSIS_ID];
const CHASSIS: [Column; 3] = [ENT_MODEL, ENT_SERIAL, ENT_SOFTWARE];
const LINKS: Table = Table::essential("links", When::Always, &[IF_OPER_STATUS, IF_LAST_CHANGE]);
const PORT_MAP: Table = Table::essential("port map", When::Relinked, &[BASE_PORT_IF_INDEX]);
const MACS_BY_VLAN: Table = Table::essential("MAC table", When::Always, &[Q_FDB_PORT, Q_FDB_STATUS]);
const MACS: Table = Table::essential("MAC table", When::Always, &[TP_FDB_PORT, TP_FDB_STATUS]);
const ARP: Table = Table::optional("ARP table", When::Rarely, &[NET_TO_MEDIA]);
const NEWER_ARP: Table = Table::optional("ARP table", When::Rarely, &[NET_TO_PHYSICAL]);
const STANDARD: [Table; 12] = [
    Table::essential("interfaces", When::Rarely, &[IF_TYPE, IF_DESCR, IF_NAME, IF_PHYS_ADDRESS]),
    PORT_MAP,
    Table::essential("VLANs", When::Rarely, &[VLAN_FDB_ID]),
    Table::optional("LLDP ports", When::Rarely, &[LLDP_LOC_PORT_ID, LLDP_LOC_PORT_DESC]),
    Table::optional(
        "LLDP neighbours",
        When::Always,
        &[LLDP_REM_CHASSIS_ID, LLDP_REM_PORT_ID, LLDP_REM_PORT_DESC, LLDP_REM_SYS_NAME, LLDP_REM_CAP_ENABLED],
    ),
    Table::optional("link settings", When::Relinked, &[IF_ADMIN_STATUS, IF_HIGH_SPEED, DUPLEX_STATUS, PVID]),
    Table::optional("descriptions", When::Rarely, &[IF_ALIAS]),
    Table::optional("link aggregates", When::Rarely, &[ATTACHED_AGGREGATE]),
    Table::optional("interface stack", When::Rarely, &[IF_STACK_STATUS]),
    Table::optional("error counters", When::Always, &[IF_IN_ERRORS, IF_OUT_ERRORS]),
    Table::optional("PoE", When::Always, &[POE_STATUS]),
    Table::optional("inventory", When::Rarely, &[ENT_CLASS]),
];

/// Every column that is read from any switch.
pub fn every_column() -> Vec<Column> {
    let particular = vendors::ALL.iter().flat_map(|(_, vendor)| vendor.tables());
    let tables = [&LINKS, &MACS_BY_VLAN, &MACS, &ARP, &NEWER_ARP].into_iter().chain(&STANDARD).chain(particular);
    [&SYSTEM[..], &ADDRESSES, &CHASSIS]
        .into_iter()
        .chain(tables.map(|table| table.columns))
        .flatten()
        .copied()
        .collect()
}

/// What came of a poll.
#[derive(Debug)]
pub struct Poll {
    /// How the poll went.
    pub state: SwitchState,
    /// What went wrong, with the remedy. Empty if nothing did.
    pub message: String,
    /// None unless every table that places machines was read to its end.
    pub reading: Option<Reading>,
}

impl Poll {
    /// A poll that read nothing.
    pub fn failed(state: SwitchState, message: String) -> Self {
        Self { state, message, reading: None }
    }

    fn unanswered(fault: &Fault) -> Self {
        match fault {
            Fault::Denied(reason) => Self::failed(SwitchState::BadCredentials, (*reason).to_owned()),
            Fault::Silence => {
                let causes = "it is down, has SNMP off or an access list, or takes other credentials";
                Self::failed(SwitchState::Unreachable, format!("it doesn't answer: {causes}"))
            }
            other => Self::failed(SwitchState::Unreachable, other.to_string()),
        }
    }
}

/// One switch's tables, from one poll to the next.
pub struct Reader {
    tables: Tables,
    /// When every table was last read. None if they must all be read again.
    read_in_full_at: Option<Instant>,
    /// The batch size that the switch has coped with.
    batch: u32,
    has_answered: bool,
    /// The first of the tables that rarely change to have failed. The failure stands until that table is read again.
    lasting_trouble: Option<String>,
}

impl Default for Reader {
    fn default() -> Self {
        let tables = Tables::default();
        Self { tables, read_in_full_at: None, batch: FULL_BATCH, has_answered: false, lasting_trouble: None }
    }
}

/// One poll under way.
struct Pass<'a, A> {
    walker: Walker<'a, A>,
    tables: &'a mut Tables,
    /// The rarest tables that are read in this poll.
    depth: When,
    /// The optional tables that could not be read, each with a message.
    troubles: Vec<(When, String)>,
}

impl<A: Agent> Pass<'_, A> {
    async fn get(&mut self, columns: &[Column], index: u32) -> Result<(), Fault> {
        let values = self.walker.get(columns, index).await?;
        for (&column, value) in columns.iter().zip(values) {
            *self.tables.main.column_mut(column) = [([index].into(), value)].into();
        }
        Ok(())
    }

    /// Reads a table if it is due. One that fails keeps its earlier rows, and if it is essential ends the poll.
    async fn read(&mut self, vlan: Option<u16>, table: &Table) -> Result<(), String> {
        if table.when > self.depth {
            return Ok(());
        }
        let mut columns = Vec::new();
        for &column in table.columns {
            match self.walker.walk(vlan, column).await {
                Ok(rows) if rows.is_empty() && columns.is_empty() => break,
                Ok(rows) => columns.push(rows),
                Err(fault) => {
                    let of_vlan = vlan.map(|vlan| format!(" of VLAN {vlan}")).unwrap_or_default();
                    let message = format!("its {}{of_vlan} could not be read: {fault}", table.name);
                    if table.is_essential {
                        return Err(message);
                    }
                    self.troubles.push((table.when, message));
                    return Ok(());
                }
            }
        }
        let mut columns = columns.into_iter();
        for &column in table.columns {
            *self.tables.view_mut(vlan).column_mut(column) = columns.next().unwrap_or_default();
        }
        Ok(())
    }

    /// Reads the links, whose changes say how much else must be read.
    async fn read_links(&mut self) -> Result<(), String> {
        let links = |tables: &Tables, column| -> Vec<(u32, Value)> {
            tables.main.numbered(column).map(|(index, value)| (index, value.clone())).collect()
        };
        let before = [IF_OPER_STATUS, IF_LAST_CHANGE].map(|column| links(self.tables, column));
        self.read(None, &LINKS).await?;
        let after = [IF_OPER_STATUS, IF_LAST_CHANGE].map(|column| links(self.tables, column));
        if after[0].is_empty() {
            return Err("it shows no interfaces: let these credentials read the whole MIB".to_owned());
        }
        if !before[0].iter().map(|(index, _)| index).eq(after[0].iter().map(|(index, _)| index)) {
            self.depth = When::Rarely;
        } else if before != after {
            self.depth = self.depth.max(When::Relinked);
        }
        Ok(())
    }

    async fn read_all(&mut self) -> Result<(), String> {
        self.read_links().await?;
        let vendor = vendors::of(&self.tables.main);
        for table in STANDARD.iter().chain(vendor.tables()) {
            self.read(None, table).await?;
        }
        self.read(None, &MACS_BY_VLAN).await?;
        if !self.tables.main.has(Q_FDB_PORT) {
            let vlans = vendor.vlan_views(&self.tables.main);
            self.tables.of_vlans.retain(|vlan, _| vlans.contains(vlan));
            self.read(None, &MACS).await?;
            for vlan in vlans {
                self.read(Some(vlan), &PORT_MAP).await?;
                self.read(Some(vlan), &MACS).await?;
            }
        }
        if self.depth < When::Rarely {
            return Ok(());
        }
        self.get(&ADDRESSES, 0).await.map_err(|fault| format!("its own address could not be read: {fault}"))?;
        if let Some(entity) = chassis(&self.tables.main)
            && let Err(fault) = self.get(&CHASSIS, entity).await
        {
            self.troubles.push((When::Rarely, format!("its model could not be read: {fault}")));
        }
        self.read(None, &ARP).await?;
        if !self.tables.main.has(NET_TO_MEDIA) {
            self.read(None, &NEWER_ARP).await?;
        }
        Ok(())
    }
}

impl Reader {
    /// Polls the switch, once it has had its turn.
    pub async fn poll(&mut self, agent: &mut impl Agent, turns: &Turns) -> Poll {
        let (turn, _permit) = turns.take(self.has_answered).await;
        let began = Instant::now();
        let last_full_read = self.read_in_full_at.take().filter(|&at| began < at + FULL_READ);
        let up_time = |tables: &Tables| tables.main.number(SYS_UP_TIME, &[0]);
        let last_up_time = up_time(&self.tables);
        let walker = Walker::new(agent, self.batch);
        let mut pass = Pass { walker, tables: &mut self.tables, depth: When::Always, troubles: Vec::new() };

        let greeting = pass.get(&SYSTEM, 0).await;
        drop(turn);
        self.has_answered = greeting.is_ok();
        if let Err(fault) = greeting {
            return Poll::unanswered(&fault);
        }
        if last_full_read.is_none() || up_time(pass.tables) < last_up_time {
            pass.depth = When::Rarely;
            // The batch may have shrunk only because a few answers were lost.
            pass.walker.batch = (self.batch * 2).min(FULL_BATCH);
        }
        let outcome = pass.read_all().await;
        let Pass { walker, depth, troubles, .. } = pass;
        self.batch = walker.batch;
        let reading = outcome.map(|()| decode(&self.tables, vendors::of(&self.tables.main)));
        self.forget_the_large_tables();
        let reading = match reading {
            Ok(reading) => reading,
            Err(message) => return Poll::failed(SwitchState::Partial, message),
        };

        let is_full = depth == When::Rarely;
        self.read_in_full_at = if is_full { Some(began) } else { last_full_read };
        let lasting = troubles.iter().find(|(when, _)| *when > When::Always).map(|(_, message)| message.clone());
        self.lasting_trouble = lasting.or(self.lasting_trouble.take().filter(|_| !is_full));
        let trouble = self.lasting_trouble.clone().or(troubles.into_iter().next().map(|(_, message)| message));
        let state = if trouble.is_some() { SwitchState::Partial } else { SwitchState::Ready };
        Poll { state, message: trouble.unwrap_or_default(), reading: Some(reading) }
    }

    fn forget_the_large_tables(&mut self) {
        for view in self.tables.of_vlans.values_mut().chain([&mut self.tables.main]) {
            for &column in [MACS_BY_VLAN, MACS, ARP, NEWER_ARP].iter().flat_map(|table| table.columns) {
                view.column_mut(column).clear();
            }
        }
    }
}
