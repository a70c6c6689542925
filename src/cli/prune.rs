//! `bringup runs prune`, which removes the old runs that nothing relies on.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::context::Context;
use super::exit::{CommandResult, Exit};
use crate::app::change::ChangeMode;
use crate::app::prune::prune;
use crate::report;

/// The arguments of `bringup runs prune`.
#[derive(clap::Args)]
pub struct PruneArgs {
    /// Remove only runs that began longer ago than this, such as 90d or 6mo, or before this date
    #[arg(long, value_name = "TIME", value_parser = parse_cutoff)]
    older_than: Timestamp,
    /// Show what would be removed and what is kept, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

/// Runs `bringup runs prune`.
pub async fn run(args: PruneArgs, context: &Context) -> CommandResult {
    let mode = ChangeMode::from_flags(args.dry_run, args.yes);
    let plan = prune(&context.site(), &context.terminal(), args.older_than, mode).await?;
    context.show(&plan, || report::prune::text(&plan, context.is_verbose()))?;
    Ok(Exit::Pass)
}

fn parse_cutoff(text: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now();
    match cutoff(text, now) {
        Some(time) if time <= now => Ok(time),
        Some(_) => Err("that is in the future"),
        None => Err("give a time such as 30min, 12h, 90d, 6mo or 1y, or a date such as 2027-03-31"),
    }
}

/// The moment that `text` names. A date stands for its start in UTC.
fn cutoff(text: &str, now: Timestamp) -> Option<Timestamp> {
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    if let Ok(date) = text.parse::<Date>() {
        return Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp());
    }
    // `3m` is three minutes, but whoever writes it probably means months.
    if text.ends_with(['m', 'M']) {
        return None;
    }
    let age: Span = text.parse().ok()?;
    let then = now.to_zoned_datetime(TimeZone::UTC).checked_sub(age).ok()?;
    Some(then.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cutoff_is_an_age_or_a_date() {
        let now: Timestamp = "2027-03-31T12:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("0s", Some("2027-03-31T12:00:00Z")),
            ("30d", Some("2027-03-01T12:00:00Z")),
            ("2 weeks", Some("2027-03-17T12:00:00Z")),
            ("1mo", Some("2027-02-28T12:00:00Z")),
            ("2027-01-15", Some("2027-01-15T00:00:00Z")),
            ("3m", None),
            ("30", None),
            ("99999y", None),
        ] {
            let found = cutoff(text, now).map(|time| time.to_string());
            assert_eq!(found.as_deref(), expected, "{text}");
        }
    }
}
