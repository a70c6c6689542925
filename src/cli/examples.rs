//! The examples at the end of each command's help, and of its man page.

use clap::Command;

const EXIT_CODES: &str = "Exit codes: 0 pass, 1 fail or refused, 2 bad input, 3 something is \
    unknown, 4 bringup itself failed, 130 interrupted.";

/// The examples of `bringup --help`, which run as they stand on the built-in simulator.
pub const FIRST_STEPS: &[&str] = &[
    "preflight rack-a",
    "preflight rack-a --fault a-n03:old-driver",
    "accept rack-a rack-b --fault a-n07:slow-rail",
];

/// Each example is shown with its own command. A command's first is also shown with its group.
pub const EXAMPLES: &[&str] = &[
    "status",
    "status rack-a",
    "status --format html -o status.html",
    "preflight rack-a",
    "preflight rack-a --via bmc --only firmware,bios",
    "preflight rack-a --sim --fault a-n03:old-driver",
    "accept rack-a rack-b --dry-run",
    "accept rack-a --playbook burn-in --yes --detach",
    "toolkit check rack-a --playbook smoke",
    "toolkit push rack-a --dry-run",
    "toolkit push rack-a --yes",
    "toolkit remove all",
    "drift all",
    "drift rack-a --since pilot --format html -o drift.html",
    "power status rack-a",
    "power on rack-a --stagger 5s",
    "power off 'a-n[01-04]' --dry-run",
    "power restart a-n03",
    "power cycle a-n03 --ac",
    "power boot pxe a-n03",
    "bios show a-n01 --all",
    "bios apply rack-a --reboot",
    "firmware list rack-a",
    "firmware update rack-a --dry-run",
    "firmware update rack-a --wave 6 --budget 1",
    "firmware rollback a-n03",
    "image render rack-a -o rendered",
    "image render rack-a -o rendered --check",
    "image build ubuntu-golden --arch arm64",
    "image serve rack-a --dhcp eth1",
    "provision rack-a --dry-run",
    "provision a-n03 --again",
    "bmc apply rack-a --dry-run",
    "bmc reset a-n03",
    "bmc locator on a-n03",
    "bmc password rack-a --to folder:secrets/bmc",
    "bmc password rack-a --from env:FACTORY_PASSWORD",
    "journal a-n03",
    "inspect all_reduce.log --playbook pilot --stage nccl-node",
    "inspect nvidia-smi.xml --baseline site.yaml",
    "facts a-n01",
    "facts rack-a --via bmc --format json",
    "report last --format html -o report.html",
    "report pilot --baseline next.yaml",
    "waive a-n03 firmware.bios --reason 'fixed by the next bundle' --approver 'site lead' \
     --expires 30d",
    "waive 'a-n[01-04]' rack-b software.cuda --reason 'next image' --approver lead --expires 2w",
    "waive a-n03 firmware.bios --revoke",
    "waivers",
    "note a-n15 network.ports --owner cabling --action 'optics replaced'",
    "note rack-a 'waiting for facilities' --owner Facilities",
    "note rack-a --close",
    "notes",
    "notes rack-a --all",
    "attest rack-a",
    "attest rack-a rack-b ups clearances --by 'Site lead' --note 'load bank test, sheet 4'",
    "attest rack-a labels --not-met --by 'Site lead' --note 'rail 3 has no labels'",
    "attest rack-a ups --withdraw --by 'Site lead'",
    "swap a-n07 --dry-run",
    "swap a-n07 --reason 'RMA 4711: GPU 2 fell off the bus'",
    "sign pilot --key ~/.ssh/id_ed25519 -o pilot.tar",
    "sign rack-a-pilot rack-b-pilot --order PO-4711 --supplier Supplier --customer Customer",
    "countersign pilot.tar --key ~/.ssh/id_ed25519 --signers supplier.pub -o both.tar",
    "verify pilot.tar --signers allowed_signers",
    "verify both.tar --signers supplier.pub --signers customer.pub --require-countersignature",
    "bundle a-n18",
    "bundle a-n18 --collect --dry-run",
    "worklist rack-a --owner vendor",
    "worklist --format html -o worklist.html",
    "export slurm -o slurm",
    "export ansible rack-a -o hosts.yaml",
    "baseline capture a-n01 -o site.yaml",
    "platform list",
    "platform show dgx-h100",
    "platform draft a-n01 -o platforms/my-tray.yaml",
    "capture a-n01 -o a-n01.json",
    "inventory import sheet.xlsx -o inventory.yaml",
    "inventory import sheet.csv --column serial=D -o inventory.yaml",
    "inventory lint",
    "inventory list rack-a",
    "runs list",
    "runs show last",
    "runs tag last pilot",
    "runs attach last",
    "runs resume last",
    "runs abort last",
    "runs rerun pilot",
    "runs rerun pilot --dry-run",
    "runs prune --older-than 90d --dry-run",
    "checks",
    "trust list",
    "trust accept a-n03 --via ssh",
    "acknowledge rack-a",
    "sim serve rack-a -o served.yaml",
    "sim serve --replay capture.json --latency 200ms",
    "sim faults",
    "sim plant a-n11:leak",
    "sim writes rack-a",
    "sim reset",
    "init my-site",
    "schema baseline -o baseline.schema.json",
    "completions bash -o bringup.bash",
    "man -o ~/.local/share/man/man1",
];

/// Adds the examples to the help of `bringup` and of every command below it.
pub fn add(bringup: Command) -> Command {
    let examples = format_examples(FIRST_STEPS);
    bringup
        .after_help(format!(
            "Examples, on the built-in simulator:{examples}\n\n{EXIT_CODES}"
        ))
        .mut_subcommands(|command| add_to_command("", command))
}

/// `parents` is the words that come before the command's name, each followed by a space.
fn add_to_command(parents: &str, command: Command) -> Command {
    let words = format!("{parents}{} ", command.get_name());
    let mut examples = Vec::new();
    if command.has_subcommands() {
        for subcommand in command.get_subcommands() {
            let own = examples_of(&format!("{words}{} ", subcommand.get_name()));
            if let Some(first) = own.first() {
                examples.push(*first);
            }
        }
    } else {
        examples = examples_of(&words);
    }
    command
        .after_help(format!("Examples:{}", format_examples(&examples)))
        .mut_subcommands(|subcommand| add_to_command(&words, subcommand))
}

/// The examples that begin with `words`, which ends in a space.
fn examples_of(words: &str) -> Vec<&'static str> {
    let begins_with_words = |example: &&str| format!("{example} ").starts_with(words);
    EXAMPLES.iter().copied().filter(begins_with_words).collect()
}

fn format_examples(examples: &[&str]) -> String {
    examples
        .iter()
        .map(|example| format!("\n  bringup {example}"))
        .collect()
}
