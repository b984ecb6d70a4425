//! How much one cluster may send, and may have the hub keep.

use std::{collections::BTreeMap, sync::LazyLock};

use serde_json::Value;

use super::{Budget, refusal::Refusal};

/// The most bytes in a push as it is sent. This is also the default limit of ingress-nginx.
pub(crate) const MAX_BODY_BYTES: usize = 1 << 20;
/// The most bytes in a push once it is decompressed, and in an object. etcd takes no object of half this size.
pub(super) const MAX_JSON_BYTES: usize = 4 << 20;
/// The greatest [`weight`] of a push, and of all the objects that it touches.
pub(super) const MAX_PUSH_WEIGHT: usize = 32 << 20;
/// The most nodes, Arpscans and Switches in a cluster.
pub(super) const MAX_OBSERVERS: usize = 250;
/// The weight that a cluster may have for each machine that it may have.
const WEIGHT_A_MACHINE: usize = 2500;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Other clusters")]
pub(crate) struct Limits {
    /// The most Sites that one cluster may report. Over its life it may name four times as many
    #[arg(long = "max-sites", value_name = "COUNT", default_value_t = Self::DEFAULT.sites)]
    #[arg(value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=1000))]
    pub(crate) sites: usize,

    /// The most machines that one cluster may report. A machine counts for each node that lists it, its Device and its port
    #[arg(long = "max-machines", value_name = "COUNT", default_value_t = Self::DEFAULT.machines)]
    #[arg(value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(100..=1_000_000))]
    pub(crate) machines: usize,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self { sites: 50, machines: 25_000 };

    /// The most Sites that a cluster may ever name. History is kept of each, so new names can't be free.
    pub(super) fn named_sites(self) -> usize {
        self.sites * 4
    }

    pub(super) fn weight(self) -> usize {
        self.machines * WEIGHT_A_MACHINE
    }

    /// How many requests a cluster may make. A relay makes at most eight a second.
    pub(super) fn requests() -> Budget {
        Budget::new(100, 10.0)
    }

    /// The weight that a cluster may have the hub work through, which is about a thirtieth of a core.
    pub(super) fn work(self) -> Budget {
        Budget::new(4 * self.weight().max(MAX_PUSH_WEIGHT), 4e6)
    }

    /// How many rows of history a cluster may cause.
    pub(crate) fn history(self) -> Budget {
        Budget::new(20 * self.machines, self.machines as f64 / 3600.0)
    }
}

/// About the memory that some JSON takes once it is parsed. That can be a hundred times its length, so a limit on the
/// length alone would not do.
pub(crate) fn weight(json: &[u8]) -> usize {
    const OF_A_VALUE: usize = 32;
    const OF_AN_ARRAY: usize = 128;
    const OF_AN_OBJECT: usize = 640;
    let mut weight = json.len();
    let mut is_in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            _ if is_in_string => {}
            b',' => weight += OF_A_VALUE,
            b'[' => weight += OF_AN_ARRAY,
            b'{' => weight += OF_AN_OBJECT,
            _ => {}
        }
    }
    weight
}

/// The schemas of the CRDs, by their plural names.
static SCHEMAS: LazyLock<BTreeMap<&str, Value>> = LazyLock::new(|| {
    let schema = |mut crd: Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    arpscope_api::crds().into_iter().map(|(plural, crd)| (plural, schema(crd))).collect()
});

/// Holds an object to the sizes that an API server would, since none stands between a relay and the hub. Where the CRD
/// sets no limit, or there is no CRD, a generous one applies.
pub(super) fn check_sizes(plural: &str, object: &Value) -> Result<(), Refusal> {
    let Some(path) = too_large(object, SCHEMAS.get(plural).unwrap_or(&Value::Null)) else { return Ok(()) };
    Err(Refusal::Excess(format!("an object's field {} is larger than this hub allows", path.trim_start_matches('.'))))
}

/// The path of the first value that is larger than its schema allows.
fn too_large(value: &Value, schema: &Value) -> Option<String> {
    const MAX_TEXT: u64 = 32_768;
    const MAX_ENTRIES: u64 = 1024;
    const MAX_FIELDS: u64 = 64;
    const MAX_KEY_BYTES: usize = 512;
    let exceeds = |size: usize, keyword: &str, default: u64| size as u64 > schema[keyword].as_u64().unwrap_or(default);
    match value {
        Value::String(text) => exceeds(text.chars().count(), "maxLength", MAX_TEXT).then(String::new),
        // serde would read a struct from an array of its fields, and so get past the limits on those.
        Value::Array(_) if schema["type"] == "object" => Some(String::new()),
        Value::Array(items) if exceeds(items.len(), "maxItems", MAX_ENTRIES) => Some(String::new()),
        Value::Array(items) => items.iter().find_map(|item| too_large(item, &schema["items"])),
        Value::Object(fields) => {
            let known = &schema["properties"];
            let default = if known.is_object() { MAX_FIELDS } else { MAX_ENTRIES };
            if exceeds(fields.len(), "maxProperties", default) || fields.keys().any(|key| key.len() > MAX_KEY_BYTES) {
                return Some(String::new());
            }
            // A path names only the schema's own fields, so it holds nothing that the cluster wrote.
            fields.iter().find_map(|(name, field)| match known.get(name) {
                Some(schema) => Some(format!(".{name}{}", too_large(field, schema)?)),
                None => Some(format!(".*{}", too_large(field, &schema["additionalProperties"])?)),
            })
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => None,
    }
}
