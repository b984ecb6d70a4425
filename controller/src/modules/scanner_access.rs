//! A scanner's ServiceAccount, which can read its own Arpscan and write that one status.

use arpscope_api::{Arpscan, ObjectKey};
use kube::ResourceExt;

use super::{
    access,
    pipeline::{Context, Module},
};
use crate::children::Rendered;

pub(super) struct ScannerAccess;

/// The name of the scanner's ServiceAccount. The chart's admission policy recognises a scanner by this prefix.
pub(super) fn account(arpscan: &Arpscan) -> String {
    format!("arpscan-{}", arpscan.name_any())
}

impl Module<Arpscan> for ScannerAccess {
    fn name(&self) -> &'static str {
        "access"
    }

    fn render(&self, cx: &Context<'_, Arpscan>) -> Vec<Rendered> {
        let key = ObjectKey::new(&cx.parent.namespace().unwrap_or_default(), &account(cx.parent));
        access::own_objects(&key, "arpscans", &[cx.parent.name_any()])
    }
}
