//! `enroll`: giving another cluster a token, with which its relay reports to this cluster's console.

use std::{
    collections::BTreeSet,
    fs,
    io::Write as _,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use arpscope_api::{Client, EdgeCluster, EdgeClusterSpec, GROUP_LABEL, Write, within_deadline};
use arpscope_notation::text::quoted;
use kube::{Api, ResourceExt};
use ring::rand::{SystemRandom, generate};
use tempfile::NamedTempFile;

use crate::{
    cluster::Cluster,
    output::{progress_bar, say, tell},
};

/// Where the README installs the chart.
const USUAL_NAMESPACE: &str = "arpscope";
/// How often a change is tried. The console may write the status between the read and the write.
const ATTEMPTS: usize = 4;

/// Let other clusters report to this cluster's console, and print the Secret that each of them applies
///
/// A cluster that is enrolled already gets a second token, and the one that it uses goes on working until --retire. The
/// Secret is for the namespace arpscope, unless -n names another.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to call each cluster, such as shop-12
    #[arg(value_name = "NAME", required = true, value_parser = name)]
    names: Vec<String>,

    /// The group whose managers may see the clusters' Sites
    #[arg(long, value_name = "GROUP", value_parser = group)]
    group: Option<String>,

    /// A name for one cluster, for people to read
    #[arg(long, value_name = "TEXT")]
    display_name: Option<String>,

    /// Write each Secret to DIR/NAME.yaml. This is needed for several names, so that no cluster gets another's token
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Make the earlier tokens stop working at once, as after a leak
    #[arg(long)]
    revoke: bool,

    /// Drop the new token of an unfinished rotation, as when it was mislaid
    #[arg(long)]
    replace: bool,

    /// Make no token, and end a rotation: the old token stops working, provided that the relay uses the new one
    #[arg(long, conflicts_with_all = ["group", "display_name", "out", "revoke", "replace"])]
    retire: bool,
}

/// Whether a text is of letters, digits and some marks, and has no mark at either end.
fn is_word(text: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    let has_plain_ends = text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric);
    has_plain_ends && text.len() <= EdgeCluster::MAX_NAME && text.chars().all(is_allowed)
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_valid = is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_valid.then(|| text.to_owned()).ok_or("write at most 63 lower-case letters, digits and hyphens, such as shop-12")
}

fn group(text: &str) -> Result<String, &'static str> {
    let is_valid = is_word(text, |c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_valid.then(|| text.to_owned()).ok_or("write at most 63 letters, digits and hyphens, such as north")
}

/// The prefix lets a scanner for secrets recognise a token.
fn new_token() -> anyhow::Result<String> {
    let bytes: [u8; 32] = generate(&SystemRandom::new()).map_err(|_| anyhow!("there are no random numbers"))?.expose();
    Ok(bytes.iter().fold("arpscope_".to_owned(), |token, byte| format!("{token}{byte:02x}")))
}

fn secret(name: &str, namespace: &str, token: &str) -> String {
    format!(
        "# The token of {name}. Apply it in that cluster, and in no other.\n\
         apiVersion: v1\n\
         kind: Secret\n\
         metadata:\n  name: arpscope-relay\n  namespace: {namespace:?}\n\
         stringData:\n  token: {token}"
    )
}

/// The hash that the relay last used, if the spec still lists it.
fn in_use(cluster: &EdgeCluster) -> Option<&String> {
    let used = &cluster.status.as_ref()?.token_in_use;
    cluster.spec.token_sha256.iter().find(|hash| hash.eq_ignore_ascii_case(used))
}

/// The earlier hash that stays valid beside a new one.
fn kept(cluster: &EdgeCluster) -> Option<&String> {
    in_use(cluster).or(cluster.spec.token_sha256.first())
}

/// Reads an EdgeCluster, and stores what `change` makes of it. Gives the object as it was.
async fn update(
    hub: &Cluster,
    name: &str,
    change: impl Fn(Option<&EdgeCluster>) -> anyhow::Result<EdgeCluster>,
) -> anyhow::Result<Option<EdgeCluster>> {
    for _ in 0..ATTEMPTS {
        let old =
            within_deadline(Api::all(hub.kube.clone()).get_opt(name)).await.context("cannot read EdgeClusters")?;
        let new = change(old.as_ref())?;
        let write =
            old.as_ref().map_or(Some(Write::create(&new)), |old| Write::patch(old, &new).map(Write::if_unchanged));
        let Some(write) = write else { return Ok(old) };
        match hub.writer.send(&write).await {
            Ok(_) => return Ok(old),
            Err(error) if error.is_conflict() => {}
            Err(error) if error.code == Some(404) => bail!(
                "this cluster has no CRD for EdgeClusters: check that it is the hub's, and run `helm show crds CHART | \
                 kubectl apply --server-side --force-conflicts -f -`"
            ),
            Err(error) => return Err(error.into()),
        }
    }
    bail!("the EdgeCluster {name} keeps changing: try again")
}

impl Args {
    fn with_token(&self, name: &str, old: Option<&EdgeCluster>, token: &str) -> anyhow::Result<EdgeCluster> {
        ensure!(old.is_some() || !self.revoke, "there is no EdgeCluster of that name, so nothing was revoked");
        let has_unused_token =
            |old: &EdgeCluster| matches!(&old.spec.token_sha256[..], [_, newest] if in_use(old) != Some(newest));
        ensure!(
            self.revoke || self.replace || !old.is_some_and(has_unused_token),
            "it has a new token that its relay has yet to use: apply that Secret, or pass --replace to make it useless"
        );
        let mut cluster = old.cloned().unwrap_or_else(|| EdgeCluster::new(name, EdgeClusterSpec::default()));
        let earlier = old.and_then(kept).filter(|_| !self.revoke).cloned();
        cluster.spec.token_sha256 = earlier.into_iter().chain([EdgeCluster::hash_of(token)]).collect();
        if let Some(display_name) = &self.display_name {
            cluster.spec.display_name.clone_from(display_name);
        }
        if let Some(group) = &self.group {
            cluster.labels_mut().insert(GROUP_LABEL.to_owned(), group.clone());
        }
        Ok(cluster)
    }

    /// Gives one cluster a token. Returns whether it also keeps an earlier one.
    async fn enroll(&self, hub: &Cluster, name: &str) -> anyhow::Result<bool> {
        let token = new_token()?;
        let manifest = secret(name, hub.named_namespace.as_deref().unwrap_or(USUAL_NAMESPACE), &token);
        // The file is written first and named last, so that a failure leaves neither a lost token nor a useless file.
        let file = self.out.as_deref().map(|folder| write_draft(folder, &manifest)).transpose()?;
        let old = update(hub, name, |old| self.with_token(name, old, &token)).await?;
        match file.zip(self.out.as_ref()) {
            Some((file, folder)) => drop(file.persist(folder.join(format!("{name}.yaml")))?),
            None => say(manifest)?,
        }
        if old.is_none() && self.names.len() == 1 {
            tell("note", &format!("made the EdgeCluster {name}"));
        }
        Ok(!self.revoke && old.as_ref().and_then(kept).is_some())
    }
}

/// Writes a file that only its owner can read.
fn write_draft(folder: &Path, manifest: &str) -> anyhow::Result<NamedTempFile> {
    let write = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        writeln!(file, "{manifest}").map(|()| file)
    };
    write().with_context(|| format!("cannot write into {}", folder.display()))
}

fn without_old_token(name: &str, cluster: Option<&EdgeCluster>) -> anyhow::Result<EdgeCluster> {
    let mut cluster = cluster.with_context(|| format!("there is no EdgeCluster named {name}"))?.clone();
    if let [_, newest] = cluster.spec.token_sha256.as_slice() {
        ensure!(
            in_use(&cluster) == Some(newest),
            "the relay of {name} has not used its new token yet: apply its Secret there, and wait two minutes"
        );
        cluster.spec.token_sha256.remove(0);
    }
    Ok(cluster)
}

async fn retire(names: &[String], hub: &Cluster) -> anyhow::Result<()> {
    let mut failures = 0;
    for name in names {
        if let Err(error) = update(hub, name, |old| without_old_token(name, old)).await {
            tell("warning", &arpscope_api::explain(error.as_ref()));
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} of {} clusters were left as they are", names.len());
    tell("note", "each of these clusters has one token now");
    Ok(())
}

pub(crate) async fn run(args: &Args, hub: &Cluster) -> anyhow::Result<()> {
    let mut named = BTreeSet::new();
    if let Some(name) = args.names.iter().find(|&name| !named.insert(name)) {
        bail!("{} is named twice", quoted(name));
    }
    if args.retire {
        return retire(&args.names, hub).await;
    }
    if args.names.len() > 1 {
        ensure!(args.out.is_some(), "several clusters need --out DIR, so that each gets only its own token");
        ensure!(args.display_name.is_none(), "--display-name is for one cluster");
    }
    let progress = progress_bar(args.names.len());
    let mut rotated = Vec::new();
    for (done, name) in args.names.iter().enumerate() {
        let outcome = args.enroll(hub, name).await;
        if outcome.with_context(|| format!("cannot enroll {name}, after {done} of {}", args.names.len()))? {
            rotated.push(name.as_str());
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    if let Some(folder) = &args.out {
        tell("note", &format!("apply each file in {} to its own cluster, and then delete it", folder.display()));
    }
    if !rotated.is_empty() {
        let retire = format!("kubectl arpscope enroll --retire {}", rotated.join(" "));
        tell("note", &format!("an earlier token goes on working until you run `{retire}`"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arpscope_api::EdgeClusterStatus;

    use super::*;

    fn cluster(hashes: &[&str], used: &str) -> EdgeCluster {
        let token_sha256 = hashes.iter().map(|&hash| hash.to_owned()).collect();
        let mut cluster = EdgeCluster::new("shop-12", EdgeClusterSpec { token_sha256, ..Default::default() });
        cluster.status = Some(EdgeClusterStatus { token_in_use: used.to_owned(), ..Default::default() });
        cluster
    }

    #[test]
    fn the_token_in_use_outlasts_any_number_of_enrolments() {
        for (hashes, used, expected) in
            [(&["a"][..], "", "a"), (&["a", "b"], "", "a"), (&["a", "b"], "a", "a"), (&["a", "B"], "b", "B")]
        {
            assert_eq!(kept(&cluster(hashes, used)).unwrap(), expected);
        }
    }

    #[test]
    fn the_old_token_is_retired_only_once_the_new_one_is_used() {
        let retired = |hashes, used| without_old_token("shop-12", Some(&cluster(hashes, used))).ok();
        assert_eq!(retired(&["a", "b"], "b").unwrap().spec.token_sha256, ["b"]);
        assert_eq!(retired(&["b"], "a").unwrap().spec.token_sha256, ["b"]);
        assert_eq!(retired(&["a", "b"], "a"), None);
        assert_eq!(retired(&["a", "b"], ""), None);
    }
}
