//! Turns what people type into what an inventory may hold.
//!
//! [`tidy_records`] has `roles` decide what each record is, by the words that `signs` finds in it
//! and that `vocabulary` lists. It takes those that are bringup's devices through `values`
//! (placeholders, addresses, rack units, and damage done by spreadsheets) and `names`, and then
//! compares them with each other. `equipment` has the rules for PDUs and CDUs. Whatever is assumed,
//! changed in meaning or left out is reported as a problem.

mod equipment;
mod names;
mod roles;
mod signs;
mod values;
mod vocabulary;

use indexmap::IndexMap;

use self::roles::RoleDecision;
pub use self::roles::guess_role;
use super::options::ImportOptions;
use super::record::{DeviceRecord, Field};
use super::result::{Import, OtherEquipment};
use crate::config::lint_check::LintCheck;
use crate::config::problem::Problem;

/// Tidies every record of an import. Removes other equipment, and what `--role` says to skip.
pub(super) fn tidy_records(import: &mut Import, options: &ImportOptions) {
    let records = std::mem::take(&mut import.records);
    let decisions = roles::decide_roles(&records, options);
    let mut omissions = Omissions::default();
    for (mut record, decision) in records.into_iter().zip(decisions) {
        // Mistakes in a device that is left out do not matter.
        match decision {
            RoleDecision::Skip => omissions.note(&record, "it was left out, as --role asks".into()),
            RoleDecision::OtherEquipment(clue) if !options.leaves_out_other_equipment => {
                omissions.note(&record, clue.why_import_would_leave_out());
                record.take(Field::Role);
                keep(record, &roles::RoleChoice::Unknown, options, import);
            }
            RoleDecision::OtherEquipment(clue) => {
                omissions.note(&record, clue.why_left_out(&record, options));
                let name = record.get(Field::Name).and_then(names::to_valid_name);
                import.left_out.push(OtherEquipment {
                    name: name.map(|name| name.to_string()),
                    kind: clue.sign.kind.noun(),
                    word: clue.sign.word,
                });
            }
            RoleDecision::Keep(role) => keep(record, &role, options, import),
        }
    }
    import.problems.extend(omissions.0.into_values().flatten());
    equipment::join_repeated_rows(&mut import.records);
    equipment::qualify_repeated_names(&mut import.records, &mut import.problems);
    names::keep_names_distinct(&mut import.records, &mut import.problems);
    equipment::settle_served_racks(&mut import.records, &mut import.problems);
    // A file that is only checked becomes no inventory, so nothing will be asked of its devices.
    if options.leaves_out_other_equipment {
        equipment::warn_of_protocol(&import.records, &mut import.problems);
    }
    values::warn_of_lost_zeros(&import.records, &mut import.problems);
}

fn keep(
    mut record: DeviceRecord,
    role: &roles::RoleChoice,
    options: &ImportOptions,
    import: &mut Import,
) {
    let mut problems = Vec::new();
    if role.role().is_facility_equipment() {
        equipment::fit_to_equipment(&mut record);
    }
    equipment::settle_feed(&mut record, role.role(), &mut problems);
    values::clean_values(&mut record, &mut problems);
    roles::set_role(&mut record, role, &mut problems);
    values::parse_rack_units(&mut record, &mut problems);
    names::settle_names(&mut record, options, &mut problems);
    // The problems are labelled last, because the device may only now have its name.
    for problem in problems {
        import
            .problems
            .push(problem.for_devices(record.get(Field::Name)));
    }
    import.records.push(record);
}

/// The warnings about what was left out, by their messages. Named devices that were left out for
/// the same reason share one warning, since a large sheet has hundreds of them.
#[derive(Default)]
struct Omissions(IndexMap<String, Vec<Problem>>);

impl Omissions {
    fn note(&mut self, record: &DeviceRecord, message: String) {
        let warning = record.place.warn(LintCheck::Skipped, &message);
        let warnings = self.0.entry(message).or_default();
        let Some(name) = record.get(Field::Name) else {
            warnings.push(warning);
            return;
        };
        match warnings.iter_mut().find(|known| !known.devices.is_empty()) {
            Some(shared) => shared.devices.push(name.into()),
            None => warnings.push(warning.for_devices([name])),
        }
    }
}
