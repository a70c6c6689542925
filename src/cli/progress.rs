//! Shows a job's events on stderr: with a progress bar on a terminal, and as plain lines elsewhere.

use std::collections::HashMap;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::mpsc::UnboundedReceiver;

use super::output::say;
use crate::model::event::Event;
use crate::model::finding::StageReport;
use crate::model::name::Name;
use crate::model::text::{count, printable};
use crate::model::units::Seconds;

/// Without a bar, reading devices prints about this many lines, and one more for each failure.
const PLAIN_LINES_PER_READING: usize = 10;
/// The least time between two lines that only show that work is still going on.
const LIVE_LINE_INTERVAL: Duration = Duration::from_secs(60);
const SPINNER_TICK: Duration = Duration::from_millis(120);
const BAR_TEMPLATE: &str = "{spinner} {bar:20} {pos}/{len} {elapsed} {wide_msg}";
/// Sets a stage's or a wave's lines in under its heading.
const INDENT: &str = "      ";

/// Shows `events` until every sender has been dropped. An acceptance run also keeps its lines in
/// `log`, for whoever attaches to it.
pub async fn show(mut events: UnboundedReceiver<Event>, verbosity: u8, log: Option<File>) {
    let mut progress = Progress {
        bar: ProgressBar::hidden(),
        // The log lines of -vv would break up a bar.
        draws_bar: std::io::stderr().is_terminal() && verbosity < 2,
        is_verbose: verbosity > 0,
        log,
        stage: None,
        last_tally: None,
        gpu_load: HashMap::new(),
        last_live_line: None,
    };
    while let Some(event) = events.recv().await {
        progress.show(event);
    }
    progress.bar.finish_and_clear();
}

struct Progress {
    /// Counts the visits or trials that are done, even while it is hidden.
    bar: ProgressBar,
    draws_bar: bool,
    is_verbose: bool,
    log: Option<File>,
    stage: Option<CurrentStage>,
    /// How the nodes fared in the last stage that ended, as "7 of 8 pass; a-n03 failed".
    last_tally: Option<String>,
    /// The latest sample from each node in this stage.
    gpu_load: HashMap<Name, GpuLoad>,
    last_live_line: Option<Instant>,
}

struct CurrentStage {
    name: Name,
    began: Instant,
    /// How long the run had left when the stage began.
    run_time_left: Seconds,
}

struct GpuLoad {
    /// The temperature of the node's hottest GPU.
    celsius: f64,
    /// The draw of all its GPUs.
    watts: f64,
}

impl Progress {
    fn show(&mut self, event: Event) {
        match event {
            Event::Started { devices, visits } => {
                self.restart_bar(visits);
                if !self.draws_bar && self.log.is_none() {
                    say(&format!("Reading {}", count(devices, "device")));
                }
            }
            Event::Visited {
                device,
                via,
                took,
                failure,
            } => {
                let result = match &failure {
                    Some(failure) => printable(&failure.detail),
                    None => format!("read in {:.1} s", took.as_secs_f64()),
                };
                self.show_visit(format!("{device} {via}: {result}"), failure.is_some());
            }
            Event::StageBegan {
                name,
                number,
                of,
                left,
            } => {
                self.print(&format!(
                    "[{number}/{of}] {name}; about {} left",
                    left.in_words()
                ));
                self.stage = Some(CurrentStage {
                    name,
                    began: Instant::now(),
                    run_time_left: left,
                });
                self.last_live_line = None;
                self.gpu_load.clear();
            }
            Event::StageEnded(stage) => self.show_stage_result(&stage),
            Event::RoundBegan { trials } => {
                self.restart_bar(trials);
                self.bar
                    .set_message(self.with_last_tally(self.describe_stage()));
            }
            Event::TrialEnded => self.advance_bar(),
            Event::Sampled {
                device,
                celsius,
                watts,
            } => {
                self.gpu_load.insert(device, GpuLoad { celsius, watts });
                self.show_gpu_load();
            }
            Event::Changing {
                device,
                text,
                is_milestone,
            } => {
                self.show_change(format!("{device}: {}", printable(&text)), is_milestone);
            }
            Event::Note(text) => self.print(&text),
        }
    }

    fn restart_bar(&mut self, length: usize) {
        self.bar.finish_and_clear();
        self.bar = if self.draws_bar && length > 0 {
            ProgressBar::new(0)
        } else {
            ProgressBar::hidden()
        };
        if let Ok(style) = ProgressStyle::with_template(BAR_TEMPLATE) {
            self.bar.set_style(style);
        }
        self.bar.set_length(length as u64);
        self.bar.enable_steady_tick(SPINNER_TICK);
    }

    fn advance_bar(&self) {
        self.bar.inc(1);
        if self.done() == self.total() {
            self.bar.finish_and_clear();
        }
    }

    fn done(&self) -> usize {
        self.bar.position() as usize
    }

    fn total(&self) -> usize {
        self.bar.length().unwrap_or(1).max(1) as usize
    }

    fn show_visit(&self, text: String, has_failed: bool) {
        self.advance_bar();
        let done = self.done();
        let total = self.total();
        let visits_per_line = total.div_ceil(PLAIN_LINES_PER_READING);
        // An acceptance run has lines for its stages instead.
        let is_milestone =
            self.log.is_none() && (done == total || done.is_multiple_of(visits_per_line));
        if !self.draws_bar && (is_milestone || has_failed || self.is_verbose) {
            say(&format!("[{done}/{total}] {text}"));
        }
        self.bar.set_message(text);
    }

    /// Shows the tally and not the stage's status, which is `unknown` as soon as one node has
    /// dropped out and so says nothing of the others.
    fn show_stage_result(&mut self, stage: &StageReport) {
        self.print(format!("{INDENT}{}  {}", stage.tally, stage.figures).trim_end());
        self.last_tally = Some(stage.tally.to_string());
    }

    /// The stage that is running, and how long the run has left.
    fn describe_stage(&self) -> String {
        let Some(stage) = &self.stage else {
            return String::new();
        };
        let left = stage.run_time_left.0 - stage.began.elapsed().as_secs_f64();
        format!(
            "{}; about {} left",
            stage.name,
            Seconds(left.max(0.0)).in_words()
        )
    }

    fn with_last_tally(&self, text: String) -> String {
        match &self.last_tally {
            Some(tally) => format!("{text}; so far {tally}"),
            None => text,
        }
    }

    fn show_change(&mut self, text: String, is_milestone: bool) {
        let is_due = self
            .last_live_line
            .is_some_and(|time| time.elapsed() > LIVE_LINE_INTERVAL);
        if is_milestone || (!self.draws_bar && (is_due || self.is_verbose)) {
            self.last_live_line = Some(Instant::now());
            self.print(&format!("{INDENT}{text}"));
        }
        self.bar.set_message(text);
    }

    fn show_gpu_load(&mut self) {
        let hottest = self
            .gpu_load
            .iter()
            .max_by(|(_, one), (_, other)| one.celsius.total_cmp(&other.celsius));
        let Some((hottest_node, hottest)) = hottest else {
            return;
        };
        let watts: f64 = self.gpu_load.values().map(|load| load.watts).sum();
        let text = self.with_last_tally(format!(
            "{}; GPUs of {} draw {:.1} kW; hottest {} C on {hottest_node}",
            self.describe_stage(),
            count(self.gpu_load.len(), "node"),
            watts / 1e3,
            hottest.celsius,
        ));
        if self
            .last_live_line
            .is_none_or(|time| time.elapsed() > LIVE_LINE_INTERVAL)
        {
            self.last_live_line = Some(Instant::now());
            let line = format!("{INDENT}{text}");
            if self.draws_bar {
                self.append_to_log(&line);
            } else {
                self.print(&line);
            }
        }
        self.bar.set_message(text);
    }

    /// Prints a line above the bar, and logs it.
    fn print(&mut self, line: &str) {
        self.bar.suspend(|| say(line));
        self.append_to_log(line);
    }

    fn append_to_log(&mut self, line: &str) {
        if let Some(log) = &mut self.log {
            let plain = format!("{}\n", anstream::adapter::strip_str(line));
            _ = log.write_all(plain.as_bytes());
        }
    }
}
