//! Cutting an object down to what a hub shows. The rest stays in the cluster, and a change to it costs no traffic.

use arpscope_api::{
    Arpscan, CustomNodeConfig, Device, Erasure, NodeConfigSpec, REPLACED_ANNOTATION, Report, SITE_LABEL, Site, Switch,
};
use kube::{Resource, ResourceExt, api::ObjectMeta};

use crate::wire::Kind;

/// A kind of object that is relayed.
pub(super) trait Relayed: Resource<DynamicType = ()> + Sized {
    const KIND: Kind;

    /// The parts that the hub gets. None for an object that belongs to no Site.
    fn trimmed(self) -> Option<Self>;

    /// The report of a node or an Arpscan.
    fn report(&self) -> Option<&Report> {
        None
    }
}

/// The key says which object this is, and other annotations than these few may hold anything.
fn trim_metadata(metadata: &mut ObjectMeta) {
    let ObjectMeta { labels, generation, uid, managed_fields, mut annotations, .. } = std::mem::take(metadata);
    annotations
        .iter_mut()
        .for_each(|all| all.retain(|key, _| key == REPLACED_ANNOTATION || key.starts_with(Erasure::PREFIX)));
    let annotations = annotations.filter(|kept| !kept.is_empty());
    *metadata = ObjectMeta { annotations, labels, generation, uid, managed_fields, ..ObjectMeta::default() };
}

fn trim_report(report: &mut Report) {
    report.overview = None;
    report.recent_changes.clear();
    report.rollback = None;
    report.rescan = None;
    report.backlog = None;
}

impl Relayed for CustomNodeConfig {
    const KIND: Kind = Kind::Nodes;

    fn trimmed(mut self) -> Option<Self> {
        trim_metadata(&mut self.metadata);
        self.spec = NodeConfigSpec { site: Some(self.spec.site?), ..NodeConfigSpec::default() };
        self.status.iter_mut().flat_map(|status| &mut status.report).for_each(trim_report);
        Some(self)
    }

    fn report(&self) -> Option<&Report> {
        self.status.as_ref()?.report.as_ref()
    }
}

impl Relayed for Arpscan {
    const KIND: Kind = Kind::Arpscans;

    fn trimmed(mut self) -> Option<Self> {
        trim_metadata(&mut self.metadata);
        self.status.iter_mut().flat_map(|status| &mut status.report).for_each(trim_report);
        names_a_site(&self).then_some(self)
    }

    fn report(&self) -> Option<&Report> {
        self.status.as_ref()?.report.as_ref()
    }
}

impl Relayed for Site {
    const KIND: Kind = Kind::Sites;

    fn trimmed(mut self) -> Option<Self> {
        trim_metadata(&mut self.metadata);
        self.spec.node_selector = None;
        self.spec.scan = Default::default();
        self.spec.client = Default::default();
        if let Some(status) = &mut self.status {
            status.rollout = None;
            status.rate_shares.clear();
            status.modules.clear();
            status.erasures.clear();
        }
        Some(self)
    }
}

impl Relayed for Device {
    const KIND: Kind = Kind::Devices;

    fn trimmed(mut self) -> Option<Self> {
        trim_metadata(&mut self.metadata);
        if let Some(status) = &mut self.status {
            status.seen_by.clear();
            // Pages show only the conditions that mean trouble.
            status.conditions.retain(|condition| (condition.type_ == "Ready") != (condition.status == "True"));
        }
        names_a_site(&self).then_some(self)
    }
}

impl Relayed for Switch {
    const KIND: Kind = Kind::Switches;

    fn trimmed(mut self) -> Option<Self> {
        trim_metadata(&mut self.metadata);
        if let Some(status) = &mut self.status {
            status.report.arp_table.clear();
        }
        names_a_site(&self).then_some(self)
    }
}

fn names_a_site(object: &impl ResourceExt) -> bool {
    object.labels().get(SITE_LABEL).is_some_and(|site| !site.is_empty())
}
