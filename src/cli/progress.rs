//! Progress, logs and the question, on stderr: a bar on a terminal, and plain lines elsewhere.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::mpsc::UnboundedReceiver;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::text::{count, printable};
use crate::model::units::Seconds;

/// A plain log gets about this many lines for a reading, and one more for each failure.
const PLAIN_LINES: usize = 10;
const BETWEEN_LIVE_LINES: Duration = Duration::from_secs(60);

/// Unlike `eprintln!`, survives a closed stderr.
pub fn say(line: &str) {
    _ = writeln!(anstream::stderr(), "{line}");
}

/// False where there is no terminal to ask at.
pub async fn confirm(plan: String) -> bool {
    // Lets the progress display finish its last line.
    tokio::time::sleep(Duration::from_millis(50)).await;
    say(&plan);
    if !std::io::stdin().is_terminal() {
        return false;
    }
    say("Go on? [y/N]");
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lock().lines().next()).await;
    matches!(answer, Ok(Some(Ok(line))) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}

/// Only our own logs are shown. Those of the libraries below can hold secrets.
pub fn show_logs(verbosity: u8) {
    let level = [Level::WARN, Level::INFO]
        .get(usize::from(verbosity))
        .copied()
        .unwrap_or(Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("bringup", level))
        .init();
}

/// A long run also keeps its lines in `log`, for whoever attaches to it.
pub async fn show(mut events: UnboundedReceiver<Event>, verbosity: u8, log: Option<File>) {
    let is_drawn = std::io::stderr().is_terminal() && verbosity < 2;
    let (stage, gpus, said) = Default::default();
    let mut progress = Progress {
        bar: ProgressBar::hidden(),
        is_drawn,
        verbosity,
        log,
        stage,
        gpus,
        said,
    };
    while let Some(event) = events.recv().await {
        progress.take(event);
    }
    progress.bar.finish_and_clear();
}

struct Progress {
    bar: ProgressBar,
    is_drawn: bool,
    verbosity: u8,
    log: Option<File>,
    /// Its name, when it began, and how long the run then had left.
    stage: Option<(Name, Instant, Seconds)>,
    /// Each node's latest temperature and draw.
    gpus: HashMap<Name, (f64, f64)>,
    said: Option<Instant>,
}

impl Progress {
    fn take(&mut self, event: Event) {
        match event {
            Event::Started { devices, visits } => {
                self.restart(visits);
                if !self.is_drawn && self.log.is_none() {
                    say(&format!("Reading {}", count(devices, "device")));
                }
            }
            Event::Visited {
                device,
                via,
                took,
                failure,
            } => {
                let (done, total) = self.step();
                let is_milestone = self.log.is_none()
                    && (done == total || done % total.div_ceil(PLAIN_LINES) == 0);
                let ending = failure.as_ref().map_or_else(
                    || format!("read in {:.1} s", took.as_secs_f64()),
                    |failure| printable(&failure.detail),
                );
                if !self.is_drawn && (is_milestone || failure.is_some() || self.verbosity > 0) {
                    say(&format!("[{done}/{total}] {device} {via}: {ending}"));
                }
                self.bar.set_message(format!("{device} {via}: {ending}"));
            }
            Event::StageBegan {
                name,
                number,
                of,
                left,
            } => {
                self.line(
                    &format!("[{number}/{of}] {name}; about {} left", left.in_words()),
                    true,
                );
                (self.stage, self.said) = (Some((name, Instant::now(), left)), None);
                self.gpus.clear();
            }
            Event::StageEnded(stage) => self.line(
                format!("      {}  {}", stage.status, stage.figures).trim_end(),
                true,
            ),
            Event::RoundBegan { trials } => {
                self.restart(trials);
                self.bar.set_message(self.whereabouts());
            }
            Event::TrialEnded => _ = self.step(),
            Event::Sampled {
                device,
                celsius,
                watts,
            } => {
                self.gpus.insert(device, (celsius, watts));
                self.show_load();
            }
            Event::Changing {
                device,
                text,
                is_milestone,
            } => self.show_change(format!("{device}: {}", printable(&text)), is_milestone),
            Event::Note(text) => self.line(&text, true),
        }
    }

    fn restart(&mut self, length: usize) {
        self.bar.finish_and_clear();
        self.bar = if self.is_drawn && length > 0 {
            ProgressBar::new(0)
        } else {
            ProgressBar::hidden()
        };
        if let Ok(style) =
            ProgressStyle::with_template("{spinner} {bar:20} {pos}/{len} {elapsed} {wide_msg}")
        {
            self.bar.set_style(style);
        }
        self.bar.set_length(length as u64);
        self.bar.enable_steady_tick(Duration::from_millis(120));
    }

    /// Returns how many are done, and of how many.
    fn step(&self) -> (usize, usize) {
        self.bar.inc(1);
        let (done, total) = (
            self.bar.position(),
            self.bar.length().map_or(1, |length| length.max(1)),
        );
        if done == total {
            self.bar.finish_and_clear();
        }
        (done as usize, total as usize)
    }

    fn whereabouts(&self) -> String {
        let left = |(name, began, left): &(Name, Instant, Seconds)| {
            format!(
                "{name}; about {} left",
                Seconds((left.0 - began.elapsed().as_secs_f64()).max(0.0)).in_words()
            )
        };
        self.stage.iter().map(left).collect()
    }

    fn show_change(&mut self, text: String, is_milestone: bool) {
        let is_due = self
            .said
            .is_some_and(|said| said.elapsed() > BETWEEN_LIVE_LINES);
        if is_milestone || (!self.is_drawn && (is_due || self.verbosity > 0)) {
            self.said = Some(Instant::now());
            self.line(&format!("      {text}"), true);
        }
        self.bar.set_message(text);
    }

    fn show_load(&mut self) {
        let Some((hottest, (celsius, _))) = self.gpus.iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))
        else {
            return;
        };
        let kilowatts = self.gpus.values().map(|(_, watts)| watts).sum::<f64>() / 1e3;
        let nodes = count(self.gpus.len(), "node");
        let text = format!(
            "{}; GPUs of {nodes} draw {kilowatts:.1} kW; hottest {celsius} C on {hottest}",
            self.whereabouts()
        );
        if self
            .said
            .is_none_or(|said| said.elapsed() > BETWEEN_LIVE_LINES)
        {
            self.said = Some(Instant::now());
            self.line(&format!("      {text}"), !self.is_drawn);
        }
        self.bar.set_message(text);
    }

    fn line(&mut self, text: &str, is_shown: bool) {
        if is_shown {
            self.bar.suspend(|| say(text));
        }
        if let Some(log) = &mut self.log {
            _ = log.write_all(format!("{}\n", anstream::adapter::strip_str(text)).as_bytes());
        }
    }
}
