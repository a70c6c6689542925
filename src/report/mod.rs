//! What people and programs read. Text from devices is made harmless here.

pub mod baseline;
pub mod bundle;
pub mod change;
pub mod csv;
pub mod data;
pub mod export;
pub mod facts;
mod fold;
pub mod html;
pub mod journal;
pub mod junit;
pub mod layout;
pub mod markdown;
pub mod plan;
pub mod problems;
pub mod standing;
pub mod summary;
pub mod text;
pub mod verification;

pub const SIMULATED: &str =
    "SIMULATED: these results come from the simulator, and say nothing about hardware.";
