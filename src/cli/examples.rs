//! The examples at the end of each command's help, and of its man page.

use clap::Command;

const EXIT_CODES: &str = "Exit codes: 0 pass, 1 fail or refused, 2 bad input, 3 something is unknown, 4 bringup's own trouble, 130 interrupted.";

/// Each is shown with its own command, and the first of a command also with its group.
const EXAMPLES: &str = "\
preflight rack-a
preflight rack-a --via bmc --only firmware,bios
preflight rack-a --sim --fault a-n03:old-driver
accept rack-a rack-b --dry-run
accept rack-a --playbook burn-in --yes --detach
drift all
drift rack-a --since pilot --format html -o drift.html
power status rack-a
power on rack-a --stagger 5s
power off 'a-n[01-04]' --dry-run
power restart a-n03
power cycle a-n03 --ac
power boot pxe a-n03
bios show a-n01 --all
bios apply rack-a --reboot
firmware list rack-a
firmware update rack-a --dry-run
firmware update rack-a --wave 6 --budget 1
firmware rollback a-n03
image render rack-a -o rendered
image render rack-a -o rendered --check
image build ubuntu-golden --arch arm64
image serve rack-a --dhcp eth1
provision rack-a --dry-run
provision a-n03 --again
bmc reset a-n03
bmc locator on a-n03
bmc password rack-a --to folder:secrets/bmc
bmc password rack-a --from env:FACTORY_PASSWORD
journal a-n03
inspect all_reduce.log --playbook pilot --stage nccl-node
inspect nvidia-smi.xml --baseline site.yaml
facts a-n01
facts rack-a --via bmc --format json
report last --format html -o report.html
report pilot --baseline next.yaml
waive a-n03 firmware.bios --reason 'fixed by the next bundle' --approver 'site lead' --expires 30d
waive a-n03 firmware.bios --revoke
waivers
note a-n15 network.ports --owner cabling --action 'optics replaced'
sign pilot --key ~/.ssh/id_ed25519 -o pilot.tar
verify pilot.tar --signers allowed_signers
bundle a-n18
export slurm -o slurm
export ansible rack-a -o hosts.yaml
baseline capture a-n01 -o site.yaml
inventory import sheet.xlsx -o inventory.yaml
inventory import sheet.csv --column serial=D -o inventory.yaml
inventory lint
inventory list rack-a
runs list
runs show last
runs tag last pilot
runs attach last
runs resume last
runs abort last
runs rerun pilot
checks
trust list
trust accept a-n03 --via ssh
acknowledge rack-a
sim serve rack-a -o served.yaml
sim serve --replay capture.json --latency 200ms
sim faults
sim plant a-n11:leak
sim writes rack-a
sim reset
init my-site
schema baseline -o baseline.schema.json
completions bash -o bringup.bash
man -o ~/.local/share/man/man1";

const FIRST_STEPS: &[&str] = &[
    "preflight rack-a",
    "preflight rack-a --fault a-n03:old-driver",
    "accept rack-a rack-b --fault a-n07:slow-rail",
];

pub fn add(bringup: Command) -> Command {
    let closing = format!(
        "Examples, on the built-in simulator:{}\n\n{EXIT_CODES}",
        lines(FIRST_STEPS.iter().copied())
    );
    bringup
        .after_help(closing)
        .mut_subcommands(|command| add_below("", command))
}

fn add_below(parent: &str, command: Command) -> Command {
    let path = format!("{parent}{} ", command.get_name());
    let shown = match command.has_subcommands() {
        true => lines(
            command
                .get_subcommands()
                .filter_map(|inner| of(format!("{path}{} ", inner.get_name())).next()),
        ),
        false => lines(of(path.clone())),
    };
    command
        .after_help(format!("Examples:{shown}"))
        .mut_subcommands(|inner| add_below(&path, inner))
}

/// `path` ends in a space.
fn of(path: String) -> impl Iterator<Item = &'static str> {
    EXAMPLES
        .lines()
        .filter(move |example| format!("{example} ").starts_with(&path))
}

fn lines<'a>(examples: impl Iterator<Item = &'a str>) -> String {
    examples
        .map(|example| format!("\n  bringup {example}"))
        .collect()
}

#[test]
fn every_example_parses() {
    for example in EXAMPLES.lines().chain(FIRST_STEPS.iter().copied()) {
        let words = shlex::split(&format!("bringup {example}")).unwrap();
        super::command_line()
            .try_get_matches_from(words)
            .unwrap_or_else(|error| panic!("{example}: {error}"));
    }
}

#[test]
fn every_command_has_an_example_and_every_argument_has_help() {
    fn check(command: &Command) {
        let name = command.get_name();
        assert!(
            command
                .get_after_help()
                .unwrap()
                .to_string()
                .contains("\n  bringup "),
            "{name}"
        );
        command
            .get_arguments()
            .for_each(|argument| assert!(argument.get_help().is_some(), "{name} {argument:?}"));
        command.get_subcommands().for_each(check);
    }
    check(&super::command_line());
}
