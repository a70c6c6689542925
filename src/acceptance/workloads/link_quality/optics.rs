//! Judges a module's own sensors: the light on each lane, its temperature and its fault flags.

use super::settings::{CABLE_REMEDY, OPTICS, Rules, TEMPERATURE};
use crate::acceptance::measurement::Figure;
use crate::facts::tools::mlxlink::{Gauge, LinkReport, Module};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::text::list;
use crate::model::units::{Celsius, Decibels};

/// A module that comes this near to its limit gets a warning, as scitix/sichek gives one.
const WARMTH_TO_WARN_OF: Celsius = Celsius(10.0);

const COOLING_REMEDY: &str = "check the airflow over the adapter, and the module's heat sink";

const MARGIN: Figure<'static> = Figure {
    check: OPTICS,
    metric: "optical_margin",
    what: "the optical margin",
    remedy: CABLE_REMEDY,
};
const HEAT: Figure<'static> = Figure {
    check: TEMPERATURE,
    metric: "temperature",
    what: "the module's temperature",
    remedy: COOLING_REMEDY,
};

/// Judges the module in one reading. There is one finding for each of the two checks.
pub fn judge(report: &LinkReport, rules: &Rules) -> [Finding; 2] {
    let Some(module) = &report.module else {
        return [OPTICS, TEMPERATURE].map(|check| unread("mlxlink shows no module", check));
    };
    let mut light = judge_light(module, report.lanes.unwrap_or(1), rules);
    if !module.faults.is_empty() && light.status < Status::Warn {
        // The flags are latched, and so may be from before the link came up.
        let finding = Finding::warn("the module has raised a fault flag", CABLE_REMEDY);
        light = finding.observed(list(&module.faults)).with_check(OPTICS);
    }
    [light, judge_temperature(module, rules)]
}

fn judge_light(module: &Module, lanes: usize, rules: &Rules) -> Finding {
    if module.is_copper {
        return Finding::skipped("a copper cable has no optical readings").with_check(OPTICS);
    }
    if module.lacks_sensors && module.received_dbm.is_none() {
        return Finding::skipped("the module says that it has no sensors").with_check(OPTICS);
    }
    let mut margins = Vec::new();
    for (gauge, verb) in [
        (&module.received_dbm, "receives"),
        (&module.sent_dbm, "sends"),
    ] {
        let whole = gauge.as_ref().filter(|gauge| gauge.values.len() >= lanes);
        margins.push(whole.and_then(|gauge| least_margin(gauge, verb)));
    }
    let least = margins.iter().flatten();
    let least = least.min_by(|(a, _), (b, _)| a.0.total_cmp(&b.0));
    let judged = least.map(|(margin, lane)| {
        let finding = rules.optical_margin.judge(&MARGIN, *margin);
        finding.observed(format!("{margin}; {lane}"))
    });
    match judged {
        Some(finding) if finding.status == Status::Fail || !margins.contains(&None) => finding,
        _ => {
            let why = "the module does not give each lane's light, with its thresholds";
            unread(why, OPTICS)
        }
    }
}

/// How far the lane that is nearest to a threshold is inside it, and that lane in words.
fn least_margin(gauge: &Gauge, verb: &str) -> Option<(Decibels, String)> {
    let (low, high) = gauge.thresholds?;
    let margin = |power: f64| (power - low).min(high - power);
    let lanes = gauge.values.iter().copied().enumerate();
    let (lane, power) = lanes.min_by(|(_, a), (_, b)| margin(*a).total_cmp(&margin(*b)))?;
    let words = format!("lane {lane} {verb} {power} dBm, and its thresholds are {low} and {high}");
    Some((Decibels(margin(power)), words))
}

fn judge_temperature(module: &Module, rules: &Rules) -> Finding {
    // A module that has no sensor reads 0.
    let gauge = module.celsius.as_ref().filter(|it| it.values != [0.0]);
    let Some(gauge) = gauge else {
        if module.is_copper || module.lacks_sensors {
            return Finding::skipped("the cable has no thermometer").with_check(TEMPERATURE);
        }
        return unread("the module does not give its temperature", TEMPERATURE);
    };
    let celsius = gauge.values.iter().copied().fold(f64::MIN, f64::max);
    let finding = rules.temperature.judge(&HEAT, Celsius(celsius));
    if finding.status != Status::Pass {
        return finding;
    }
    let warmer = Celsius(celsius + WARMTH_TO_WARN_OF.0);
    let problem = match gauge.thresholds {
        Some((low, high)) if !(low..high).contains(&celsius) => {
            let message = "the module's temperature is beyond its own threshold";
            Finding::fail(message, COOLING_REMEDY).expected(format!("{low}..{high} C"))
        }
        _ if !rules.temperature.limit.allows(warmer) => {
            let message = "the module's temperature is near its limit";
            Finding::warn(message, COOLING_REMEDY).expected(&rules.temperature.limit)
        }
        _ => return finding,
    };
    let problem = problem.measured(HEAT.metric, Celsius(celsius));
    let problem = problem.held_to(finding.limits().iter().cloned());
    problem.with_check(TEMPERATURE)
}

fn unread(why: &str, check: CheckId) -> Finding {
    let remedy = "run `mlxlink -d PORT -m`; if it shows no readings, reseat the module";
    Finding::unknown(why, remedy).with_check(check)
}
