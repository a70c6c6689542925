//! The command line: one file for each command.

mod accept;
mod acknowledge;
mod baseline;
mod bios;
mod bmc;
mod bundle;
mod change;
mod checks;
mod collect;
mod context;
mod describe;
mod drift;
mod error;
mod examples;
mod export;
mod facts;
mod firmware;
mod image;
mod import;
mod init;
mod inspect;
mod installs;
mod inventory;
mod journal;
mod judged;
mod lint;
mod long_runs;
mod note;
mod output;
mod power;
mod preflight;
mod progress;
mod provision;
mod report;
mod runs;
mod show;
mod sign;
mod sim;
mod trust;
mod verify;
mod waive;
mod which;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::context::Context;
use self::error::{CommandResult, Error, Exit};
use crate::config::schema::Input;

/// Takes bare-metal GPU racks from delivery to signed acceptance, over Redfish and SSH.
#[derive(Parser)]
#[command(name = "bringup", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    /// Check devices against their baselines, and their health. Changes nothing
    Preflight(preflight::Args),
    /// Run a playbook's tests under load, and judge them against its limits
    Accept(accept::Args),
    /// Show what has changed since an earlier run, and whether anyone meant it
    Drift(drift::Args),
    /// Show and switch power, and choose the next boot
    #[command(subcommand)]
    Power(power::Command),
    /// Show BIOS settings, and bring them to the baseline
    #[command(subcommand)]
    Bios(bios::Command),
    /// Show firmware, bring it to the baseline, and roll it back
    #[command(subcommand)]
    Firmware(firmware::Command),
    /// Render, build and serve what hosts are installed from
    #[command(subcommand)]
    Image(image::Command),
    /// Erase the hosts' boot disks, install their image, and run preflight
    Provision(provision::Args),
    /// Reset BMCs, replace their passwords, and switch locator LEDs
    #[command(subcommand)]
    Bmc(bmc::Command),
    /// Show who changed what, and when
    Journal(journal::Args),
    /// Judge tool output that someone sent
    Inspect(inspect::Args),
    /// Show what devices say of themselves, without judging it
    Facts(facts::Args),
    /// Judge a saved run again, offline
    Report(report::Args),
    /// Let one finding stand, on one machine and for a time
    Waive(waive::Args),
    /// List the waivers
    Waivers,
    /// Give an open finding an owner, or record what was done about it
    Note(note::Args),
    /// Pack a run's inputs, evidence and verdicts into one signed file
    Sign(sign::Args),
    /// Check a signed record, and judge its evidence again, offline
    Verify(verify::Args),
    /// Pack what a vendor needs to take one device back
    Bundle(bundle::Args),
    /// Hand the nodes over to Slurm, Kubernetes, Ansible or Prometheus. One that did not pass is drained
    Export(export::Args),
    /// Draft a baseline
    #[command(subcommand)]
    Baseline(baseline::Command),
    /// Make an inventory from a vendor's sheet, find its faults, and list its devices
    #[command(subcommand)]
    Inventory(inventory::Command),
    /// Show and tag saved runs; follow, resume, abort or repeat an acceptance run
    #[command(subcommand)]
    Runs(runs::Command),
    /// List the checks
    Checks,
    /// Show and accept BMC certificates and SSH host keys
    #[command(subcommand)]
    Trust(trust::Command),
    /// Stop warning about the event log entries that the latest run saw
    Acknowledge(acknowledge::Args),
    /// Run the simulator on its own, plant faults in it, or reset it
    #[command(subcommand)]
    Sim(sim::Command),
    /// Write out the example inventories, baselines, playbooks, images and mocks, to edit
    Init(init::Args),
    /// Give the JSON Schema of an input file, for an editor
    Schema {
        /// The kind of file
        input: Input,
    },
    /// Give a shell's completion script
    Completions {
        /// Whose script
        shell: clap_complete::Shell,
    },
    /// Give the man page, or write every command's to a folder (-o)
    Man,
}

fn command_line() -> clap::Command {
    examples::add(Cli::command())
}

pub fn main() -> ExitCode {
    let Cli { command, context } =
        Cli::from_arg_matches(&command_line().get_matches()).unwrap_or_else(|error| error.exit());
    progress::show_logs(context.verbose);
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| Error::Own(format!("cannot start: {error}")));
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(run(command, &context));
        // A name lookup cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(Error::report).into()
}

async fn run(command: Command, context: &Context) -> CommandResult {
    context.check_format(match &command {
        Command::Runs(command) => command.gives_verdict(),
        Command::Accept(args) => !args.dry_run,
        other => matches!(
            other,
            Command::Preflight(_) | Command::Report(_) | Command::Inspect(_) | Command::Drift(_)
        ),
    })?;
    // These make a folder or an inventory, and guard it themselves.
    if !matches!(
        command,
        Command::Image(image::Command::Render(_) | image::Command::Build(_))
            | Command::Export(_)
            | Command::Man
            | Command::Inventory(inventory::Command::Import(_))
    ) {
        context.check_output()?;
    }
    match command {
        Command::Preflight(args) => preflight::run(args, context).await,
        Command::Accept(args) => accept::run(args, context).await,
        Command::Power(command) => power::run(command, context).await,
        Command::Bios(command) => bios::run(command, context).await,
        Command::Firmware(command) => firmware::run(command, context).await,
        Command::Image(command) => image::run(command, context).await,
        Command::Provision(args) => provision::run(args, context).await,
        Command::Bmc(command) => bmc::run(command, context).await,
        Command::Journal(args) => journal::run(args, context),
        Command::Inspect(args) => inspect::run(&args, context),
        Command::Facts(args) => facts::run(args, context).await,
        Command::Report(args) => report::run(&args, context),
        Command::Drift(args) => drift::run(args, context).await,
        Command::Waive(args) => waive::run(&args, context),
        Command::Waivers => waive::list(context),
        Command::Note(args) => note::run(args, context),
        Command::Sign(args) => sign::run(&args, context),
        Command::Verify(args) => verify::run(&args, context),
        Command::Bundle(args) => bundle::run(&args, context),
        Command::Export(args) => export::run(args, context),
        Command::Baseline(command) => baseline::run(command, context).await,
        Command::Inventory(command) => inventory::run(command, context),
        Command::Runs(command) => runs::run(command, context).await,
        Command::Checks => checks::run(context),
        Command::Trust(command) => trust::run(command, context),
        Command::Acknowledge(args) => acknowledge::run(&args, context),
        Command::Sim(command) => sim::run(command, context).await,
        Command::Init(args) => init::run(&args, context),
        Command::Schema { input } => describe::schema(input, context),
        Command::Completions { shell } => describe::completions(shell, context),
        Command::Man => describe::man(context),
    }
}

#[test]
fn no_two_arguments_share_a_name() {
    fn check(command: &clap::Command, globals: &[clap::Id]) {
        assert!(
            command
                .get_arguments()
                .all(|argument| !globals.contains(argument.get_id())),
            "{}",
            command.get_name()
        );
        command
            .get_subcommands()
            .for_each(|inner| check(inner, globals));
    }
    let cli = command_line();
    let globals: Vec<_> = cli
        .get_arguments()
        .map(|argument| argument.get_id().clone())
        .collect();
    cli.get_subcommands()
        .for_each(|command| check(command, &globals));
    cli.debug_assert();
}
