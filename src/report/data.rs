//! What a full report shows beside its findings, and pieces of raw evidence.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::acceptance::figures::Figures;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::drift::{FIRMWARE, sighted};
use crate::model::check::CheckId;
use crate::model::evidence::{BmcEvidence, CommandEnd, CommandOutput, HostEvidence, Reply};
use crate::model::finding::{Finding, Report, Status};
use crate::model::json::Walk;
use crate::model::name::{Name, Role};
use crate::model::shell;
use crate::model::text::printable;
use crate::model::trial::{Attempt, Boot, BootEnd, JobEnd};
use crate::plan::journal::Entry;
use crate::run::Run;

/// A finding that many devices share shows the evidence of this many.
pub const MOST_WITNESSES: usize = 3;
const MOST_LINES: usize = 48;
const LONGEST_LINE: usize = 400;
/// How many records are shown for a finding that names none.
const MOST_GUESSES: usize = 2;

pub struct ReportData<'a> {
    pub run: &'a Run,
    pub report: &'a Report,
    pub firmware: FirmwareTally<'a>,
    pub figures: Figures,
    pub excerpts: IndexMap<Key<'a>, Vec<Excerpt>>,
    /// There was more evidence than a page can hold.
    pub is_cut: bool,
    pub history: History,
}

impl<'a> ReportData<'a> {
    /// With nothing but the findings.
    pub fn new(run: &'a Run, report: &'a Report) -> Self {
        let (firmware, figures, excerpts, history) = Default::default();
        Self {
            run,
            report,
            firmware,
            figures,
            excerpts,
            is_cut: false,
            history,
        }
    }
}

/// A version as it was read, its pin, and how the two compare.
type Version = (Option<String>, Option<String>, Status);

/// By role and component, who runs each version.
#[derive(Default)]
pub struct FirmwareTally<'a>(pub IndexMap<(Role, String), IndexMap<Version, Vec<&'a Name>>>);

impl<'a> FirmwareTally<'a> {
    pub fn add(&mut self, run: &Run, device: &'a Device, observed: &Observed) {
        let sources = sighted(run, device, observed)
            .into_iter()
            .filter(|source| source.check == FIRMWARE);
        for (name, item) in sources.flat_map(|source| source.items) {
            let status = match (&item.value, &item.pin) {
                (Err(_), _) => Status::Unknown,
                (Ok(_), None) => Status::Skipped,
                (Ok(version), Some(pin)) => {
                    pin.allows(version).map_or(Status::Unknown, |is_right| {
                        if is_right { Status::Pass } else { Status::Fail }
                    })
                }
            };
            let version = (item.value.ok(), item.pin.map(|pin| pin.to_string()), status);
            self.0
                .entry((device.role, name))
                .or_default()
                .entry(version)
                .or_default()
                .push(&device.name);
        }
    }
}

/// A place, a stage and a check.
pub type Key<'a> = (&'a Name, Option<&'a str>, CheckId);

#[derive(Default)]
pub struct History {
    pub journal: Vec<(Name, Entry)>,
    /// The latest drift run since, on the same devices.
    pub drift: Option<Report>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Excerpt {
    /// What it is, and how it ended.
    pub title: String,
    /// What would give it again.
    pub command: String,
    pub text: String,
}

impl Excerpt {
    pub fn of_attempt(attempt: &Attempt) -> Vec<Self> {
        let jobs = attempt
            .trial
            .jobs
            .iter()
            .zip(&attempt.outputs)
            .map(|(job, output)| {
                let end = match &output.end {
                    Some(JobEnd::Exited(status)) => format!("exit {status}"),
                    Some(other) => format!("ended as {}", serde_json::json!(other)),
                    None => "not ended".into(),
                };
                let text = [&output.stdout, &output.stderr, &output.samples]
                    .map(|text| text.trim_end())
                    .join("\n");
                Self {
                    title: format!("attempt {} on {}, {end}", attempt.number, job.node),
                    command: job.command.clone(),
                    text,
                }
            });
        jobs.collect()
    }

    pub fn of_boot(boot: &Boot) -> Vec<Self> {
        match &boot.end {
            BootEnd::Ready { recount, .. } => recount.records.iter().map(Self::of_output).collect(),
            _ => Vec::new(),
        }
    }

    pub fn of_output((id, output): (&String, &CommandOutput)) -> Self {
        let end = if let CommandEnd::Exited(status) = output.end {
            format!("exit {status}")
        } else {
            serde_json::json!(output.end).to_string()
        };
        let (command, text) = (
            output.command.replace("$SUDO", "sudo"),
            format!("{}{}", output.stdout, output.stderr),
        );
        Self {
            title: format!("{id}, {end}"),
            command,
            text,
        }
    }

    /// The records that a finding names or, if it names none, those that mention what it is about.
    pub fn of_reading(
        finding: &Finding,
        bmc: Option<(&BmcEvidence, String)>,
        host: Option<&HostEvidence>,
    ) -> Vec<Self> {
        let of_redfish = |path: &str, status: String, text: String| {
            let url = format!(
                "https://{}{path}",
                bmc.as_ref().map_or("BMC", |(_, address)| address)
            );
            Self {
                title: format!("GET {path}, {status}"),
                command: shell::join(["curl", "-k", "-u", "USER", &url]),
                text,
            }
        };
        let exchanges = || bmc.iter().flat_map(|(evidence, _)| &evidence.records);
        let whole = |path: &str, reply: &Reply| match reply {
            Reply::Http { status, body } => {
                of_redfish(path, format!("HTTP {status}"), format!("{body:#}"))
            }
            Reply::None { why } => of_redfish(path, "no answer".into(), why.clone()),
        };
        let named = |id: &String| {
            let own = || {
                exchanges()
                    .find(|(path, _)| same_resource(path, id))
                    .map(|(path, it)| whole(path, &it.reply))
            };
            let expanded = || exchanges().find_map(|(_, exchange)| within(exchange.body(), id));
            let expanded =
                || expanded().map(|body| of_redfish(id, "expanded".into(), format!("{body:#}")));
            host.and_then(|host| host.records.get_key_value(id))
                .map(Self::of_output)
                .or_else(own)
                .or_else(expanded)
        };
        let mut excerpts: Vec<Self> = finding.evidence.iter().filter_map(named).collect();
        let failures = bmc
            .iter()
            .flat_map(|(it, _)| &it.failure)
            .chain(host.iter().flat_map(|it| &it.failure));
        for failure in failures
            .filter(|_| excerpts.is_empty() && finding.check.is_reach())
            .collect::<Vec<_>>()
        {
            excerpts.push(Self {
                title: format!("the visit to {}", failure.hop),
                command: String::new(),
                text: failure.detail.clone(),
            });
        }
        if excerpts.is_empty() {
            let all = || {
                exchanges()
                    .map(|(path, it)| whole(path, &it.reply))
                    .chain(host.iter().flat_map(|it| &it.records).map(Self::of_output))
            };
            let mentioning = |word: &str| {
                all()
                    .filter(|it| it.text.contains(word))
                    .take(MOST_GUESSES)
                    .collect::<Vec<_>>()
            };
            excerpts = clues(finding)
                .map(mentioning)
                .find(|found| !found.is_empty())
                .unwrap_or_default();
        }
        excerpts
    }

    /// The lines around what the finding speaks of or, failing that, the first and the last.
    pub fn shortened(self, finding: &Finding) -> Self {
        let lines: Vec<&str> = self.text.trim_end().lines().collect();
        let hits = |word: &str| {
            lines
                .iter()
                .enumerate()
                .filter(|(_, line)| line.contains(word))
                .map(|(at, _)| at)
                .take(4)
                .collect::<Vec<_>>()
        };
        let hits = clues(finding)
            .map(hits)
            .find(|hits| !hits.is_empty())
            .unwrap_or_default();
        let is_kept = |at: usize| match hits.len() {
            _ if lines.len() <= MOST_LINES => true,
            0 => at < MOST_LINES / 4 || at + MOST_LINES * 3 / 4 >= lines.len(),
            several => hits
                .iter()
                .any(|hit| hit.abs_diff(at) <= MOST_LINES / several / 2),
        };
        let numbers: Vec<usize> = (0..lines.len()).collect();
        let spans = numbers
            .chunk_by(|a, b| is_kept(*a) == is_kept(*b))
            .map(|span| match is_kept(span[0]) {
                true => span
                    .iter()
                    .map(|at| {
                        lines[*at]
                            .chars()
                            .take(LONGEST_LINE)
                            .chain(['\n'])
                            .collect::<String>()
                    })
                    .collect(),
                false => format!(
                    "[{} left out]\n",
                    crate::model::text::count(span.len(), "line")
                ),
            });
        Self {
            text: spans.collect(),
            ..self
        }
    }

    /// As a file to be read in a terminal.
    pub fn to_text(&self) -> String {
        let text = format!("# {}\n$ {}\n\n{}", self.title, self.command, self.text);
        text.lines().map(|line| printable(line) + "\n").collect()
    }
}

fn clues(finding: &Finding) -> impl Iterator<Item = &str> {
    [&finding.subject, &finding.observed]
        .into_iter()
        .flatten()
        .map(String::as_str)
        .filter(|word| word.len() > 2)
}

fn same_resource(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|path| {
        path.split(['?', '#'])
            .next()
            .unwrap_or(path)
            .trim_end_matches('/')
    });
    a == b
}

/// A resource that came inside another's body.
fn within<'a>(body: &'a Value, path: &str) -> Option<&'a Value> {
    let is_it = body.members().count() > 1
        && body["@odata.id"]
            .as_str()
            .is_some_and(|own| same_resource(own, path));
    if is_it {
        Some(body)
    } else {
        body.children().find_map(|child| within(child, path))
    }
}
