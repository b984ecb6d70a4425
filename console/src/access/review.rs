//! Asking the API server who a token belongs to, and what RBAC allows.

use std::collections::BTreeSet;

use anyhow::Context;
use arpscope_api::{Device, Site, within_deadline};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Resource, api::PostParams};
use tokio::sync::Semaphore;

use super::User;

/// The most token reviews at once. There is a limit because anyone can send a token.
const TOKENS_IN_FLIGHT: usize = 8;
const QUESTIONS_IN_FLIGHT: usize = 16;
/// The resource by which RBAC grants a group. No such objects exist.
pub(super) const GROUPS: &str = "groups";

/// What someone can be allowed to see.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Site,
    Group,
}

#[derive(Clone, Copy)]
pub(crate) enum Verb {
    Create,
    Patch,
    Delete,
}

/// What someone can do about a Site's incidents and history. RBAC grants each by a resource of which no objects exist.
#[derive(Clone, Copy)]
pub(crate) enum Response {
    Acknowledge,
    Maintain,
    Forget,
}

pub(super) struct Reviewer {
    kube: kube::Client,
    tokens: Semaphore,
}

fn attributes<K: Resource<DynamicType = ()>>(verb: &str, name: Option<&str>) -> ResourceAttributes {
    ResourceAttributes {
        group: Some(K::group(&()).into()),
        resource: Some(K::plural(&()).into()),
        verb: Some(verb.to_owned()),
        name: name.map(String::from),
        ..ResourceAttributes::default()
    }
}

impl Reviewer {
    pub(super) fn new(kube: kube::Client) -> Self {
        Self { kube, tokens: Semaphore::new(TOKENS_IN_FLIGHT) }
    }

    pub(super) async fn user(&self, token: &str) -> anyhow::Result<Option<User>> {
        if token.is_empty() {
            return Ok(None);
        }
        let _permit = self.tokens.acquire().await?;
        let spec = TokenReviewSpec { token: Some(token.to_owned()), audiences: None };
        let api = Api::all(self.kube.clone());
        let review = TokenReview { spec, ..TokenReview::default() };
        let review =
            within_deadline(api.create(&PostParams::default(), &review)).await.context("cannot review the token")?;
        let found = review.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
        Ok(found.and_then(|user| {
            Some(User {
                name: user.username?,
                uid: user.uid,
                groups: user.groups.unwrap_or_default(),
                extra: user.extra,
                ..User::default()
            })
        }))
    }

    async fn is_allowed(&self, user: &User, attributes: ResourceAttributes) -> anyhow::Result<bool> {
        let User { name, uid, groups, extra, .. } = user.clone();
        let spec = SubjectAccessReviewSpec {
            user: Some(name),
            uid,
            groups: Some(groups),
            extra,
            resource_attributes: Some(attributes),
            non_resource_attributes: None,
        };
        let api = Api::all(self.kube.clone());
        let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        let review = within_deadline(api.create(&PostParams::default(), &review)).await.context("cannot ask RBAC")?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }

    /// Whether a user may get the Site or group of this name. With None, whether they may get every one.
    pub(super) async fn may_see(&self, user: &User, unit: Unit, name: Option<&str>) -> anyhow::Result<bool> {
        let mut attributes = attributes::<Site>("get", name);
        if let Unit::Group = unit {
            attributes.resource = Some(GROUPS.to_owned());
        }
        self.is_allowed(user, attributes).await
    }

    /// The subset of `names` that a user may get.
    pub(super) async fn visible(
        &self,
        user: &User,
        unit: Unit,
        names: BTreeSet<String>,
    ) -> anyhow::Result<BTreeSet<String>> {
        let ask = async |name: String| Ok(self.may_see(user, unit, Some(&name)).await?.then_some(name));
        let answers = stream::iter(names).map(ask).buffer_unordered(QUESTIONS_IN_FLIGHT);
        answers.try_filter_map(async |name| Ok(name)).try_collect().await
    }

    pub(super) async fn may_respond(&self, user: &User, response: Response, site: &str) -> anyhow::Result<bool> {
        let (verb, resource) = match response {
            Response::Acknowledge => ("patch", "incidents"),
            Response::Maintain => ("create", "maintenance"),
            Response::Forget => ("create", "erasures"),
        };
        let resource = Some(resource.to_owned());
        self.is_allowed(user, ResourceAttributes { resource, ..attributes::<Site>(verb, Some(site)) }).await
    }

    pub(super) async fn may_write(
        &self,
        user: &User,
        verb: Verb,
        namespace: &str,
        name: Option<&str>,
    ) -> anyhow::Result<bool> {
        let verb = match verb {
            Verb::Create => "create",
            Verb::Patch => "patch",
            Verb::Delete => "delete",
        };
        let namespace = Some(namespace.to_owned());
        self.is_allowed(user, ResourceAttributes { namespace, ..attributes::<Device>(verb, name) }).await
    }
}
