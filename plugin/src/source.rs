//! Where answers come from: the cluster itself, or a console that knows a whole chain.

use std::collections::BTreeSet;

use anyhow::Context;
use arpscope_fleet::{AnswerPage, Answered, Question};

use crate::{cluster::Cluster, fleet::FleetWatch, kubeconfig::ClusterArgs, remote::Remote};

pub(crate) enum Source {
    Cluster(Cluster),
    Console(Remote),
}

/// Every LAN's answer, in order.
pub(crate) struct Answers<A> {
    pub(crate) lans: Vec<Answered<A>>,
    /// The Devices that name no Site, and so are on no LAN.
    pub(crate) siteless: BTreeSet<String>,
}

impl Source {
    pub(crate) async fn connect(args: &ClusterArgs) -> anyhow::Result<Self> {
        Ok(match &args.console {
            Some(url) => Self::Console(Remote::new(url.clone(), args.console_client(url).await?)),
            None => Self::Cluster(Cluster::connect(args).await?),
        })
    }

    /// Asks about every LAN, or only about one Site's.
    pub(crate) async fn ask<Q: Question>(
        &self,
        question: &Q,
        site: Option<&str>,
    ) -> anyhow::Result<Answers<Q::Answer>> {
        match self {
            Self::Cluster(cluster) => {
                let fleet_watch = FleetWatch::load(cluster, site).await?;
                let lans = fleet_watch.lan_ids().into_iter().filter_map(|lan_id| fleet_watch.answer(question, &lan_id));
                Ok(Answers { lans: lans.collect(), siteless: fleet_watch.siteless() })
            }
            Self::Console(remote) => {
                let query = [("question", &*serde_json::to_string(question)?), ("site", site.unwrap_or_default())];
                let mut next = Some(format!("{}?{}", Q::PATH, serde_urlencoded::to_string(query)?));
                let mut lans = Vec::new();
                while let Some(path) = next {
                    let page: AnswerPage<Q::Answer> = serde_json::from_value(remote.get(&path).await?)
                        .context("cannot read the console's answer: try a newer plugin")?;
                    lans.extend(page.items);
                    next = page.next;
                }
                Ok(Answers { lans, siteless: BTreeSet::new() })
            }
        }
    }
}
