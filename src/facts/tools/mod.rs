//! Parses what the acceptance test programs print.
//!
//! Each file has a `parse` function that turns one program's output into plain values, which
//! `acceptance/` then judges. A parser returns `None` for text that is not its program's. That is
//! also how `bringup inspect` recognises which program wrote a file.

pub mod dcgm;
mod embedded_json;
pub mod fio;
pub mod gpu_burn;
pub mod nccl;
pub mod perftest;
pub mod samples;
