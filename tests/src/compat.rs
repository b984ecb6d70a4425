//! Names from earlier releases.
#![expect(deprecated)]

use crate::{FakeDevice, FakeDevices, Lan};

/// How one device answers.
#[deprecated(note = "use `FakeDevice`")]
pub type Puppet = FakeDevice;

/// Devices that a thread plays.
#[deprecated(note = "use `FakeDevices`")]
pub type Puppets = FakeDevices;

impl Lan {
    /// Devices that a kernel can't play.
    #[deprecated(note = "use `fake_devices`")]
    pub fn puppets(&self, vlan: Option<u16>) -> Puppets {
        self.fake_devices(vlan)
    }
}
