//! `bringup bundle`.

use serde_json::json;

use super::context::Context;
use super::judged::{Judged, own};
use super::sign::{new_file, write_new};
use super::{CommandResult, Error, Exit};
use crate::facts::host::kernel_log;
use crate::model::SCHEMA;
use crate::model::evidence::{BmcEvidence, HostEvidence, Via};
use crate::model::name::Name;
use crate::model::text::{count, printable};
use crate::report::bundle::{self, Case};
use crate::report::data::Excerpt;
use crate::report::facts;
use crate::run::{Purpose, Run};
use crate::store::archive::{self, Members};

#[derive(clap::Args)]
pub struct Args {
    /// The one that is to go back
    device: Name,
    /// The run that shows the fault [default: the device's last preflight or acceptance run]
    #[arg(long)]
    run: Option<String>,
}

pub fn run(
    Args {
        device: name,
        run: wanted,
    }: &Args,
    context: &Context,
) -> CommandResult {
    let mut runs = context.runs_to_search(wanted.as_deref())?;
    let is_it = |run: Run| {
        run.rack_of(name).is_some()
            && (wanted.is_some() || matches!(run.purpose, Purpose::Preflight | Purpose::Accept))
    };
    let missing = || {
        Error::Usage(format!(
            "no such run covers {name}; run preflight on it first"
        ))
    };
    let folder = runs
        .find(|folder| folder.run().is_ok_and(is_it))
        .ok_or_else(missing)?;
    let Judged {
        run,
        folder,
        report,
        ..
    } = Judged::of(folder, context)?;
    let device = report
        .devices
        .iter()
        .find(|device| device.name == *name)
        .ok_or_else(missing)?;
    let top = format!("{name}-{}", run.id);
    let path = new_file(context, format!("{top}.tar.gz"))?;

    let mut cases = Vec::new();
    for (_, finding) in report.open_findings().filter(|(place, _)| *place == name) {
        let peer = bundle::peer(&report, device, finding).map(|(peer, theirs)| {
            // A pass often names no evidence, so the peer is asked for the same records.
            let asked = if finding.attempts().is_empty() {
                finding
            } else {
                theirs
            };
            Ok::<_, Error>((peer, theirs, folder.excerpts(&run, peer, asked)?))
        });
        cases.push(Case {
            finding,
            excerpts: folder.excerpts(&run, name, finding)?,
            peer: peer.transpose()?,
        });
    }
    let alone = run
        .devices
        .iter()
        .find(|device| device.name == *name)
        .ok_or_else(missing)?;
    let reading = folder
        .readings(&run)
        .pop()
        .unwrap_or_else(|| folder.ready());
    let (bmc, host): (Option<BmcEvidence>, Option<HostEvidence>) = (
        reading.evidence(name, Via::Bmc)?,
        reading.evidence(name, Via::Ssh)?,
    );
    let logs = host
        .iter()
        .filter_map(|host| host.records.get_key_value(kernel_log::PROBE.id))
        .map(Excerpt::of_output);
    let mut files = bundle::files(
        &report,
        device,
        &cases,
        &facts::json(
            &run,
            vec![facts::device(alone, &reading.observe(&run, alone)?)],
        ),
        &logs.collect::<Vec<_>>(),
    );
    files.extend(bmc.map(|evidence| {
        (
            "evidence/bmc.json".into(),
            format!("{:#}\n", json!(evidence)),
        )
    }));
    files.extend(host.map(|evidence| {
        (
            "evidence/ssh.json".into(),
            format!("{:#}\n", json!(evidence)),
        )
    }));

    let members: Members = files
        .into_iter()
        .map(|(file, text)| (format!("{top}/{file}"), text.into_bytes()))
        .collect();
    write_new(&path, &archive::packed(&members, None).map_err(own)?)?;
    let json = json!({
        "schema": SCHEMA, "file": path, "run": run.id, "simulated": report.simulated,
        "device": name, "finding_count": cases.len(),
    });
    context.tell(&json, || {
        let wrote = format!(
            "Wrote {}, with {} of run {}.",
            path.display(),
            count(cases.len(), "finding"),
            run.id
        );
        format!(
            "{}\nIt holds no password, but has your addresses and host names.\n",
            printable(&wrote)
        )
    })?;
    Ok(Exit::Pass)
}
