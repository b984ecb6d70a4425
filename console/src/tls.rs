//! Whom the console's own requests trust.

use std::path::Path;

use arpscope_api::read_certificates;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// Trusts the authorities in this file, or else the public ones.
pub(crate) fn trusting(ca_file: Option<&Path>) -> std::io::Result<TlsConfig> {
    let roots = match ca_file {
        Some(path) => read_certificates(path)?.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
        None => RootCerts::WebPki,
    };
    Ok(TlsConfig::builder().root_certs(roots).build())
}
