//! What people and programs read. Text from devices is made harmless here.

pub mod baseline;
pub mod change;
pub mod facts;
mod fold;
pub mod junit;
pub mod layout;
pub mod plan;
pub mod standing;
pub mod text;

pub const SIMULATED: &str = "SIMULATED: these results come from the simulator, and say nothing about hardware.";
