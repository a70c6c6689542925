//! HTTP for devices that fetch what they install.

pub mod packages;
