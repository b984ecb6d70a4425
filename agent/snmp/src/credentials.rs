//! SNMP credentials, from a folder that has a file for each key, as a mounted Secret has.

use std::{convert::Infallible, fs::File, io::ErrorKind, path::Path, sync::LazyLock};

use arpscope_notation::text;
use async_snmp::{Auth, AuthProtocol, DesSaltState, PersistedDesSaltState, PrivProtocol, UsmConfig};

/// The shortest password that RFC 3414 allows.
const MIN_PASSWORD: usize = 8;

/// The protocols, under the names that Prometheus's snmp_exporter gives them.
const AUTH_PROTOCOLS: [(&str, AuthProtocol); 6] = [
    ("MD5", AuthProtocol::Md5),
    ("SHA", AuthProtocol::Sha1),
    ("SHA224", AuthProtocol::Sha224),
    ("SHA256", AuthProtocol::Sha256),
    ("SHA384", AuthProtocol::Sha384),
    ("SHA512", AuthProtocol::Sha512),
];
const PRIV_PROTOCOLS: [(&str, PrivProtocol); 6] = [
    ("DES", PrivProtocol::Des),
    ("AES", PrivProtocol::Aes128),
    ("AES192", PrivProtocol::Aes192Blumenthal),
    ("AES256", PrivProtocol::Aes256Blumenthal),
    ("AES192C", PrivProtocol::Aes192Reeder),
    ("AES256C", PrivProtocol::Aes256Reeder),
];

/// The salts for DES. Nothing is stored between runs, so each run begins at a random place.
pub(crate) static DES_SALTS: LazyLock<Option<DesSaltState>> = LazyLock::new(|| {
    let earlier = PersistedDesSaltState::new(fastrand::u32(1..1 << 30)).ok()?;
    DesSaltState::restart(earlier, |_| Ok::<(), Infallible>(())).ok()
});

/// Why a folder holds no usable credentials. The message names keys, and never their values.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CredentialsError(String);

/// A community, or a user with their passwords. The type can't be printed.
#[derive(Clone)]
pub struct Credentials(Kind);

#[derive(Clone)]
enum Kind {
    Community(String),
    User(UsmConfig),
}

/// A key's value, without the line end or the byte-order mark that an editor adds. None if it is missing or empty.
fn key(folder: &Path, name: &str) -> Result<Option<String>, CredentialsError> {
    match File::open(folder.join(name)).and_then(text::read) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(CredentialsError(format!("its key {name} can't be read ({})", error.kind()))),
    }
}

/// The protocol and the password of `auth` or of `priv`.
fn protection<P: Copy>(folder: &Path, of: &str, known: &[(&str, P)]) -> Result<Option<(P, String)>, CredentialsError> {
    let names = || known.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
    let problem = match (key(folder, &format!("{of}Protocol"))?, key(folder, &format!("{of}Password"))?) {
        (None, None) => return Ok(None),
        (Some(_), None) => format!("it has {of}Protocol, and no {of}Password"),
        (None, Some(_)) => format!("it has {of}Password, and no {of}Protocol: give one of {}", names()),
        (Some(_), Some(password)) if password.len() < MIN_PASSWORD => {
            format!("its {of}Password has fewer than the {MIN_PASSWORD} characters that SNMPv3 needs")
        }
        (Some(typed), Some(password)) => {
            let typed = typed.to_ascii_uppercase().replace('-', "").replace("AES128", "AES").replace("SHA1", "SHA");
            match known.iter().find(|(name, _)| *name == typed) {
                Some(&(_, protocol)) => return Ok(Some((protocol, password))),
                None => format!("its {of}Protocol is none of {}", names()),
            }
        }
    };
    Err(CredentialsError(problem))
}

impl Credentials {
    /// Reads the key `community`, or `username` with `authProtocol`, `authPassword`, `privProtocol` and `privPassword`.
    pub fn read(folder: &Path) -> Result<Self, CredentialsError> {
        let refuse = |problem: &str| Err(CredentialsError(problem.to_owned()));
        let user = match (key(folder, "community")?, key(folder, "username")?) {
            (None, None) => return refuse("it doesn't exist, or has neither the key community nor the key username"),
            (Some(_), Some(_)) => return refuse("it has both community and username: keep one, for v2c or for v3"),
            (Some(community), None) => return Ok(Self(Kind::Community(community))),
            (None, Some(name)) => UsmConfig::new(name),
        };
        let user = match (protection(folder, "auth", &AUTH_PROTOCOLS)?, protection(folder, "priv", &PRIV_PROTOCOLS)?) {
            (None, _) => return refuse("it has username, and lacks authProtocol and authPassword"),
            (Some((protocol, password)), None) => user.auth(protocol, password),
            (Some((protocol, password)), Some((cipher, secret))) => user.auth_priv(protocol, password, cipher, secret),
        };
        user.map_or_else(|_| refuse("its protocols can't be used together"), |user| Ok(Self(Kind::User(user))))
    }

    /// The credentials for the main view, or for a VLAN's as a Catalyst names it.
    pub(crate) fn of_view(&self, vlan: Option<u16>) -> Auth {
        match (&self.0, vlan) {
            (Kind::Community(community), None) => Auth::v2c(community),
            (Kind::Community(community), Some(vlan)) => Auth::v2c(format!("{community}@{vlan}")),
            (Kind::User(user), None) => user.clone().into(),
            (Kind::User(user), Some(vlan)) => user.clone().context_name(format!("vlan-{vlan}")).into(),
        }
    }

    /// The user with no passwords. An SNMPv3 agent answers that, if only to refuse it.
    pub(crate) fn without_passwords(&self) -> Option<Auth> {
        if let Kind::User(user) = &self.0 { Some(Auth::usm(user.username())) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(keys: &[(&str, &str)]) -> Result<Credentials, CredentialsError> {
        let folder = tempfile::tempdir().unwrap();
        for (key, value) in keys {
            std::fs::write(folder.path().join(key), value).unwrap();
        }
        Credentials::read(folder.path())
    }

    #[test]
    fn what_an_editor_adds_is_no_part_of_a_value() {
        for saved in ["two words", "two words\n", "\u{feff}two words\r\n", " two words \n\n"] {
            assert!(matches!(read(&[("community", saved)]), Ok(Credentials(Kind::Community(it))) if it == "two words"));
        }
    }

    #[test]
    fn a_mistake_is_named_and_no_value_is_repeated() {
        let user = ("username", "hunter2-user");
        let auth = [user, ("authProtocol", "sha-256"), ("authPassword", "hunter2-auth")];
        assert!(read(&auth).is_ok());
        for (keys, expected) in [
            (vec![], "neither the key community"),
            (vec![user, ("community", "hunter2")], "both community and username"),
            (vec![user], "lacks authProtocol"),
            (vec![user, ("authPassword", "hunter2-auth")], "no authProtocol: give one of MD5, SHA,"),
            (vec![user, ("authProtocol", "hunter2"), ("authPassword", "hunter2-auth")], "authProtocol is none of"),
            (vec![user, ("authProtocol", "SHA"), ("authPassword", "hunter2")], "fewer than the 8"),
            ([&auth[..], &[("privProtocol", "AES")]].concat(), "no privPassword"),
        ] {
            let message = read(&keys).err().unwrap().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
