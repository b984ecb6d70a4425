//! The JSON merge patch (RFC 7386) between two documents.

use serde_json::{Map, Value};

/// The smallest patch that turns `old` into `new`, or None if they are the same. A null counts as absent.
pub fn merge_diff(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return (old != new).then(|| new.clone());
    };
    let removed = old.iter().filter(|(key, value)| !value.is_null() && !new.contains_key(*key));
    let removed = removed.map(|(key, _)| (key.clone(), Value::Null));
    let changed = new.iter().filter_map(|(key, value)| {
        merge_diff(old.get(key).unwrap_or(&Value::Null), value).map(|patch| (key.clone(), patch))
    });
    let patch: Map<String, Value> = removed.chain(changed).collect();
    if patch.is_empty() { None } else { Some(Value::Object(patch)) }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn document() -> impl Strategy<Value = Value> {
        prop_oneof![(0..3).prop_map(Value::from), "[ab]".prop_map(Value::from)].prop_recursive(4, 32, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::btree_map("[a-d]", inner, 0..4).prop_map(|map| json!(map)),
            ]
        })
    }

    #[test]
    fn only_what_changed_is_sent() {
        let old = json!({"devices": {"a": {"mac": 1, "state": "Online"}, "b": {"mac": 2}}, "list": [1, 2]});
        let new = json!({"devices": {"a": {"mac": 1, "state": "Offline"}}, "list": [1, 2]});
        assert_eq!(merge_diff(&old, &new), Some(json!({"devices": {"a": {"state": "Offline"}, "b": null}})));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7386), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn the_patch_turns_old_into_new(mut old in document(), new in document()) {
            let patch = merge_diff(&old, &new);
            prop_assert_eq!(patch.is_none(), old == new);
            if let Some(patch) = &patch {
                json_patch::merge(&mut old, patch);
            }
            prop_assert_eq!(old, new);
        }
    }
}
