//! Pieces of raw evidence that are shown beside a finding, in the HTML report and in a bundle.

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::evidence::{BmcEvidence, CommandEnd, CommandOutput, HostEvidence, Reply};
use crate::model::finding::Finding;
use crate::model::json::Walk;
use crate::model::shell;
use crate::model::text::{count, printable};
use crate::model::trial::{Attempt, Boot, BootEnd, JobEnd};

/// A shortened excerpt keeps about this many lines.
const MAX_LINES: usize = 48;
/// If no line mentions the finding, this many of those lines come from the start. The rest come
/// from the end, where a failing program usually explains itself.
const LINES_FROM_START: usize = 12;
/// A shortened excerpt keeps this many characters of each line.
const MAX_LINE_LENGTH: usize = 400;
/// A shortened excerpt keeps the lines around this many mentions of the finding.
const MAX_MENTIONS: usize = 4;
/// How many records are shown for a finding that names no evidence.
const MAX_GUESSED_RECORDS: usize = 2;
/// A shorter subject or value would match almost any text.
const MIN_SEARCH_TERM_LENGTH: usize = 3;

/// One answer from a device: a Redfish resource, or the output of a command.
///
/// Its text is as the device sent it, and must be escaped before it is shown.
#[derive(Clone, PartialEq, Serialize)]
pub struct Excerpt {
    /// What was asked, and how the request ended.
    pub title: String,
    /// A shell command that asks the same again. It is empty if there is none.
    pub command: String,
    /// The answer itself.
    pub text: String,
}

impl Excerpt {
    /// The output of each job in one attempt at an acceptance test.
    pub fn of_attempt(attempt: &Attempt) -> Vec<Self> {
        let mut excerpts = Vec::new();
        for (job, output) in attempt.trial.jobs.iter().zip(&attempt.outputs) {
            let end = match &output.end {
                Some(JobEnd::Exited(status)) => format!("exit {status}"),
                Some(other) => format!("ended as {}", json!(other)),
                None => "not ended".to_owned(),
            };
            let streams = [&output.stdout, &output.stderr, &output.samples];
            excerpts.push(Self {
                title: format!("attempt {} on {}, {end}", attempt.number, job.node),
                command: job.command.clone(),
                text: streams.map(|stream| stream.trim_end()).join("\n"),
            });
        }
        excerpts
    }

    /// What a host reported of its parts after a boot in the reboot test, if it came back.
    pub fn of_boot(boot: &Boot) -> Vec<Self> {
        match &boot.end {
            BootEnd::Ready { recount, .. } => recount.records.iter().map(Self::of_output).collect(),
            _ => Vec::new(),
        }
    }

    /// The output of one probe, given as an entry of a host's evidence.
    pub fn of_output((probe_id, output): (&String, &CommandOutput)) -> Self {
        let end = if let CommandEnd::Exited(status) = output.end {
            format!("exit {status}")
        } else {
            json!(output.end).to_string()
        };
        Self {
            title: format!("{probe_id}, {end}"),
            command: output.command.replace("$SUDO", "sudo"),
            text: format!("{}{}", output.stdout, output.stderr),
        }
    }

    /// The evidence for a finding of a preflight check. `bmc` comes with the BMC's address.
    ///
    /// This is the records that the finding names. If there are none, it is why the device could
    /// not be reached, or else the records that mention the finding's subject or value.
    pub fn of_reading(
        finding: &Finding,
        bmc: Option<(&BmcEvidence, String)>,
        host: Option<&HostEvidence>,
    ) -> Vec<Self> {
        let bmc = bmc.map(|(evidence, address)| BmcRecords { evidence, address });
        let records = DeviceRecords { bmc, host };

        let mut excerpts: Vec<Self> = finding
            .evidence
            .iter()
            .filter_map(|id| records.find(id))
            .collect();
        if excerpts.is_empty() && finding.check.is_reach() {
            excerpts = records.connection_failures();
        }
        if excerpts.is_empty() {
            excerpts = records.mentioning(finding);
        }
        excerpts
    }

    /// Cuts a long text down to the lines around each mention of the finding's subject or value.
    /// If nothing mentions them, the first and last lines are kept.
    pub fn shortened(self, finding: &Finding) -> Self {
        let lines: Vec<&str> = self.text.trim_end().lines().collect();
        let mentions = lines_mentioning(&lines, finding);

        let mut text = String::new();
        let mut omitted = 0;
        for (index, line) in lines.iter().enumerate() {
            if is_line_kept(index, lines.len(), &mentions) {
                text += &omission_note(omitted);
                omitted = 0;
                text.extend(line.chars().take(MAX_LINE_LENGTH));
                text.push('\n');
            } else {
                omitted += 1;
            }
        }
        text += &omission_note(omitted);
        Self { text, ..self }
    }

    /// The excerpt as a text file that is safe to show in a terminal.
    pub fn to_text(&self) -> String {
        let text = format!("# {}\n$ {}\n\n{}", self.title, self.command, self.text);
        text.lines().map(|line| printable(line) + "\n").collect()
    }
}

/// Everything that one device answered in one preflight.
struct DeviceRecords<'a> {
    bmc: Option<BmcRecords<'a>>,
    host: Option<&'a HostEvidence>,
}

impl DeviceRecords<'_> {
    /// The record with this probe id or Redfish path.
    fn find(&self, id: &str) -> Option<Excerpt> {
        if let Some(host) = self.host
            && let Some(record) = host.records.get_key_value(id)
        {
            return Some(Excerpt::of_output(record));
        }
        self.bmc.as_ref()?.find(id)
    }

    /// Why the BMC or the host could not be reached.
    fn connection_failures(&self) -> Vec<Excerpt> {
        let bmc_failure = self
            .bmc
            .as_ref()
            .and_then(|bmc| bmc.evidence.failure.as_ref());
        let host_failure = self.host.and_then(|host| host.failure.as_ref());

        let mut excerpts = Vec::new();
        for failure in [bmc_failure, host_failure].into_iter().flatten() {
            excerpts.push(Excerpt {
                title: format!("the connection to {}", failure.hop),
                command: String::new(),
                text: failure.detail.clone(),
            });
        }
        excerpts
    }

    /// The first few records that mention the finding's subject or, failing that, its value.
    fn mentioning(&self, finding: &Finding) -> Vec<Excerpt> {
        for term in search_terms(finding) {
            let found: Vec<Excerpt> = self
                .all()
                .filter(|excerpt| excerpt.text.contains(term))
                .take(MAX_GUESSED_RECORDS)
                .collect();
            if !found.is_empty() {
                return found;
            }
        }
        Vec::new()
    }

    /// Every record, starting with the BMC's. Each is formatted only when it is reached.
    fn all(&self) -> impl Iterator<Item = Excerpt> {
        let from_bmc = self.bmc.iter().flat_map(BmcRecords::all);
        let host_records = self.host.iter().flat_map(|host| &host.records);
        from_bmc.chain(host_records.map(Excerpt::of_output))
    }
}

/// A BMC's answers, with the address that a command to repeat a request needs.
struct BmcRecords<'a> {
    evidence: &'a BmcEvidence,
    address: String,
}

impl BmcRecords<'_> {
    /// The resource at `path`, whether it was fetched by itself or came expanded inside another.
    fn find(&self, path: &str) -> Option<Excerpt> {
        for (requested, exchange) in &self.evidence.records {
            if resource_path(requested) == resource_path(path) {
                return Some(self.reply_excerpt(requested, &exchange.reply));
            }
        }
        for exchange in self.evidence.records.values() {
            if let Some(body) = find_expanded(exchange.body(), path) {
                return Some(self.excerpt(path, "expanded", format!("{body:#}")));
            }
        }
        None
    }

    fn all(&self) -> impl Iterator<Item = Excerpt> {
        let records = self.evidence.records.iter();
        records.map(|(path, exchange)| self.reply_excerpt(path, &exchange.reply))
    }

    fn reply_excerpt(&self, path: &str, reply: &Reply) -> Excerpt {
        match reply {
            Reply::Http { status, body } => {
                self.excerpt(path, &format!("HTTP {status}"), format!("{body:#}"))
            }
            Reply::None { why } => self.excerpt(path, "no answer", why.clone()),
            Reply::Command(output) => Excerpt::of_output((&path.to_owned(), output)),
        }
    }

    fn excerpt(&self, path: &str, result: &str, text: String) -> Excerpt {
        let url = format!("https://{}{path}", self.address);
        Excerpt {
            title: format!("GET {path}, {result}"),
            command: shell::join(["curl", "-k", "-u", "USER", &url]),
            text,
        }
    }
}

/// A Redfish path without its query, its fragment or a trailing slash.
fn resource_path(path: &str) -> &str {
    let end = path.find(['?', '#']).unwrap_or(path.len());
    path[..end].trim_end_matches('/')
}

/// Searches a body, at any depth, for the resource at `path`.
fn find_expanded<'a>(body: &'a Value, path: &str) -> Option<&'a Value> {
    // An object that holds nothing but an `@odata.id` is only a link to the resource.
    if let Some(own_path) = body["@odata.id"].as_str()
        && resource_path(own_path) == resource_path(path)
        && body.members().count() > 1
    {
        return Some(body);
    }
    body.children().find_map(|child| find_expanded(child, path))
}

/// What to look for in raw evidence: first the finding's subject, and then its observed value.
fn search_terms(finding: &Finding) -> impl Iterator<Item = &str> {
    [finding.subject.as_deref(), finding.observed.as_deref()]
        .into_iter()
        .flatten()
        .filter(|term| term.len() >= MIN_SEARCH_TERM_LENGTH)
}

/// The indices of the first few lines that mention the finding's subject or else its value.
fn lines_mentioning(lines: &[&str], finding: &Finding) -> Vec<usize> {
    for term in search_terms(finding) {
        let indices: Vec<usize> = (0..lines.len())
            .filter(|&index| lines[index].contains(term))
            .take(MAX_MENTIONS)
            .collect();
        if !indices.is_empty() {
            return indices;
        }
    }
    Vec::new()
}

fn is_line_kept(index: usize, line_count: usize, mentions: &[usize]) -> bool {
    if line_count <= MAX_LINES {
        return true;
    }
    if mentions.is_empty() {
        let lines_from_end = MAX_LINES - LINES_FROM_START;
        return index < LINES_FROM_START || index >= line_count - lines_from_end;
    }
    // The mentions share the allowance of lines equally.
    let context = MAX_LINES / mentions.len() / 2;
    mentions
        .iter()
        .any(|mention| mention.abs_diff(index) <= context)
}

/// The line that stands in for omitted lines, or nothing if there are none.
fn omission_note(omitted: usize) -> String {
    if omitted == 0 {
        String::new()
    } else {
        format!("[{} left out]\n", count(omitted, "line"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Shortens the lines `line 0.` to `line 99.` for a finding about `subject`.
    fn shortened(subject: &str) -> Vec<String> {
        let excerpt = Excerpt {
            title: String::new(),
            command: String::new(),
            text: (0..100).map(|number| format!("line {number}.\n")).collect(),
        };
        let finding = Finding::fail("", "").subject(subject);
        excerpt
            .shortened(&finding)
            .text
            .lines()
            .map(String::from)
            .collect()
    }

    #[test]
    fn a_long_text_keeps_the_lines_around_a_mention() {
        let lines = shortened("line 50.");
        assert_eq!(lines[..2], ["[26 lines left out]", "line 26."]);
        assert_eq!(lines[49..], ["line 74.", "[25 lines left out]"]);
    }

    #[test]
    fn a_long_text_with_no_mention_keeps_its_start_and_its_end() {
        let lines = shortened("GPU 3");
        assert_eq!(
            lines[11..14],
            ["line 11.", "[52 lines left out]", "line 64."]
        );
        assert_eq!(lines.last().unwrap(), "line 99.");
    }
}
