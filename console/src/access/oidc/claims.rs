//! From what a provider says of someone to the user and groups that RBAC is asked about.

use anyhow::{Context, ensure};
use serde_json::{Map, Value};

use super::args::OidcArgs;
use crate::access::User;

pub(super) type Claims = Map<String, Value>;

fn text<'a>(claims: &'a Claims, name: &str) -> Option<&'a str> {
    claims.get(name)?.as_str().filter(|text| !text.is_empty())
}

fn is_true(claims: &Claims, name: &str) -> bool {
    claims.get(name).is_some_and(|value| *value == true || *value == "true")
}

pub(super) fn subject(claims: &Claims) -> anyhow::Result<&str> {
    text(claims, "sub").context("the provider gave no subject")
}

/// Checks that a token was issued to this client. It may be meant for others too, as Zitadel's are for a whole project
/// (OpenID Connect Core 1.0, section 3.1.3.7).
pub(super) fn require_issued_to(claims: &Claims, client: &str) -> anyhow::Result<()> {
    let has_one_audience = claims.get("aud").and_then(Value::as_array).is_none_or(|audiences| audiences.len() == 1);
    let is_ours = text(claims, "azp").map_or(has_one_audience, |party| party == client);
    ensure!(is_ours, "the ID token was issued to another client: check console.oidc.clientId");
    Ok(())
}

/// Adds what UserInfo says to an ID token's claims, which take precedence.
pub(super) fn add_user_info(claims: &mut Claims, mut user_info: Claims) -> anyhow::Result<()> {
    ensure!(subject(&user_info)? == subject(claims)?, "UserInfo speaks of someone else");
    if text(claims, "email").is_some_and(|email| text(&user_info, "email") != Some(email)) {
        user_info.remove("email_verified");
    }
    for (name, value) in user_info {
        claims.entry(name).or_insert(value);
    }
    Ok(())
}

impl OidcArgs {
    /// Whether the claims say all that decides someone's rights. Authelia and Zitadel leave most of it to UserInfo.
    pub(super) fn suffice(&self, claims: &Claims) -> bool {
        let lacks_verification = self.oidc_username_claim == "email" && !claims.contains_key("email_verified");
        claims.contains_key(&self.oidc_username_claim)
            && claims.contains_key(&self.oidc_groups_claim)
            && !lacks_verification
    }

    pub(super) fn user(&self, claims: &Claims) -> anyhow::Result<User> {
        let mut hints = Vec::new();
        let prefix = &self.oidc_prefix;
        let name = match self.trusted_name(claims) {
            Ok(name) => format!("{prefix}{name}"),
            Err(why) => {
                hints.push(why);
                format!("{prefix}subject:{}", subject(claims)?)
            }
        };
        // Only the cluster may give out names such as system:masters.
        let is_reserved = |name: &String| name.starts_with("system:");
        ensure!(!is_reserved(&name), "the name {name} is reserved for Kubernetes");
        let listed = self.groups(claims).unwrap_or_else(|why| {
            hints.push(why);
            Vec::new()
        });
        let groups = listed.into_iter().map(|group| format!("{prefix}{group}"));
        let groups = groups.filter(|group| !is_reserved(group)).chain(["system:authenticated".to_owned()]);
        let shown_as = ["email", "preferred_username", "name"].into_iter().find_map(|name| text(claims, name));
        Ok(User { name, groups: groups.collect(), shown_as: shown_as.map(String::from), hints, ..User::default() })
    }

    /// The name that RBAC may know someone by, or why there is none.
    fn trusted_name<'a>(&self, claims: &'a Claims) -> Result<&'a str, String> {
        let claim = &self.oidc_username_claim;
        let Some(name) = text(claims, claim).filter(|name| !name.starts_with("subject:")) else {
            return Err(format!(
                "The provider gives no claim named {claim}. Check console.oidc.usernameClaim and console.oidc.scopes."
            ));
        };
        // Entra ID has a claim of its own, which says that the owner of the address's domain is verified.
        let is_verified = is_true(claims, "email_verified") || is_true(claims, "xms_edov");
        if claim == "email" && !is_verified && !self.oidc_trust_email {
            return Err(format!(
                "The provider doesn't say that {name} is verified, so rights that are bound to that address don't apply. \
                 Bind a group, name another claim in console.oidc.usernameClaim, or set console.oidc.trustEmail."
            ));
        }
        Ok(name)
    }

    /// Someone's groups, or why they are not known.
    fn groups<'a>(&self, claims: &'a Claims) -> Result<Vec<&'a str>, String> {
        let claim = &self.oidc_groups_claim;
        let is_left_out = claims.get("_claim_names").is_some_and(|names| names.get(claim).is_some());
        match claims.get(claim) {
            Some(Value::Array(groups)) => Ok(groups.iter().filter_map(Value::as_str).collect()),
            Some(Value::String(group)) => Ok(vec![group]),
            // Zitadel lists roles as the keys of an object.
            Some(Value::Object(roles)) => Ok(roles.keys().map(String::as_str).collect()),
            _ if is_left_out || is_true(claims, "hasgroups") => Err(
                "The provider left your groups out, because you have too many. Have it send only the groups that are \
                 assigned to this application, or use app roles and set console.oidc.groupsClaim to roles."
                    .to_owned(),
            ),
            _ => Err(format!(
                "The provider gives no claim named {claim}, so no group's rights apply. Check console.oidc.groupsClaim \
                 and console.oidc.scopes."
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    fn claims(claims: Value) -> Claims {
        serde_json::from_value(claims).unwrap()
    }

    fn user(flag: &str, given: Value) -> anyhow::Result<User> {
        crate::Args::parse_from(["console", flag]).oidc.user(&claims(given))
    }

    #[test]
    fn a_provider_cannot_give_the_clusters_own_names() {
        let given = json!({"sub": "7", "groups": ["system:masters", "desk"]});
        assert_eq!(user("--oidc-prefix=", given.clone()).unwrap().groups, ["desk", "system:authenticated"]);
        assert_eq!(
            user("--oidc-prefix=oidc:", given).unwrap().groups,
            ["oidc:system:masters", "oidc:desk", "system:authenticated"]
        );
        assert!(user("--oidc-prefix=", json!({"email": "system:admin", "email_verified": true})).is_err());
    }

    #[test]
    fn an_address_names_someone_only_if_it_is_verified_or_trusted() {
        for (flag, more, expected) in [
            ("--oidc-prefix=", json!({}), "subject:7"),
            ("--oidc-prefix=", json!({"email_verified": false}), "subject:7"),
            ("--oidc-prefix=", json!({"email_verified": "true"}), "a@example.com"),
            ("--oidc-prefix=", json!({"xms_edov": true}), "a@example.com"),
            ("--oidc-prefix=", json!({"email": "subject:8", "email_verified": true}), "subject:7"),
            ("--oidc-trust-email", json!({"email_verified": false}), "oidc:a@example.com"),
        ] {
            let mut given = claims(json!({"sub": "7", "email": "a@example.com"}));
            given.extend(claims(more));
            assert_eq!(user(flag, json!(given)).unwrap().name, expected, "{given:?}");
        }
    }

    #[test]
    fn user_info_verifies_only_the_address_that_it_gives_and_only_for_the_same_subject() {
        let mut token = claims(json!({"sub": "7", "email": "boss@example.com"}));
        add_user_info(&mut token, claims(json!({"sub": "7", "email": "me@example.com", "email_verified": true})))
            .unwrap();
        assert_eq!(json!(token), json!({"sub": "7", "email": "boss@example.com"}));
        assert!(add_user_info(&mut token, claims(json!({"sub": "8"}))).is_err());
    }

    #[test]
    fn a_token_for_several_audiences_must_have_been_issued_to_us() {
        for (token, expected) in [
            (json!({"aud": "us"}), true),
            (json!({"aud": ["us", "project"], "azp": "us"}), true),
            (json!({"aud": ["us", "project"]}), false),
            (json!({"aud": ["us", "other"], "azp": "other"}), false),
        ] {
            assert_eq!(require_issued_to(&claims(token), "us").is_ok(), expected);
        }
    }
}
