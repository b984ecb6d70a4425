//! What vendors do differently. A switch of any other vendor is read by the standards, and needs nothing here.

mod cisco;
mod juniper;
mod mikrotik;
mod tplink;

use crate::{
    decode::Vendor,
    mib::SYS_OBJECT_ID,
    tables::{Value, View},
};

struct Standard;

impl Vendor for Standard {}

/// The vendors, by their private enterprise numbers.
pub(crate) const ALL: [(u32, &dyn Vendor); 4] =
    [(9, &cisco::Cisco), (2636, &juniper::Juniper), (11863, &tplink::TpLink), (14988, &mikrotik::MikroTik)];

pub(crate) fn of(main: &View) -> &'static dyn Vendor {
    let Some(Value::Oid(product)) = main.get(SYS_OBJECT_ID, &[0]) else { return &Standard };
    let enterprise = product.strip_prefix(&[1, 3, 6, 1, 4, 1]).and_then(<[u32]>::first);
    ALL.iter().find(|(number, _)| Some(number) == enterprise).map_or(&Standard, |&(_, vendor)| vendor)
}
