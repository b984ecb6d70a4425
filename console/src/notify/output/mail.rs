//! Mail, which is only ever sent over TLS.

use std::path::PathBuf;

use arpscope_api::read_certificates;
use lettre::{
    SmtpTransport, Transport,
    message::{Mailbox, header::ContentType},
    transport::smtp::{
        self,
        authentication::Credentials,
        client::{Certificate, CertificateStore, Tls, TlsParameters},
    },
};
use serde::Deserialize;

use super::{DEADLINE, Delivery, Refusal, Secret};
use crate::notify::letter::Letter;

/// The answers that refuse a sign-in. They are of the settings and not of the message, so it waits for better ones.
const NOT_SIGNED_IN: [u16; 4] = [530, 534, 535, 538];

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Server {
    host: String,
    port: u16,
}

impl TryFrom<String> for Server {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (host, port) = text
            .rsplit_once(':')
            .map_or((&*text, Some(smtp::SUBMISSION_PORT)), |(host, port)| (host, port.parse().ok()));
        let is_a_host =
            !host.is_empty() && host.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
        let server = port.filter(|_| is_a_host).map(|port| Self { host: host.to_owned(), port });
        server.ok_or("server must be a host name and a port, such as mail.example.com:587")
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Address(Mailbox);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self).map_err(|_| "a mail address must be like name@example.com")
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(untagged, expecting = "a mail address must be like name@example.com, or a list of such")]
enum Recipients {
    One(Address),
    Several(Vec<Address>),
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(in crate::notify) struct Mail {
    server: Server,
    from: Address,
    to: Recipients,
    username: Option<String>,
    password: Option<Secret<String>>,
    ca_file: Option<PathBuf>,
}

fn refusal(error: &smtp::Error) -> Refusal {
    match error.status().map(u16::from) {
        Some(code) if NOT_SIGNED_IN.contains(&code) => {
            Refusal::passing(format!("it answered {code}: check username and password"))
        }
        Some(code) => Refusal { is_final: error.is_permanent(), ..Refusal::passing(format!("it answered {code}")) },
        None if error.is_response() => Refusal::passing("it did not answer as a mail server does"),
        None => Refusal::passing(error.to_string()),
    }
}

impl Mail {
    fn recipients(&self) -> &[Address] {
        match &self.to {
            Recipients::One(address) => std::slice::from_ref(address),
            Recipients::Several(addresses) => addresses,
        }
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        if self.username.is_some() != self.password.is_some() {
            return Err("username and password must be given together");
        }
        if self.recipients().is_empty() { Err("to must name someone") } else { Ok(()) }
    }

    fn transport(&self) -> anyhow::Result<SmtpTransport> {
        let mut tls = TlsParameters::builder(self.server.host.clone());
        if let Some(path) = &self.ca_file {
            tls = tls.certificate_store(CertificateStore::None);
            for der in read_certificates(path)? {
                tls = tls.add_root_certificate(Certificate::from_der(der.to_vec())?);
            }
        }
        let secured = if self.server.port == smtp::SUBMISSIONS_PORT { Tls::Wrapper } else { Tls::Required };
        let builder = SmtpTransport::builder_dangerous(&self.server.host).tls(secured(tls.build()?));
        let mut builder = builder.port(self.server.port).timeout(Some(DEADLINE));
        if let (Some(username), Some(Secret(password))) = (&self.username, &self.password) {
            builder = builder.credentials(Credentials::new(username.clone(), password.clone()));
        }
        Ok(builder.build())
    }

    fn compose(&self, letter: &Letter) -> Result<lettre::Message, lettre::error::Error> {
        let Address(from) = &self.from;
        let id = |name: &str| format!("<{name}@{}>", from.email.domain());
        let mut mail =
            lettre::Message::builder().from(from.clone()).subject(&letter.subject).message_id(Some(id(&letter.id)));
        // Mail programs thread by a shared reference, whether or not they have that message.
        if let Some(thread) = &letter.thread {
            mail = mail.in_reply_to(id(thread)).references(id(thread));
        }
        let mail = self.recipients().iter().fold(mail, |mail, Address(to)| mail.to(to.clone()));
        let paragraphs: Vec<&str> = letter.paragraphs.iter().chain(&letter.link).map(String::as_str).collect();
        mail.header(ContentType::TEXT_PLAIN).body(paragraphs.join("\n\n"))
    }

    pub(super) fn send(&self, letter: &Letter) -> Delivery {
        let transport = self.transport().map_err(|error| Refusal::passing(format!("TLS can't be set up: {error}")))?;
        let mail = self.compose(letter).map_err(|error| Refusal::passing(error.to_string()))?;
        transport.send(&mail).map(|answer| format!("SMTP {}", answer.code())).map_err(|error| refusal(&error))
    }
}
