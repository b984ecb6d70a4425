//! Renewing the Lease by which an agent that is no pod shows that it is alive.

use std::convert::Infallible;

use arpscope_api::{Client, Handle, Heartbeat};
use tokio::sync::watch;

/// Renews the Lease for ever, but only while `reporting_into` names an object. A Lease vouches for the report, so an
/// agent that can't report lets it lapse.
pub(super) async fn run(client: &dyn Client, mut reporting_into: watch::Receiver<Option<Handle>>) -> Infallible {
    let mut has_failed = false;
    loop {
        let Ok(Some(config)) = reporting_into.wait_for(Option::is_some).await.map(|config| config.clone()) else {
            return std::future::pending().await;
        };
        let result = client.send(&Heartbeat::renewal(&config, arpscope_api::now())).await;
        if let Err(error) = &result
            && !has_failed
        {
            tracing::warn!("{error}; without that Lease the node counts as AgentDown");
        }
        has_failed = result.is_err();
        // A new object needs a Lease of its own, and a node that was out of contact should be seen again at once.
        drop(tokio::time::timeout(Heartbeat::INTERVAL, reporting_into.changed()).await);
    }
}
