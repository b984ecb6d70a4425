//! Reading the lists of the console's API.

use std::ops::Deref;

use anyhow::{Context, bail};
use arpscope_api::ObjectKey;
use arpscope_notation::text::printable;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;

use crate::{output::tell, remote::Remote, source::Source, tunnel::Tunnel};

/// The most items that are fetched of any list. The latest are kept.
pub(crate) const MAX_ITEMS: usize = 50_000;

/// One item of a list, both parsed and as raw JSON. The JSON lets `-o json` pass on fields that only a newer console
/// has.
pub(crate) struct Item<T> {
    pub(crate) json: Value,
    read: T,
}

impl<T> Deref for Item<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.read
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Item<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        Ok(Self { read: T::deserialize(&json).map_err(D::Error::custom)?, json })
    }
}

/// The way to the console.
pub(crate) enum Console {
    InCluster(Tunnel),
    Remote(Remote),
}

impl Console {
    pub(crate) async fn of(source: &Source) -> Self {
        match source {
            Source::Cluster(cluster) => Self::InCluster(Tunnel::new(cluster).await),
            Source::Console(remote) => Self::Remote(remote.clone()),
        }
    }

    pub(crate) async fn get(&self, path: &str) -> anyhow::Result<Value> {
        match self {
            Self::InCluster(tunnel) => tunnel.get(path).await,
            Self::Remote(remote) => remote.get(path).await,
        }
    }
}

pub(crate) type Query = Vec<(&'static str, String)>;

pub(crate) async fn list<T: DeserializeOwned>(
    console: &Console,
    route: &str,
    query: &Query,
    most: usize,
) -> anyhow::Result<Vec<Item<T>>> {
    let mut path = format!("/api/v1/{route}?limit={}&{}", most.min(2000), serde_urlencoded::to_string(query)?);
    let mut items = Vec::new();
    loop {
        let mut page = console.get(&path).await?;
        let more: Vec<Item<T>> =
            serde_json::from_value(page["items"].take()).context("cannot read the console's answer")?;
        items.extend(more);
        match page["next"].as_str() {
            Some(next) if items.len() < most => next.clone_into(&mut path),
            Some(_) if most == MAX_ITEMS => {
                tell(
                    "warning",
                    &format!("these are only the latest {most} {route}: narrow them with --site or --since"),
                );
                return Ok(items);
            }
            _ => return Ok(items),
        }
    }
}

#[derive(Deserialize)]
struct Machine {
    device: Option<arpscope_fleet::Declared>,
}

/// A Device's `namespace/name`, from its name alone if the Site has only one of that name.
pub(crate) async fn device_key(console: &Console, site: &Query, given: &str) -> anyhow::Result<String> {
    if given.contains('/') {
        return Ok(given.to_owned());
    }
    let query = [site.clone(), vec![("q", given.to_owned())]].concat();
    let machines: Vec<Item<Machine>> = list(console, "machines", &query, 2000).await?;
    let mut keys: Vec<ObjectKey> = machines.iter().filter_map(|machine| Some(machine.device.as_ref()?.key())).collect();
    keys.retain(|key| key.name == given);
    keys.dedup();
    match &keys[..] {
        [key] => Ok(key.to_string()),
        [] => bail!("that Site has no Device named {}", printable(given)),
        _ => bail!("several namespaces have a Device named {}: write NAMESPACE/NAME", printable(given)),
    }
}
