//! A simulated BMC: Redfish over TLS.
//!
//! `server.rs` reads each HTTP request into a `RedfishRequest`. `call.rs` checks its login against
//! the `Sessions`, and routes it. `reads.rs` answers a GET from the machine's `ServedTree` of
//! resources, and `writes.rs` applies a POST or a PATCH to the machine's values. `dumps.rs`
//! makes and serves diagnostic dumps, and `settings.rs` takes the BMC's own servers.

mod call;
mod dumps;
mod reads;
mod request;
mod response;
pub mod server;
pub mod sessions;
pub mod settings;
pub mod tree;
mod upload;
mod writes;
