//! The scanning core of arpscope. It knows nothing of Kubernetes.
//!
//! [`Sweep`] and [`Monitor`] do no I/O and read no clock: observations and `now` go in, and probes, changes
//! and the next wake-up come out. [`link`] and [`netlink`] are the only modules that touch the kernel.

mod bindings;
mod capture;
mod census;
mod frame;
mod interface;
mod inventory;
pub mod link;
pub mod netlink;
mod pacer;
#[cfg(test)]
mod sim;
mod sweep;
mod target_file;
mod vendor;
mod vendor_file;

pub use capture::{CaptureError, Captured, read_capture, read_frames};
pub use census::Census;
pub use frame::{Frame, Ignored, Observation, Probe};
pub use interface::{Host, Interface, Origin, Unusable};
pub use inventory::{Intervals, Monitor, Now, Policy, Port, Remembered, Swept};
pub use pacer::{Pacer, Rate};
pub use sweep::{MAX_TARGETS, Outcome, Progress, SavedSweep, Sweep, SweepConfig};
pub use target_file::{TargetFileError, parse_targets};
pub use vendor::Vendors;
pub use vendor_file::VendorFileError;
