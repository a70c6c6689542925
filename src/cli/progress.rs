//! Progress and logs, on stderr: a bar on a terminal, and plain lines elsewhere.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::mpsc::UnboundedReceiver;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::model::event::Event;
use crate::model::text::{count, printable};

/// A plain log gets about this many lines, and one more for each failure.
const PLAIN_LINES: usize = 10;

/// Unlike `eprintln!`, survives a closed stderr.
pub fn say(line: &str) {
    _ = writeln!(anstream::stderr(), "{line}");
}

/// Only our own logs are shown. Those of the libraries below can hold secrets.
pub fn show_logs(verbosity: u8) {
    let level = [Level::WARN, Level::INFO].get(usize::from(verbosity)).copied().unwrap_or(Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("bringup", level)).init();
}

pub async fn show(mut events: UnboundedReceiver<Event>, verbosity: u8) {
    let is_drawn = std::io::stderr().is_terminal() && verbosity < 2;
    let bar = if is_drawn { ProgressBar::new(0) } else { ProgressBar::hidden() };
    if let Ok(style) = ProgressStyle::with_template("{spinner} {bar:30} {pos}/{len} {elapsed} {wide_msg}") {
        bar.set_style(style);
    }
    let (mut done, mut total) = (0, 0);
    while let Some(event) = events.recv().await {
        match event {
            Event::Started { devices, visits } => {
                total = visits;
                bar.set_length(visits as u64);
                bar.enable_steady_tick(Duration::from_millis(120));
                if bar.is_hidden() {
                    say(&format!("Reading {}", count(devices, "device")));
                }
            }
            Event::Visited { device, via, took, failure } => {
                done += 1;
                let is_milestone = done == total || done % total.div_ceil(PLAIN_LINES) == 0;
                let ending = failure.as_ref().map_or_else(
                    || format!("read in {:.1} s", took.as_secs_f64()),
                    |failure| printable(&failure.detail),
                );
                if bar.is_hidden() && (is_milestone || failure.is_some() || verbosity > 0) {
                    say(&format!("[{done}/{total}] {device} {via}: {ending}"));
                }
                bar.set_position(done as u64);
                bar.set_message(format!("{device} {via}: {ending}"));
            }
        }
    }
    bar.finish_and_clear();
}
