//! A simulated thermal soak. Each GPU warms towards a plateau, and the faults that need time under
//! load appear half-way through.
//!
//! A real node keeps a day's samples on its own disk. Here all the nodes share one process, so each
//! keeps only what its samples follow from, and writes them out when it is asked for them.

use std::ops::Range;

use serde_json::{Value, json};

use super::job::{JobEnding, SimulatedOutput};
use super::pulses::{IDLE_SHARE, SimulatedPulses, StepFault};
use super::tool_call::ToolCall;
use crate::sim::machine::Machine;

/// A soak of any length is over once bringup has polled it this many times.
const POLLS: u64 = 16;
/// After a leak in its rack, a node waits this many polls for bringup to notice and stop it.
const POLLS_AFTER_A_LEAK: u64 = 2000;

const IDLE_CELSIUS: f64 = 32.0;
/// The time constant of a GPU's rise in temperature.
const WARM_UP_SECONDS: f64 = 90.0;
/// At this temperature a GPU's margin is zero, and it slows down.
const SLOWDOWN_CELSIUS: f64 = 87.0;
const SPEED_WHEN_SLOWED: f64 = 0.8;
const FULL_CLOCK_MHZ: f64 = 1980.0;
/// The host's uptime when its soak begins.
const UPTIME_AT_START: u64 = 1000;

/// How the supervisor was told to watch a job's GPUs.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// The time between samples. It is 0 for a job that is no soak.
    pub interval_seconds: u64,
    /// The temperature at which the node ends the load.
    pub cutout_celsius: f64,
}

/// A soak that is under way on one node.
pub struct SimulatedSoak {
    duration_seconds: u64,
    sampling: Sampling,
    /// `None` for a load that stays on.
    pulses: Option<SimulatedPulses>,
    /// The template of the program that makes the load.
    tool: &'static str,
    noise: f64,
    /// The simulated time of the next sample.
    elapsed_seconds: u64,
    polls_after_leak: u64,
    /// What has been sampled so far, with an entry for each poll.
    sampled: Vec<SampledSpan>,
}

/// The samples that were taken between two polls.
struct SampledSpan {
    seconds: Range<u64>,
    gpus: Vec<SoakedGpu>,
    /// How many lines they make.
    lines: usize,
}

/// What decides a GPU's samples. A fault may change it from one poll to the next.
#[derive(Clone, Copy)]
struct SoakedGpu {
    index: f64,
    plateau_celsius: f64,
    /// Its temperature in the last fifth of the soak, or 0 if that is like the rest.
    late_celsius: f64,
    speed: f64,
    power_limit: f64,
    step_fault: Option<StepFault>,
}

/// One GPU at one moment.
struct GpuState {
    celsius: f64,
    /// Its share of full speed.
    speed: f64,
}

impl SimulatedSoak {
    /// `None` unless the job is a soak, whose command ends with its duration.
    pub fn start(call: &ToolCall<'_>, sampling: Sampling) -> Option<Self> {
        if sampling.interval_seconds == 0 {
            return None;
        }
        Some(Self {
            duration_seconds: call.last_word()?.parse().ok()?,
            sampling,
            pulses: SimulatedPulses::of(call),
            tool: if call.command.contains("gpu_burn") {
                "gpu-burn"
            } else {
                "dcgmproftester"
            },
            noise: call.noise,
            elapsed_seconds: 0,
            polls_after_leak: 0,
            sampled: Vec::new(),
        })
    }

    /// Moves the clock on by one poll's share of the soak, and adds to the job's output.
    pub fn advance(&mut self, machine: &Machine, output: &mut SimulatedOutput) {
        let values = machine.values();
        let is_half_done = self.is_half_done(self.elapsed_seconds);
        if is_half_done {
            trigger_late_faults(machine);
            let trips = self.pulses.is_some() && values.is("host.reboots_on_step", true);
            if trips || values.is("host.reboots", true) {
                let boot_id = "00000000-0000-4000-8000-000000000002";
                machine
                    .state
                    .change(|values| values.set("host.boot_id", boot_id));
                output.ending = Some(JobEnding::Gone);
                return;
            }
            let should_be_stopped = machine.fleet.has_fault_that_stops_load(values.get("rack"));
            if should_be_stopped && self.polls_after_leak < POLLS_AFTER_A_LEAK {
                self.polls_after_leak += 1;
                return;
            }
        }

        let gpus = values.listed_gpus();
        let latest = self.take_samples(&gpus, output);
        let is_done = self.elapsed_seconds > self.duration_seconds && output.ending.is_none();
        if !latest.is_empty() || is_done {
            let full_rate = values.number("bench.gflops").map(|rate| rate * self.noise);
            let mut results = Vec::new();
            for (gpu, state) in gpus.iter().zip(&latest) {
                let fault = self.step_fault(gpu);
                let miscomputes =
                    gpu["miscomputes"] == true || fault == Some(StepFault::Miscomputes);
                results.push(json!({
                    "rate": full_rate.map(|rate| (rate * state.speed) as u64),
                    "celsius": state.celsius as u64,
                    "wrong": is_half_done && miscomputes,
                    "died": self.has_fallen_off(fault, self.elapsed_seconds),
                }));
            }
            let percent = (100 * self.elapsed_seconds / self.duration_seconds.max(1)).min(100);
            let progress = json!({"gpus": results, "percent": percent, "done": is_done});
            output.stdout += &machine.mocks.tool_output(self.tool, progress);
        }
        if is_done {
            output.ending = Some(JobEnding::Exited(0));
        }
    }

    /// Samples the GPUs over one poll's share of the soak, or until one reaches the cut-out.
    /// Gives their last states.
    fn take_samples(&mut self, gpus: &[Value], output: &mut SimulatedOutput) -> Vec<GpuState> {
        let step = self.duration_seconds.div_ceil(POLLS);
        let until = self.duration_seconds.min(self.elapsed_seconds + step);
        let gpus: Vec<SoakedGpu> = gpus.iter().map(|gpu| self.soaked(gpu)).collect();
        let from = self.elapsed_seconds;
        let mut lines = 0;
        let mut latest = Vec::new();
        while self.elapsed_seconds <= until && output.ending.is_none() {
            let seconds = self.elapsed_seconds;
            latest = gpus.iter().map(|gpu| self.state_of(gpu, seconds)).collect();
            lines += usize::from(self.pulses_with_edge_at(seconds).is_some());
            lines += self.answering(&gpus, seconds).count();
            let cutout = self.sampling.cutout_celsius;
            if latest.iter().any(|state| state.celsius >= cutout) {
                output.ending = Some(JobEnding::Hot);
            }
            self.elapsed_seconds += self.sampling.interval_seconds;
        }
        self.sampled.push(SampledSpan {
            seconds: from..self.elapsed_seconds,
            gpus,
            lines,
        });
        latest
    }

    /// The samples so far, from the line numbered `first`.
    pub fn samples_from(&self, first: usize) -> String {
        let mut to_skip = first.saturating_sub(1);
        let mut text = String::new();
        for span in &self.sampled {
            if to_skip < span.lines {
                text.extend(self.text_of(span).split_inclusive('\n').skip(to_skip));
            }
            to_skip = to_skip.saturating_sub(span.lines);
        }
        text
    }

    fn text_of(&self, span: &SampledSpan) -> String {
        let mut text = String::new();
        let interval = self.sampling.interval_seconds as usize;
        for seconds in span.seconds.clone().step_by(interval) {
            if let Some(pulses) = self.pulses_with_edge_at(seconds) {
                text += &pulses.edge_line(seconds, UPTIME_AT_START + seconds);
            }
            for gpu in self.answering(&span.gpus, seconds) {
                text += &self.sample_line(gpu, seconds);
            }
        }
        text
    }

    fn soaked(&self, gpu: &Value) -> SoakedGpu {
        let number = |key: &str| gpu[key].as_f64().unwrap_or(0.0);
        SoakedGpu {
            index: number("n"),
            plateau_celsius: number("plateau"),
            late_celsius: number("late_celsius"),
            speed: number("speed"),
            power_limit: number("power_limit"),
            step_fault: self.step_fault(gpu),
        }
    }

    fn pulses_with_edge_at(&self, seconds: u64) -> Option<SimulatedPulses> {
        self.pulses.filter(|pulses| pulses.is_edge(seconds))
    }

    /// The GPUs that are still on the bus at this time.
    fn answering<'g>(
        &self,
        gpus: &'g [SoakedGpu],
        seconds: u64,
    ) -> impl Iterator<Item = &'g SoakedGpu> {
        let gpus = gpus.iter();
        gpus.filter(move |gpu| !self.has_fallen_off(gpu.step_fault, seconds))
    }

    fn is_half_done(&self, seconds: u64) -> bool {
        seconds * 2 >= self.duration_seconds
    }

    fn step_fault(&self, gpu: &Value) -> Option<StepFault> {
        self.pulses.and_then(|_| StepFault::of(gpu))
    }

    fn has_fallen_off(&self, fault: Option<StepFault>, seconds: u64) -> bool {
        self.is_half_done(seconds) && fault == Some(StepFault::FallsOff)
    }

    fn state_of(&self, gpu: &SoakedGpu, seconds: u64) -> GpuState {
        let is_in_last_fifth = seconds * 5 >= self.duration_seconds * 4;
        let celsius = if is_in_last_fifth && gpu.late_celsius > 0.0 {
            gpu.late_celsius
        } else {
            // Each GPU runs a degree warmer than the one before it.
            let plateau = gpu.plateau_celsius + gpu.index;
            let rise_to_come = (-(seconds as f64) / WARM_UP_SECONDS).exp();
            plateau - (plateau - IDLE_CELSIUS) * rise_to_come
        };
        let slowdown = if celsius >= SLOWDOWN_CELSIUS {
            SPEED_WHEN_SLOWED
        } else {
            1.0
        };
        GpuState {
            celsius: celsius.round(),
            speed: gpu.speed * slowdown,
        }
    }

    /// A line as the real supervisor's sampler writes it.
    fn sample_line(&self, gpu: &SoakedGpu, seconds: u64) -> String {
        let state = self.state_of(gpu, seconds);
        let uptime = UPTIME_AT_START + seconds;
        let index = gpu.index as u64;
        let celsius = state.celsius;
        let margin = SLOWDOWN_CELSIUS - celsius;
        let is_on = self.pulses.is_none_or(|pulses| pulses.is_on(seconds));
        let is_step_up = is_on && self.pulses.is_some_and(|pulses| pulses.is_edge(seconds));
        let fault = gpu.step_fault;
        let slowdown = if margin <= 0.0 {
            " sw_thermal_slowdown=Active"
        } else if is_step_up && fault == Some(StepFault::Brakes) {
            " hw_power_brake_slowdown=Active"
        } else {
            ""
        };
        let is_busy = is_on || fault == Some(StepFault::Sticks);
        let utilisation = if is_busy { 100 } else { 0 };
        let share_of_limit = if is_busy { state.speed } else { IDLE_SHARE };
        let watts = gpu.power_limit * share_of_limit;
        let clock = FULL_CLOCK_MHZ * state.speed;
        // Whole numbers print several times faster.
        let [celsius, margin, watts, clock] =
            [celsius, margin, watts, clock].map(|value| value.round_ties_even() as i64);
        format!(
            "{uptime} {index} hw_slowdown=Not_Active{slowdown} util={utilisation}_% \
             temp={celsius}_C temp_tlimit={margin}_C power={watts}_W sm_clock={clock}_MHz\n"
        )
    }
}

/// Makes the faults of the machine and its rack show that wait for a load.
pub(super) fn trigger_late_faults(machine: &Machine) {
    let values = machine.values();
    machine.fleet.trigger_faults_under_load(values.get("rack"));
    let late_log = values.get("host.late_kernel_log");
    if late_log != "" && values.get("host.kernel_log") != late_log {
        machine
            .state
            .change(|values| values.set("host.kernel_log", late_log.clone()));
    }
}
