//! Turns what people type into what an inventory may hold.
//!
//! [`tidy_records`] takes each record through `values` (placeholders, addresses, rack units, and
//! damage done by spreadsheets), `roles` and `names`, and then compares the records with each
//! other. Whatever is assumed, changed in meaning or left out is reported as a problem.

mod names;
mod roles;
mod values;

use self::roles::RoleDecision;
pub use self::roles::guess_role;
use super::options::ImportOptions;
use super::record::Field;
use super::result::Import;
use crate::config::lint_check::LintCheck;

/// Tidies every record of an import, and removes those that `--role` says to skip.
pub(super) fn tidy_records(import: &mut Import, options: &ImportOptions) {
    for mut record in std::mem::take(&mut import.records) {
        let mut problems = Vec::new();
        values::clean_values(&mut record, &mut problems);
        let decision = roles::settle_role(&mut record, options, &mut problems);
        match decision {
            RoleDecision::Keep => {
                values::parse_rack_units(&mut record, &mut problems);
                names::settle_names(&mut record, options, &mut problems);
            }
            RoleDecision::Skip => {
                // Mistakes in a device that is skipped do not matter.
                let message = "it was left out, as --role asks";
                problems = vec![record.place.warn(LintCheck::Skipped, message)];
            }
        }
        // The problems are labelled last, because the device may only now have its name.
        for problem in problems {
            import
                .problems
                .push(problem.for_devices(record.get(Field::Name)));
        }
        if decision == RoleDecision::Keep {
            import.records.push(record);
        }
    }
    names::keep_names_distinct(&mut import.records, &mut import.problems);
    values::warn_of_lost_zeros(&import.records, &mut import.problems);
}
