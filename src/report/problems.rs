//! Problems in input files, each with its file and line in the form that editors can jump to.

use super::layout::{hanging, status_label};
use crate::config::problem::Problem;
use crate::model::range::fold;
use crate::model::text::printable;

/// For each problem, a line with its status, its place and its devices, and then its message.
pub fn render(problems: &[Problem]) -> String {
    let mut text = String::new();
    for problem in problems {
        let status = status_label(problem.status);
        let place = printable(&problem.place.to_string());
        let devices = printable(&fold(&problem.devices));
        let heading = format!("{status}  {place}  {devices}");

        text += heading.trim_end();
        text.push('\n');
        text += &hanging("  ", &problem.message);
    }
    text
}
