//! Whom the console's own requests trust.

use std::{path::Path, sync::Arc};

use arpscope_api::read_certificates;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// Trusts the authorities in this file, or else the public ones.
pub(crate) fn trusting(ca_file: Option<&Path>) -> std::io::Result<TlsConfig> {
    let roots = match ca_file {
        Some(path) => read_certificates(path)?.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
        None => RootCerts::WebPki,
    };
    #[expect(deprecated, reason = "ring is the provider of the Kubernetes client too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Ok(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).build())
}
