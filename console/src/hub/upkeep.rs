//! What only the recording replica does for the clusters: it writes their statuses, and deletes what is left of those that
//! are no longer enrolled.

use std::time::Duration;

use arpscope_api::{Client, ClusterName, EdgeClusterStatus, Handle, Write};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::Hub;

const WRITES_IN_FLIGHT: usize = 4;
const PAUSE: Duration = Duration::from_secs(1);
/// The pause after a write has failed.
const RETRY: Duration = Duration::from_secs(15);
/// How often the database is searched for clusters that are no longer enrolled.
const SWEEP: Duration = Duration::from_secs(30);

impl Hub {
    pub(super) async fn keep_up(&self, client: &dyn Client) {
        let mut swept = Instant::now();
        loop {
            sleep(PAUSE).await;
            if !self.index.lock().is_recorder {
                continue;
            }
            if let Err(error) = self.write_statuses(client).await {
                tracing::warn!("{error}");
                sleep(RETRY).await;
            }
            if swept.elapsed() > SWEEP {
                swept = Instant::now();
                if let Err(error) = self.remove_the_unenrolled().await {
                    tracing::debug!("cannot delete what former clusters said: {error:#}");
                }
            }
        }
    }

    async fn write_statuses(&self, client: &dyn Client) -> Result<(), arpscope_api::WriteError> {
        let due = self.index.lock().clusters.take_unwritten();
        let write = async |name: ClusterName| {
            let Some((write, status)) = self.status_write(&name) else { return Ok(()) };
            let result = client.send(&write).await;
            let mut state = self.index.lock();
            match result {
                Ok(_) => state.clusters.on_status_written(&name, status),
                Err(_) => state.clusters.mark_unwritten(&name),
            }
            result.map(drop)
        };
        let results: Vec<_> = stream::iter(due).map(write).buffer_unordered(WRITES_IN_FLIGHT).collect().await;
        results.into_iter().collect()
    }

    /// None if the status is as it should be.
    fn status_write(&self, name: &ClusterName) -> Option<(Write, EdgeClusterStatus)> {
        let state = self.index.lock();
        let cluster = state.clusters.get(name).filter(|cluster| cluster.is_loaded)?;
        let status = cluster.status();
        Some((Write::patch_status(&Handle::of(&cluster.enrolment), &cluster.enrolment.status, &status)?, status))
    }

    async fn remove_the_unenrolled(&self) -> anyhow::Result<()> {
        for name in self.store.revisions().await?.into_keys() {
            if self.index.lock().is_unenrolled(&name) {
                let mut amendment = self.store.amend(&name).await?;
                amendment.remove_cluster().await?;
                amendment.commit().await?;
            }
        }
        Ok(())
    }
}
