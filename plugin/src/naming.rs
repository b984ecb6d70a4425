//! Making names that a Device can have.

use arpscope_api::digest;
use arpscope_notation::Mac;
pub(crate) use arpscope_notation::name::{as_name, letters, slug};

/// The longest name of a Device, which must also serve as a Service's.
pub(crate) const MAX_NAME: usize = 63;

pub(crate) fn site_name(text: &str) -> Result<String, &'static str> {
    let valid = (1..=50).contains(&text.len()) && letters(text) == text.replace('-', "");
    if valid { Ok(text.to_owned()) } else { Err("a Site's name is at most 50 lower-case letters, digits and hyphens") }
}

/// The name for an adopted machine, such as `store-12-lobby-cam`. If the machine has no host name, or that name is
/// taken, the vendor and MAC are used: `store-12-axis-000050`.
pub(crate) fn adopted(
    site: &str,
    mac: Mac,
    vendor: Option<&str>,
    host_name: Option<&str>,
    is_taken: impl Fn(&str) -> bool,
) -> String {
    let own = host_name.map(|name| slug(name.split('.').next().unwrap_or_default())).filter(|own| !own.is_empty());
    if let Some(name) = own.map(|own| as_name(slug(&format!("{site:.30}-{own:.25}")))).filter(|name| !is_taken(name)) {
        return name;
    }
    let vendor = vendor.map(slug).or_else(|| registered_vendor(mac)).unwrap_or_default();
    let vendor = vendor.split('-').next().filter(|word| !word.is_empty()).unwrap_or("device");
    let stem = as_name(slug(&format!("{site:.30}-{vendor:.12}")));
    let short = format!("{stem}-{}", last_digits(mac));
    if is_taken(&short) { format!("{stem}-{}", digest(&(site, mac))) } else { short }
}

/// The half of a MAC that tells apart the devices of one vendor, such as `000050`.
pub(crate) fn last_digits(mac: Mac) -> String {
    mac.to_string()[9..].replace(':', "")
}

/// The slug of the vendor that the MAC's prefix is registered to. This serves for a machine that no agent has listed.
fn registered_vendor(mac: Mac) -> Option<String> {
    static REGISTRY: macaddr_ouidb::OuiDbBundled = macaddr_ouidb::OUI_DB_BUNDLED;
    Some(slug(REGISTRY.lookup(&mac.0)?.name()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_adopted_name_is_always_valid(site in "[0-9a][a-z0-9-]{0,49}", host in ".{0,64}", mac: [u8; 6], is_taken: bool) {
            let name = adopted(&site, Mac(mac), None, Some(&host), |_| is_taken);
            prop_assert!(name.len() <= MAX_NAME && as_name(slug(&name)) == name, "{name}");
        }
    }
}
