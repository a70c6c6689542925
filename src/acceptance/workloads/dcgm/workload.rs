//! Plans the trials of the `dcgm` test, and recognises dcgmi's output.

use schemars::JsonSchema;
use serde::Deserialize;

use super::report::{DIAG, ExpectedDiagnosis, judge_health, measure};
use crate::acceptance::cohort::{Cohort, deadline};
use crate::acceptance::measurement::Measurement;
use crate::acceptance::program::{Preference, Program, Requirement, Setup};
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::sent_file::SentFile;
use crate::acceptance::settings::{Validity, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::acceptance::workloads::several::join_runs;
use crate::facts::tools::dcgm;
use crate::model::edition::Edition;
use crate::model::trial::{Attempt, Trial};
use crate::model::units::Seconds;

const DCGMI: Program = Program::new(
    "dcgmi",
    "install datacenter-gpu-manager-4-cuda13 (-cuda12 before driver 580), and start nvidia-dcgm",
)
.preferring(Preference::Host)
.needing(Setup::Away(START_HOST_ENGINE));

/// dcgmi only asks DCGM's service. Where none answers, this starts the one that came with dcgmi,
/// and gives it a while to come up. The supervisor ends it with the job.
const START_HOST_ENGINE: &str = concat!(
    r#"up() { "$1" discovery -l >/dev/null 2>&1; }; up "$1" || { "#,
    r#""${1%/*}/nv-hostengine" -n --pid "$BRINGUP_JOB/dcgm.pid" -f "$BRINGUP_JOB/dcgm.log" >&2 & "#,
    r#"for _ in $(seq 30); do up "$1" && break; sleep 1; done; }"#,
);

const DEFAULT_LEVEL: u8 = 2;
/// How many seconds each level takes, from level 1.
const SECONDS_BY_LEVEL: [f64; 4] = [30.0, 600.0, 2100.0, 8100.0];

pub static TEST: TestDefinition = TestDefinition {
    checks: &[(DIAG, "Every DCGM test that ran passed, on every GPU")],
    programs: &[DCGMI],
    recogniser: Some(Recogniser {
        output: "`dcgmi diag`",
        judge: inspect,
    }),
    ..TestDefinition::new::<Dcgm>("dcgm", DIAG)
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Dcgm {
    /// How thorough the diagnostic is, from 1 to 4. The default is 2.
    #[schemars(extend("default" = DEFAULT_LEVEL))]
    level: Option<u8>,
    /// Added to dcgmi's own arguments.
    arguments: Option<Vec<String>>,
    /// How long the diagnostic may take.
    timeout: Option<Seconds>,
}

impl Dcgm {
    fn level(&self) -> u8 {
        self.level.unwrap_or(DEFAULT_LEVEL)
    }

    /// Whether `arguments` name the tests to run, in the place of the level's.
    fn chooses_its_own_tests(&self) -> bool {
        let mut arguments = self.arguments.iter().flatten();
        arguments.any(|argument| argument == "-r" || argument.starts_with("--run"))
    }
}

impl Workload for Dcgm {
    fn validate(&self) -> Validity {
        check_time(self.timeout)?;
        if !(1..=4).contains(&self.level()) {
            return Err("give a `level` from 1 to 4");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[DCGMI]]
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        Seconds(SECONDS_BY_LEVEL[usize::from(self.level() - 1)])
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let arguments = format!("diag -r {} -j", self.level());
        let deadline = deadline(self.timeout, self.estimate(cohort));
        cohort.trial_for_each_node(attempts, |node| {
            let command = cohort.command_line(node, &DCGMI, &arguments, self.arguments.as_deref());
            cohort.job(node, &command, deadline)
        })
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        cohort.judge_each_node(attempts, |node, attempt| {
            // Level 1 checks only the software, so it cannot be held to test every GPU.
            let tests_hardware = self.level() > 1;
            let expected = ExpectedDiagnosis {
                gpus: node.gpus.filter(|_| tests_hardware),
                has_level_two: tests_hardware && !self.chooses_its_own_tests(),
                edition: cohort.run.edition,
            };
            measure(attempt.judged_output(), &expected)
        })
    }
}

/// Recognises the output of `dcgmi diag`, and that of `dcgmi health -j`.
fn inspect(file: &SentFile<'_>) -> Option<Measurement> {
    let text = file.text();
    let mut findings = Vec::new();
    if !dcgm::parse(text).is_empty() {
        let expected = ExpectedDiagnosis {
            gpus: file.expected_gpus(),
            has_level_two: false,
            edition: Edition::CURRENT,
        };
        findings.extend(measure(&file.output, &expected).findings);
    }
    let health_reports = dcgm::health(text);
    let of_health = health_reports.iter().map(judge_health).collect();
    findings.extend(join_runs(of_health).findings);
    (!findings.is_empty()).then(|| Measurement::without_figure(findings))
}
