//! The command line: arguments, prompts, printing and exit codes. The work itself is in `app`.
//!
//! Each command has a file with its arguments and a `run` function, which calls a job in `app`,
//! prints the result through the [`Context`], and returns an [`Exit`]. `args` has the arguments
//! that several commands share. While a job runs, `terminal` answers its questions and `progress`
//! shows its events, both on stderr, so that stdout holds only the result.

mod accept;
mod acknowledge;
mod args;
mod attest;
mod baseline;
mod bios;
mod bmc;
mod bundle;
mod capture;
mod change;
mod checks;
mod context;
mod countersign;
mod describe;
mod drift;
mod examples;
mod exit;
mod export;
mod facts;
mod firmware;
mod image;
mod import;
mod init;
mod inspect;
mod inventory;
mod journal;
mod lint;
mod note;
mod output;
mod platform;
mod power;
mod preflight;
mod progress;
mod provision;
mod prune;
mod report;
mod runs;
mod sign;
mod sim;
mod status;
mod swap;
mod terminal;
mod toolkit;
mod trust;
mod verdict;
mod verify;
mod waive;
mod worklist;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::context::Context;
use self::exit::{CommandResult, Exit};
use crate::app::error::AppError;
use crate::config::schema::InputKind;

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
    /// Show where each rack stands, who is holding it up, and what to run next. Contacts nothing
    Status(status::StatusArgs),
    /// Check that devices are healthy and match their baselines. Changes nothing
    Preflight(preflight::PreflightArgs),
    /// Run a playbook's tests under load, and judge the results against its limits
    Accept(accept::AcceptArgs),
    /// Check which test programs the nodes have, and copy a toolkit of them there
    #[command(subcommand)]
    Toolkit(toolkit::ToolkitCommand),
    /// Show what has changed since an earlier run, and whether bringup made the change
    Drift(drift::DriftArgs),
    /// Show and switch power, and choose where the next boot comes from
    #[command(subcommand)]
    Power(power::PowerCommand),
    /// Show BIOS settings, and set them to the baseline's values
    #[command(subcommand)]
    Bios(bios::BiosCommand),
    /// Show firmware versions, update them to the baseline's, and roll an update back
    #[command(subcommand)]
    Firmware(firmware::FirmwareCommand),
    /// Render, build and serve the files that hosts are installed from
    #[command(subcommand)]
    Image(image::ImageCommand),
    /// Erase the hosts' boot disks, install their image, and run preflight
    Provision(provision::ProvisionArgs),
    /// Set BMCs' NTP, syslog and passwords, reset them, and switch locator LEDs
    #[command(subcommand)]
    Bmc(bmc::BmcCommand),
    /// Show the changes that bringup has made to devices: who made each, and when
    Journal(journal::JournalArgs),
    /// Judge saved output of a tool such as nvidia-smi or nccl-tests, without any device
    Inspect(inspect::InspectArgs),
    /// Show what devices report about themselves, without judging it
    Facts(facts::FactsArgs),
    /// Judge a saved run again and show its report, without connecting to anything
    Report(report::ReportArgs),
    /// Let findings count as a pass, each on its own machine and until a date
    Waive(waive::WaiveArgs),
    /// List the waivers, and whether each is still in force
    Waivers,
    /// Say who owns a rack, a device or a finding, what it waits for, or what was done about it
    Note(note::NoteArgs),
    /// List the open notes, with who wrote each and when
    Notes(note::NotesArgs),
    /// List the playbook's checklist of what cannot be measured, and confirm its items by name
    #[command(visible_alias = "checklist")]
    Attest(attest::AttestArgs),
    /// Take a replaced chassis or tray into its slot, and get the smallest retest
    #[command(visible_alias = "replace")]
    Swap(swap::SwapArgs),
    /// Pack the inputs, evidence and verdicts of runs into one signed file, called a record
    Sign(sign::SignArgs),
    /// Verify the other party's record, and add your own signature to it
    #[command(alias = "counter-sign", alias = "cosign")]
    Countersign(countersign::CountersignArgs),
    /// Check a signed record, and judge its evidence again, without connecting to anything
    Verify(verify::VerifyArgs),
    /// Pack the findings, evidence and logs that a vendor needs to take one device back
    Bundle(bundle::BundleArgs),
    /// List the repairs that are left, in walking order, to print and take to the racks
    #[command(alias = "work-list")]
    Worklist(worklist::WorklistArgs),
    /// Write the nodes out for Slurm, Kubernetes, Ansible or Prometheus, with any that did not pass
    /// marked as drained
    Export(export::ExportArgs),
    /// Draft a baseline: the versions, settings and parts that devices are checked against
    #[command(subcommand)]
    Baseline(baseline::BaselineCommand),
    /// List and show the kinds of machine that bringup knows, and draft one from a good device
    #[command(subcommand)]
    Platform(platform::PlatformCommand),
    /// Save what one device reports in a file without its secrets or identities, to be replayed
    Capture(capture::CaptureArgs),
    /// Make an inventory from a vendor's sheet, find mistakes in it, and list its devices
    #[command(subcommand)]
    Inventory(inventory::InventoryCommand),
    /// Show and tag saved runs; follow, resume, abort or repeat an acceptance run
    #[command(subcommand)]
    Runs(runs::RunsCommand),
    /// List the checks, and what each needs in order to pass
    Checks,
    /// Show and accept BMC certificates and SSH host keys
    #[command(subcommand)]
    Trust(trust::TrustCommand),
    /// Stop warning about the BMC event log entries that the latest run saw
    Acknowledge(acknowledge::AcknowledgeArgs),
    /// Run the simulator on its own, plant faults in it, or reset it
    #[command(subcommand)]
    Sim(sim::SimCommand),
    /// Write out the example inventories, baselines, playbooks, images and mocks, for you to edit
    Init(init::InitArgs),
    /// Print the JSON Schema of an input file, so that an editor can check it as you type
    Schema {
        /// The kind of input file
        input: InputKind,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell that it is for
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write a page for every command to a folder (-o)
    Man,
}

impl Command {
    /// Whether the result is a report on devices, and so can take every `--format`.
    fn gives_verdict(&self) -> bool {
        match self {
            Self::Preflight(_) | Self::Report(_) | Self::Inspect(_) | Self::Drift(_) => true,
            Self::Accept(args) => !args.dry_run,
            Self::Runs(command) => command.gives_verdict(),
            _ => false,
        }
    }

    /// Whether `-o` may name a folder or an inventory, which the command then guards by itself.
    fn guards_its_own_output(&self) -> bool {
        matches!(
            self,
            Self::Image(image::ImageCommand::Render(_) | image::ImageCommand::Build(_))
                | Self::Export(_)
                | Self::Man
                | Self::Platform(platform::PlatformCommand::Draft { .. })
                | Self::Inventory(inventory::InventoryCommand::Import(_))
        )
    }
}

/// The whole command line as clap describes it, with the examples in its help.
fn command_line() -> clap::Command {
    examples::add(Cli::command())
}

/// Parses the process's arguments, and runs the command.
pub fn main() -> ExitCode {
    let matches = command_line().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    terminal::show_logs(cli.context.verbose);
    let exit = run_in_new_runtime(cli).unwrap_or_else(|error| {
        output::say_error(&error);
        Exit::from(&error)
    });
    exit.into()
}

fn run_in_new_runtime(cli: Cli) -> CommandResult {
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| AppError::Internal(format!("cannot start: {error}")))?;
    let result = runtime.block_on(run(cli.command, &cli.context));
    // A name lookup cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn run(command: Command, context: &Context) -> CommandResult {
    // `status` has a set of formats of its own.
    if !command.gives_verdict() && !matches!(command, Command::Status(_) | Command::Worklist(_)) {
        context.require_text_or_json()?;
    }
    if !command.guards_its_own_output() {
        context.check_output()?;
    }
    match command {
        Command::Status(args) => status::run(&args, context),
        Command::Preflight(args) => preflight::run(args, context).await,
        Command::Accept(args) => accept::run(args, context).await,
        Command::Toolkit(command) => toolkit::run(command, context).await,
        Command::Power(command) => power::run(command, context).await,
        Command::Bios(command) => bios::run(command, context).await,
        Command::Firmware(command) => firmware::run(command, context).await,
        Command::Image(command) => image::run(command, context).await,
        Command::Provision(args) => provision::run(args, context).await,
        Command::Bmc(command) => bmc::run(command, context).await,
        Command::Journal(args) => journal::run(&args, context),
        Command::Inspect(args) => inspect::run(args, context),
        Command::Facts(args) => facts::run(args, context).await,
        Command::Report(args) => report::run(&args, context),
        Command::Drift(args) => drift::run(args, context).await,
        Command::Waive(args) => waive::run(args, context),
        Command::Waivers => waive::list(context),
        Command::Note(args) => note::run(args, context),
        Command::Notes(args) => note::list(&args, context),
        Command::Attest(args) => attest::run(&args, context),
        Command::Swap(args) => swap::run(args, context).await,
        Command::Sign(args) => sign::run(&args, context),
        Command::Countersign(args) => countersign::run(&args, context).await,
        Command::Verify(args) => verify::run(&args, context),
        Command::Worklist(args) => worklist::run(&args, context),
        Command::Bundle(args) => bundle::run(&args, context).await,
        Command::Export(args) => export::run(&args, context),
        Command::Baseline(command) => baseline::run(command, context).await,
        Command::Platform(command) => platform::run(command, context).await,
        Command::Capture(args) => capture::run(args, context).await,
        Command::Inventory(command) => inventory::run(command, context),
        Command::Runs(command) => runs::run(command, context).await,
        Command::Checks => checks::run(context),
        Command::Trust(command) => trust::run(command, context),
        Command::Acknowledge(args) => acknowledge::run(&args, context),
        Command::Sim(command) => sim::run(command, context).await,
        Command::Init(args) => init::run(&args, context),
        Command::Schema { input } => describe::schema(input, context),
        Command::Completions { shell } => describe::completions(command_line(), shell, context),
        Command::Man => describe::man(command_line(), context),
    }
}

#[cfg(test)]
mod tests {
    use super::{command_line, examples};

    /// Calls `check` on a command and on every command below it.
    fn for_each_command(command: &clap::Command, check: &impl Fn(&clap::Command)) {
        check(command);
        for subcommand in command.get_subcommands() {
            for_each_command(subcommand, check);
        }
    }

    #[test]
    fn no_two_arguments_share_a_name() {
        let cli = command_line();
        let globals: Vec<_> = cli.get_arguments().map(clap::Arg::get_id).collect();
        for subcommand in cli.get_subcommands() {
            for_each_command(subcommand, &|command| {
                for argument in command.get_arguments() {
                    assert!(
                        !globals.contains(&argument.get_id()),
                        "{}",
                        command.get_name()
                    );
                }
            });
        }
        cli.debug_assert();
    }

    #[test]
    fn every_example_parses() {
        for example in examples::EXAMPLES.iter().chain(examples::FIRST_STEPS) {
            let words = shlex::split(&format!("bringup {example}")).unwrap();
            if let Err(error) = command_line().try_get_matches_from(words) {
                panic!("{example}: {error}");
            }
        }
    }

    #[test]
    fn every_command_has_an_example_and_every_argument_has_help() {
        for_each_command(&command_line(), &|command| {
            let name = command.get_name();
            let examples = command.get_after_help().unwrap().to_string();
            assert!(examples.contains("\n  bringup "), "{name}");
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{name} {argument:?}");
            }
        });
    }
}
