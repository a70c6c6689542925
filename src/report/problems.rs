//! Problems in input files, each at its place, in the form that editors can jump to.

use super::layout::{coloured, hanging};
use crate::config::problem::Problem;
use crate::model::range::fold;
use crate::model::text::printable;

pub fn render(problems: &[Problem]) -> String {
    let each = problems.iter().map(
        |Problem {
             status,
             place,
             devices,
             message,
             ..
         }| {
            let stamp = coloured(*status, &status.to_string().to_uppercase());
            let head = format!(
                "{stamp}  {}  {}",
                printable(&place.to_string()),
                printable(&fold(devices))
            );
            format!("{}\n{}", head.trim_end(), hanging("  ", message))
        },
    );
    each.collect()
}
