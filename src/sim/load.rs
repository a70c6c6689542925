//! A soak: each GPU warms towards a plateau, and the faults that need time appear part-way.

use serde_json::{Value, json};

use super::jobs::Job;
use super::machine::Machine;
use super::tools::{gpus, printed};

/// A soak of any length passes in this many askings.
const STEPS: u64 = 16;
const WARM_UP_SECONDS: f64 = 90.0;
/// Where a GPU's margin reaches zero.
const LIMIT: f64 = 87.0;
/// How many askings a node waits, after a leak in its rack, for bringup to notice.
const LEAK_PATIENCE: u64 = 2000;

pub struct Load {
    seconds: u64,
    every: u64,
    cutout: f64,
    is_gpu_burn: bool,
    noise: f64,
    now: u64,
    waited: u64,
}

impl Load {
    pub fn new(seconds: u64, every: u64, cutout: f64, is_gpu_burn: bool, noise: f64) -> Self {
        Self {
            seconds,
            every,
            cutout,
            is_gpu_burn,
            noise,
            now: 0,
            waited: 0,
        }
    }

    pub fn advance(&mut self, machine: &Machine, job: &mut Job) {
        let is_half_done = self.now * 2 >= self.seconds;
        let values = machine.values();
        if is_half_done {
            machine.begin_late_faults();
            if values.is("host.reboots", true) {
                machine.change(|values| {
                    values.set("host.boot_id", "00000000-0000-4000-8000-000000000002")
                });
                job.ending = Some("gone".into());
                return;
            }
            if machine.fleet.trouble_in(values.get("rack")) && self.waited < LEAK_PATIENCE {
                self.waited += 1;
                return;
            }
        }
        let (gpus, until) = (
            gpus(&values),
            self.seconds.min(self.now + self.seconds.div_ceil(STEPS)),
        );
        let mut latest = Vec::new();
        while self.now <= until && job.ending.is_none() {
            latest = gpus.iter().map(|gpu| self.state(gpu)).collect();
            for (gpu, (celsius, speed)) in gpus.iter().zip(&latest) {
                let (reason, watts) = (
                    if *celsius >= LIMIT {
                        " sw_thermal_slowdown=Active"
                    } else {
                        ""
                    },
                    gpu["power_limit"].as_f64().map(|limit| limit * speed),
                );
                job.samples += &format!(
                    "{} {} hw_slowdown=Not_Active{reason} util=100_% temp={celsius}_C temp_tlimit={}_C power={:.0}_W sm_clock={:.0}_MHz\n",
                    self.now + 1000,
                    gpu["n"],
                    LIMIT - celsius,
                    watts.into_iter().sum::<f64>(),
                    1980.0 * speed,
                );
                job.ending = job
                    .ending
                    .take()
                    .or((*celsius >= self.cutout).then(|| "hot".into()));
            }
            self.now += self.every;
        }
        let is_done = self.now > self.seconds && job.ending.is_none();
        let flops = values
            .get("bench.gflops")
            .as_f64()
            .map(|flops| flops * self.noise);
        let progress = gpus.iter().zip(&latest).map(|(gpu, (celsius, speed))| {
            json!({"rate": flops.map(|flops| (flops * speed) as u64), "celsius": *celsius as u64, "wrong": is_half_done && gpu["miscomputes"] == true})
        });
        let progress = json!({"gpus": Value::from_iter(progress), "percent": (100 * self.now / self.seconds.max(1)).min(100), "done": is_done});
        if !latest.is_empty() || is_done {
            job.stdout += &printed(
                machine,
                if self.is_gpu_burn {
                    "gpu-burn"
                } else {
                    "dcgmproftester"
                },
                progress,
            );
        }
        job.ending = job.ending.take().or(is_done.then(|| "exited 0".into()));
    }

    /// Its temperature, and its share of full speed.
    fn state(&self, gpu: &Value) -> (f64, f64) {
        let number = |key: &str| gpu[key].as_f64().into_iter().sum::<f64>();
        let is_late = self.now * 5 >= self.seconds * 4 && number("late_celsius") > 0.0;
        let plateau = number("plateau") + number("n");
        let celsius = if is_late {
            number("late_celsius")
        } else {
            plateau - (plateau - 32.0) * (-(self.now as f64) / WARM_UP_SECONDS).exp()
        };
        (
            celsius.round(),
            number("speed") * if celsius >= LIMIT { 0.8 } else { 1.0 },
        )
    }
}
