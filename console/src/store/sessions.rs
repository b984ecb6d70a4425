//! Stored sign-in sessions. Sessions are in the database so that they outlast a restart, and work on every replica.

use sqlx::Row;

use super::{
    Store,
    sql::{Sql, Value},
};

/// The most sessions for one user. There is a limit because sessions share the disk with history, and it is high
/// because a whole help desk may share one token.
const SESSIONS_A_USER: i64 = 100;

/// A session as the database holds it.
#[derive(Clone)]
pub(crate) struct StoredSession {
    /// The credential, sealed with the key in the session's cookie.
    pub(crate) sealed: String,
    pub(crate) expires: i64,
}

impl Store {
    /// Stores a session. If the owner has too many, their oldest session is ended.
    pub(crate) async fn add_session(
        &self,
        id: &str,
        owner: &str,
        credential: &str,
        expires: i64,
    ) -> anyhow::Result<()> {
        let oldest = Sql::new("DELETE FROM sessions")
            .with("WHERE owner = ? AND id NOT IN (SELECT id FROM sessions WHERE owner = ?", [owner; 2])
            .with("ORDER BY expires DESC LIMIT ?)", [SESSIONS_A_USER - 1]);
        self.write(oldest).await?;
        let insert = Sql::new("INSERT INTO sessions (id, owner, credential, expires) VALUES");
        self.write(insert.list([Value::from(id), owner.into(), credential.into(), expires.into()])).await
    }

    /// The session with this id, even if it has expired.
    pub(crate) async fn session(&self, id: &str) -> anyhow::Result<Option<StoredSession>> {
        let rows = self.fetch(Sql::new("SELECT credential, expires FROM sessions").with("WHERE id = ?", [id])).await?;
        let Some(row) = rows.first() else { return Ok(None) };
        Ok(Some(StoredSession { sealed: row.try_get("credential")?, expires: row.try_get("expires")? }))
    }

    pub(crate) async fn update_session(&self, id: &str, sealed: &str) -> anyhow::Result<()> {
        self.write(Sql::new("UPDATE sessions").with("SET credential = ? WHERE id = ?", [sealed, id])).await
    }

    pub(crate) async fn remove_session(&self, id: &str) -> anyhow::Result<()> {
        self.write(Sql::new("DELETE FROM sessions").with("WHERE id = ?", [id])).await
    }
}
