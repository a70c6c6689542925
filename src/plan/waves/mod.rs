//! Waves: which devices are changed together, in what order, and when the rest are left alone.
//!
//! Each kind of change has its own way to fill a plan's waves. `power_order` goes by role, and is
//! for everything but firmware and installs. `firmware` and `installs` begin with canaries, which
//! go alone. Before each wave runs, `hold_back` applies what has happened in the earlier ones.

mod firmware;
mod hold_back;
mod installs;
mod power_order;
#[cfg(test)]
mod tests;
