//! `bringup completions`, `man` and `schema`: bringup's own description, for shells, man and editors.

use std::path::Path;

use clap_complete::Shell;
use serde_json::json;

use super::context::Context;
use super::judged::own;
use super::{CommandResult, Error, Exit, command_line, output};
use crate::config::schema::Input;
use crate::model::SCHEMA;
use crate::platform;

pub fn completions(shell: Shell, context: &Context) -> CommandResult {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_line(), "bringup", &mut script);
    context
        .write(&String::from_utf8_lossy(&script))
        .and(Ok(Exit::Pass))
}

pub fn schema(input: Input, context: &Context) -> CommandResult {
    output::json(context.output.as_deref(), &input.schema(&platform::names())).and(Ok(Exit::Pass))
}

pub fn man(context: &Context) -> CommandResult {
    let mut bringup = command_line().disable_help_subcommand(true);
    bringup.build();
    let Some(folder) = &context.output else {
        return context
            .write(&String::from_utf8_lossy(&page(&bringup)?))
            .and(Ok(Exit::Pass));
    };
    std::fs::create_dir_all(folder)
        .map_err(|error| Error::Own(format!("cannot make {}: {error}", folder.display())))?;
    write_pages(&bringup, folder)?;
    let text = || {
        format!(
            "Wrote a page for each command under {}.\n",
            folder.display()
        )
    };
    context
        .tell(&json!({"schema": SCHEMA, "folder": folder}), text)
        .and(Ok(Exit::Pass))
}

fn write_pages(command: &clap::Command, folder: &Path) -> Result<(), Error> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    output::whole(
        &folder.join(format!("{name}.1")),
        &page(command)?,
        output::ANYONE,
        output::IfThere::Replace,
    )?;
    command
        .get_subcommands()
        .try_for_each(|inner| write_pages(inner, folder))
}

fn page(command: &clap::Command) -> Result<Vec<u8>, Error> {
    let (mut roff, source) = (Vec::new(), concat!("bringup ", env!("CARGO_PKG_VERSION")));
    clap_mangen::Man::new(command.clone())
        .source(source)
        .render(&mut roff)
        .map_err(own)?;
    // clap_mangen has its own name for what follows the options.
    Ok(String::from_utf8_lossy(&roff)
        .replace(".SH EXTRA\nExamples:\n", ".SH EXTRA\n")
        .replace(".SH EXTRA", ".SH EXAMPLES")
        .into())
}
