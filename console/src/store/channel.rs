//! Messages between replicas, through PostgreSQL's LISTEN and NOTIFY. They change no table, and one may be lost.

use std::time::Duration;

use sqlx::{Executor, postgres::PgListener};

use super::{
    Store,
    sql::{Sql, with_deadline},
};

const CHANNEL: &str = "arpscope";
/// After this long with no message, a listener checks that its connection is still alive.
const QUIET: Duration = Duration::from_secs(10);

pub(crate) struct Listener(PgListener);

impl Store {
    /// Whether other replicas may use this database.
    pub(crate) fn is_shared(&self) -> bool {
        self.file.is_none()
    }

    /// Sends a message of under 8,000 bytes to every replica that listens, this one included.
    pub(crate) async fn broadcast(&self, message: &str) -> anyhow::Result<()> {
        let notify = Sql::new("SELECT 1 FROM").with("pg_notify(?, ?)", [CHANNEL, message]);
        self.fetch(notify).await.map(drop)
    }

    pub(crate) async fn listen(&self) -> anyhow::Result<Listener> {
        self.require_trust()?;
        let mut listener =
            with_deadline(PgListener::connect(self.pool.connect_options().database_url.as_str())).await?;
        listener.eager_reconnect(false);
        with_deadline(listener.listen(CHANNEL)).await?;
        Ok(Listener(listener))
    }
}

impl Listener {
    /// The next message. After an error, messages may have been missed.
    pub(crate) async fn next(&mut self) -> anyhow::Result<String> {
        loop {
            match tokio::time::timeout(QUIET, self.0.try_recv()).await {
                Ok(received) => {
                    let message = received?.ok_or_else(|| anyhow::anyhow!("the connection was lost"))?;
                    return Ok(message.payload().to_owned());
                }
                Err(_) => _ = tokio::time::timeout(QUIET, self.0.execute("SELECT 1")).await??,
            }
        }
    }
}
