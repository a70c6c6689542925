//! fio's direct read rate, on files of our own.

use super::cohort::{finished, trial};
use super::figure::{Figure, Measurement, cut_short, no_result, of};
use super::{Cohort, Method, Node, Outcome};
use crate::acceptance::test_ids;
use crate::config::stage::{Scope, Settings};
use crate::facts::tools::fio;
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::shell::quote;
use crate::model::trial::{Aim, Attempt, Job, JobEnd, JobKind, JobOutput, Trial};
use crate::model::units::{GBps, Seconds};

pub const CHECK: CheckId = test_ids::STORAGE_READ;
const READERS: u64 = 8;
/// The slowest that the files are expected to be written, in MiB/s.
const WRITE_RATE: f64 = 500.0;

pub static METHOD: Method = Method {
    check: CHECK,
    tools: |_| vec![&["fio"]],
    next,
    judge: |cohort, attempts, _| judge(cohort, attempts),
    takes: |cohort| {
        Seconds(
            one_trial(cohort).0
                * if goes_in_turn(cohort) {
                    cohort.nodes.len() as f64
                } else {
                    1.0
                },
        )
    },
};

fn path<'a>(cohort: &'a Cohort<'_>) -> &'a str {
    cohort.settings.path.as_deref().unwrap_or("/")
}

fn mebibytes(cohort: &Cohort<'_>) -> u64 {
    cohort
        .settings
        .size
        .map_or(64 << 10, |size| (size.0 * 1024.0).ceil() as u64)
}

fn duration(cohort: &Cohort<'_>) -> Seconds {
    Seconds(
        cohort
            .settings
            .duration
            .map_or(60.0, |duration| duration.0.ceil()),
    )
}

fn one_trial(cohort: &Cohort<'_>) -> Seconds {
    Seconds(duration(cohort).0 + mebibytes(cohort) as f64 / WRITE_RATE)
}

fn is_together(cohort: &Cohort<'_>) -> bool {
    cohort.settings.scope() == Scope::All
}

/// On shared storage, nodes reading at once would measure the server and not themselves.
fn goes_in_turn(cohort: &Cohort<'_>) -> bool {
    !is_together(cohort) && cohort.nodes.iter().any(|node| node.shares(path(cohort)))
}

fn job(cohort: &Cohort<'_>, node: &Node) -> Job {
    let folder = quote(&format!(
        "{}/.bringup.{}.{}",
        path(cohort).trim_end_matches('/'),
        cohort.run,
        node.name
    ));
    let readers = READERS.min(mebibytes(cohort));
    let sharers = if is_together(cohort) && node.shares(path(cohort)) {
        cohort.nodes.len() as u64
    } else {
        1
    };
    let mount = if cohort.settings.mount.is_some_and(|mount| mount.0) {
        "yes"
    } else {
        "no"
    };
    let room = format!(
        "room {} {mount} {}",
        quote(path(cohort)),
        mebibytes(cohort) * sharers * 1100
    );
    let arguments = format!(
        "--name=read --directory=. --rw=read --direct=1 --ioengine=libaio --bs=1M --iodepth=16 --numjobs={readers} --size={}M \
         --fallocate=none --time_based --runtime={} --group_reporting --output-format=json",
        mebibytes(cohort) / readers,
        duration(cohort).0
    );
    let fio = cohort.words(node, "fio", &arguments);
    // The files are written first, so that all the nodes then read at the same time.
    let (wait, kind) = match is_together(cohort) {
        true => (
            format!("{fio} --create_only=1 >/dev/null && gate && "),
            JobKind::Together,
        ),
        false => (String::new(), JobKind::Plain),
    };
    let takes =
        Seconds(one_trial(cohort).0 + (sharers - 1) as f64 * mebibytes(cohort) as f64 / WRITE_RATE);
    let job = cohort.job(
        node,
        &format!("{room} && mkdir {folder} && cd {folder} && {wait}{fio}"),
        takes,
    );
    Job {
        cleanup: format!("rm -rf {folder}"),
        kind,
        ..job
    }
}

fn next(cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Vec<Trial> {
    if is_together(cohort) {
        let together = || {
            trial(
                Aim::Measure,
                &cohort.nodes,
                cohort.nodes.iter().map(|node| job(cohort, node)).collect(),
            )
        };
        return Vec::from_iter(finished(attempts, &cohort.nodes).is_none().then(together));
    }
    let mut trials = cohort.each_node(attempts, |node| job(cohort, node));
    trials.truncate(if goes_in_turn(cohort) { 1 } else { usize::MAX });
    trials
}

fn judge(cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Outcome {
    let (settings, least) = (&cohort.settings, Some(duration(cohort)));
    if !is_together(cohort) {
        return cohort.judge_each(attempts, |_, attempt| {
            measure(attempt.last(), settings, least)
        });
    }
    let mut outcome = Outcome::default();
    let Some(attempt) = finished(attempts, &cohort.nodes) else {
        return outcome;
    };
    let mut total = Some(0.0);
    for (node, output) in cohort.nodes.iter().zip(&attempt.outputs) {
        let rate = rate(output, least);
        total = total
            .zip(rate.as_ref().ok())
            .map(|(total, rate)| total + rate.0);
        let finding = rate.map_or_else(
            |finding| *finding,
            |rate| of(CHECK, Finding::pass("it read its share").observed(rate)),
        );
        outcome.give(
            &node.name,
            Measurement::nothing(finding).from(attempt).findings,
        );
    }
    let whole = match total {
        Some(total) => figure("the read rate of all nodes at once").against(
            GBps(total),
            settings.limits.read.as_ref(),
            settings,
        ),
        None => Finding {
            check: CHECK,
            cause: Some(CHECK),
            ..Finding::unknown("not every node read", "mend that, and run again")
        },
    };
    let whole = Measurement::nothing(whole);
    outcome
        .good
        .extend(whole.passes().then_some(attempt.number));
    for finding in whole.findings {
        outcome.share(
            cohort.nodes.iter().map(|node| &node.rack),
            Vec::new(),
            Finding {
                attempt: Some(attempt.number),
                ..finding
            },
        );
    }
    outcome
}

fn figure(what: &str) -> Figure<'_> {
    Figure {
        check: CHECK,
        metric: "read",
        what,
        remedy: "check the drives or the storage network, and the mount's options",
    }
}

/// `least` is how long it should have read for.
pub fn measure(output: &JobOutput, settings: &Settings, least: Option<Seconds>) -> Measurement {
    match rate(output, least) {
        Ok(rate) => {
            let finding =
                figure("the read rate").against(rate, settings.limits.read.as_ref(), settings);
            Measurement {
                findings: vec![finding],
                figure: Some(rate.0),
            }
        }
        Err(finding) => Measurement::nothing(*finding),
    }
}

fn rate(output: &JobOutput, least: Option<Seconds>) -> Result<GBps, Box<Finding>> {
    let problem = |finding| Box::new(of(CHECK, finding));
    cut_short(CHECK, output).map_or(Ok(()), |finding| Err(Box::new(finding)))?;
    if let Some((_, why)) = output.stderr.split_once("refused: ") {
        let finding = Finding::fail(
            "the path was refused, and nothing was written",
            "mount it, free some space, or change `path` or `size`",
        );
        return Err(problem(finding.observed(why.trim())));
    }
    let unjudged = || Box::new(no_result(CHECK, "fio", output));
    let jobs = fio::parse(&output.stdout)
        .filter(|jobs| !jobs.is_empty())
        .ok_or_else(unjudged)?;
    if let Some((job, error)) = jobs
        .iter()
        .find_map(|job| Some((job, job.error.filter(|error| *error != 0.0)?)))
    {
        let finding = Finding::fail(
            "fio met an I/O error",
            "read the kernel log; error 22 means that the file system has no direct I/O",
        );
        return Err(problem(
            finding.observed(format!("error {error} in job {}", job.name)),
        ));
    }
    let rates = jobs
        .iter()
        .map(|job| job.error.and(job.read).map(|rate| rate.0));
    let total: f64 = rates
        .sum::<Option<f64>>()
        .filter(|total| *total > 0.0 && output.end == Some(JobEnd::Exited(0)))
        .ok_or_else(unjudged)?;
    let doubt = |why: &str| {
        Err(problem(
            Finding::unknown(why, "run it with --direct=1, for the whole time")
                .measured("read", GBps(total)),
        ))
    };
    match () {
        () if !jobs.iter().all(|job| job.is_direct) => doubt("it may have read the page cache"),
        () if least.is_some_and(|least| {
            jobs.iter()
                .any(|job| job.runtime < Some(Seconds(least.0 * 0.9)))
        }) =>
        {
            doubt("it stopped early")
        }
        () => Ok(GBps(total)),
    }
}
