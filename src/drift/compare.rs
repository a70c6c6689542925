//! One device against what was known of it.

use super::known::{List, is_replacement};
use super::sources::{BOOT, LINK_COUNTERS, NO_SERIAL, NONE};
use super::{BIOS, Before, CHECKS, COUNTERS, FIRMWARE, SHAPE, SOFTWARE, Source};
use crate::config::pin::Pin;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::reading::Unread;
use crate::model::text::count;
use crate::model::units::finite;
use crate::model::version;

struct Change<'a> {
    source: &'a Source,
    name: &'a str,
    /// None where the thing was not there, or is not.
    was: Option<&'a str>,
    now: Option<&'a str>,
    pin: Option<&'a Pin>,
}

pub fn device(sources: &[Source], before: &Before) -> Vec<Finding> {
    let (mut changes, mut findings, nothing) = (Vec::new(), Vec::new(), List::default());
    for source in sources {
        let (changed, unread) =
            differences(source, before.known.0.get(source.name).unwrap_or(&nothing));
        changes.extend(changed);
        findings.extend(unread.map(|unread| Finding {
            check: source.check,
            ..Finding::from(unread).subject(source.name)
        }));
    }
    let has_rebooted = changes.iter().any(|change| change.source.name == BOOT);
    let has_other_parts = changes.iter().any(|change| {
        [check_ids::DRIFT_PARTS, SHAPE].contains(&change.source.check)
            && !change.is_the_same_memory()
    });
    let meant: Vec<(&Change<'_>, String)> = changes
        .iter()
        .filter_map(|change| Some((change, change.purpose(before)?)))
        .collect();
    for change in changes.iter().filter(|change| change.source.name != BOOT) {
        // One version shows in several places: in the BMC's inventory, on the host, and in packages' names.
        let purpose = meant
            .iter()
            .find(|(other, _)| std::ptr::eq(*other, change))
            .or(meant.iter().find(|(other, _)| change.mirrors(other)));
        let finding = match (change.source.check, purpose) {
            // A part takes its counters with it, and has a finding of its own.
            (COUNTERS, _) if change.now.is_none() && has_other_parts => None,
            (COUNTERS, _) => change.growth(has_rebooted),
            (SHAPE, _) if change.is_the_same_memory() => None,
            (check_ids::DRIFT_PARTS, _) => change.of_a_part(before),
            (_, Some((_, why))) => Some(Finding::pass(why)),
            _ => Some(
                change.side_effect(
                    meant
                        .iter()
                        .any(|(meant, _)| meant.source.check == FIRMWARE),
                ),
            ),
        };
        findings.extend(finding.map(|finding| change.describe(finding)));
    }
    for (check, _) in CHECKS
        .iter()
        .filter(|(check, _)| sources.iter().any(|source| source.check == *check))
    {
        let compared = sources
            .iter()
            .filter(|source| source.check == *check)
            .map(|source| source.items.len())
            .sum();
        let finding = if compared == 0 {
            Finding::skipped("the device reports none")
        } else {
            Finding::pass("nothing has changed")
        };
        let is_quiet = findings.iter().all(|finding| finding.check != *check);
        findings.extend(is_quiet.then(|| Finding {
            check: *check,
            ..finding.observed(count(compared, "value"))
        }));
    }
    findings.sort_by_key(|finding| CHECKS.iter().position(|(check, _)| *check == finding.check));
    findings
}

/// With the reason that more may have changed, if there is one.
fn differences<'a>(source: &'a Source, known: &'a List) -> (Vec<Change<'a>>, Option<Unread>) {
    let (mut changes, mut unread) = (Vec::new(), source.gap.clone());
    let unknown_then = || {
        Unread::new("it could not be read in the earlier run")
            .remedy("compare with another run, or run drift again")
    };
    for (name, item) in &source.items {
        let change = |was, now| Change {
            source,
            name,
            was,
            now: Some(now),
            pin: item.pin.as_ref(),
        };
        match (known.items.get(name), &item.value) {
            (_, Err(why)) => _ = unread.get_or_insert(why.clone()),
            (Some(Some(was)), Ok(now)) => {
                changes.extend((was != now).then(|| change(Some(was.as_str()), now.as_str())))
            }
            (None, Ok(now)) if known.is_whole => changes.push(change(None, now)),
            _ => _ = unread.get_or_insert_with(unknown_then),
        }
    }
    let gone = known
        .items
        .iter()
        .filter(|(name, _)| source.gap.is_none() && !source.items.contains_key(*name));
    changes.extend(gone.map(|(name, was)| Change {
        source,
        name,
        was: was.as_deref(),
        now: None,
        pin: None,
    }));
    (
        changes,
        unread.or_else(|| (!known.is_whole).then(unknown_then)),
    )
}

impl Change<'_> {
    fn describe(&self, finding: Finding) -> Finding {
        let [was, now] = [self.was, self.now].map(|value| value.unwrap_or("not there"));
        Finding {
            check: self.source.check,
            was: Some(was.into()),
            ..finding.subject(self.name).observed(now)
        }
    }

    /// Each kernel keeps a little more or less of it for itself.
    fn is_the_same_memory(&self) -> bool {
        let [was, now] = [self.was, self.now].map(|size| finite(size?.strip_suffix(" GiB")?));
        was.zip(now)
            .is_some_and(|(was, now)| (was - now).abs() <= (was / 100.0).max(1.0))
    }

    fn is_pinned(&self, value: Option<&str>) -> Option<bool> {
        Some(value.is_some_and(|value| self.pin.and_then(|pin| pin.allows(value)) == Some(true)))
            .filter(|_| self.pin.is_some())
    }

    /// Why it was meant, if it was.
    fn purpose(&self, before: &Before) -> Option<String> {
        let is_it = |to: &str| {
            self.now
                .is_some_and(|now| now == to || version::same(now, to))
        };
        let journalled = before
            .meant
            .iter()
            .rfind(|meant| meant.name == self.name && is_it(&meant.to));
        let reaches_its_pin =
            (self.is_pinned(self.was), self.is_pinned(self.now)) == (Some(false), Some(true));
        journalled
            .map(|meant| format!("change {} meant it", meant.change))
            .or(reaches_its_pin.then(|| "it brings the device to its baseline".into()))
    }

    fn mirrors(&self, meant: &Self) -> bool {
        let shows = |own: Option<&str>, other: Option<&str>| match own.zip(other) {
            Some((own, other)) if self.source.check == SOFTWARE => {
                own.contains(other) && other.contains('.')
            }
            Some((own, other)) => version::same(own, other),
            None => false,
        };
        let is_a_version = [FIRMWARE, SOFTWARE].contains(&self.source.check)
            && self.source.check == meant.source.check;
        is_a_version
            && self.is_pinned(self.now) != Some(false)
            && shows(self.now, meant.now)
            && shows(self.was, meant.was)
    }

    fn side_effect(&self, was_flashed: bool) -> Finding {
        let remedy = match self.source.check {
            BIOS if self.pin.is_some() => "put it back with `bringup bios apply DEVICE --reboot`",
            FIRMWARE if self.pin.is_some() => {
                "find out who changed it; `bringup firmware update DEVICE` puts it back"
            }
            _ if self.pin.is_some() => "find out what changed it, and put it back",
            _ => "put it back or, if it is wanted, compare with this run from now on",
        };
        let finding = match (self.is_pinned(self.now), self.was.zip(self.now)) {
            (Some(true), _) => Finding::warn(
                "it has changed, within what its pin allows",
                "narrow the pin, if that should not happen",
            ),
            (_, None) if was_flashed && self.source.check == BIOS => Finding::warn(
                "the new firmware has other settings than the old",
                "see whether any needs a pin",
            ),
            _ => Finding::fail("it has changed, and nobody meant it to", remedy),
        };
        Finding {
            expected: self.pin.map(ToString::to_string),
            ..finding
        }
    }

    fn of_a_part(&self, before: &Before) -> Option<Finding> {
        let retest = match &before.accepted_in {
            Some(run) => {
                format!("retest what it took part in, and no more, with `bringup runs rerun {run}`")
            }
            None => "test it with `bringup accept DEVICE`, and then its rack".into(),
        };
        Some(match (self.was, self.now) {
            (Some(was), Some(now)) if is_replacement(was, now) => Finding::fail(
                "a part was replaced, which voids the device's acceptance, its waivers and its rack's results",
                retest,
            ),
            (None, _) => Finding::fail(
                "a part has been added, and has not been tested",
                "test it with `bringup accept DEVICE`",
            ),
            (Some(NONE | NO_SERIAL), Some(_)) | (_, Some(NO_SERIAL)) => Finding::unknown(
                "one of the two runs was given no serial for it",
                "compare with another run, or run drift again",
            ),
            _ => Finding::fail("a part is gone", "see `bringup preflight DEVICE`"),
        })
    }

    fn growth(&self, has_rebooted: bool) -> Option<Finding> {
        let starts_again = has_rebooted && !self.name.ends_with("media errors");
        let was = self
            .was
            .and_then(finite)
            .filter(|_| !starts_again)
            .unwrap_or(0.0);
        let remedy = "see `bringup preflight DEVICE`; a link may need its cable or optics changed";
        let Some(now) = self.now.and_then(finite) else {
            return Some(Finding::unknown(
                "an error counter can no longer be read",
                "see `bringup preflight DEVICE`",
            ));
        };
        if starts_again && self.source.name == LINK_COUNTERS {
            return (now > 1.0).then(|| {
                Finding::warn(
                    "it has counted errors since the boot, perhaps only as the link came up",
                    remedy,
                )
            });
        }
        (now > was).then(|| Finding::fail("an error counter grew", remedy))
    }
}
