//! Letting rustls present an X.509 version 1 client certificate, such as MicroK8s issues.
//!
//! rustls parses a client's own certificate only to check that it matches the key, and that parser accepts only version
//! 3 certificates. rustls skips the check if the key doesn't expose its public half, so the keys here don't. The server
//! still verifies both the certificate and the key.

#![expect(deprecated, reason = "ring is kube's provider too, and builds with no CMake")]

use std::sync::Arc;

use rustls::{
    SignatureAlgorithm, SignatureScheme,
    crypto::{CryptoProvider, KeyProvider, ring::default_provider},
    pki_types::PrivateKeyDer,
    sign::{Signer, SigningKey},
};

#[derive(Debug)]
struct UncheckedKeys;

impl KeyProvider for UncheckedKeys {
    fn load_private_key(&self, der: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(UncheckedKey(default_provider().key_provider.load_private_key(der)?)))
    }
}

#[derive(Debug)]
struct UncheckedKey(Arc<dyn SigningKey>);

impl SigningKey for UncheckedKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}

/// Installs the crypto provider, unless the program has already installed one.
pub(super) fn install_provider() {
    drop(CryptoProvider { key_provider: &UncheckedKeys, ..default_provider() }.install_default());
}
