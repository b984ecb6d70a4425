//! Reading certificate authorities from a file that a flag names.

use std::{fs::File, io, path::Path};

use arpscope_notation::text;
use rustls::pki_types::{CertificateDer, pem::PemObject};

/// The certificates in a PEM file, as DER. The error names the file.
pub fn read_certificates(path: &Path) -> io::Result<Vec<Vec<u8>>> {
    let failure = |cause: &dyn std::fmt::Display| io::Error::other(format!("cannot read {}: {cause}", path.display()));
    let pem = File::open(path).and_then(text::read).map_err(|error| failure(&error))?;
    let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).map(|parsed| parsed.map(|der| der.to_vec()));
    let certificates = certificates.collect::<Result<Vec<_>, _>>().map_err(|error| failure(&error))?;
    if certificates.is_empty() {
        return Err(io::Error::other(format!("{} has no certificate in PEM form", path.display())));
    }
    Ok(certificates)
}
