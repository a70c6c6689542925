//! `bringup inspect`. Each file stands in a device's place.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use super::context::{Context, read_baseline};
use super::{CommandResult, Error, accept, judged};
use crate::acceptance::inspect::{Limits, judge};
use crate::checks::assemble;
use crate::config::device::Device;
use crate::config::source::{decode, read_limited};
use crate::model::name::Name;
use crate::model::text::list;
use crate::report::data::ReportData;
use crate::report::{html, text};
use crate::run::{Purpose, Run};

const LARGEST_FILE: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Output of nvidia-smi -q -x, nccl-tests, fio, dcgmi, gpu-burn, perftest, ibnetdiscover or dmesg
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Take pins and the platform from this baseline
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Take limits from this playbook; a figure with no limit is unknown
    #[arg(long, value_name = "NAME|FILE")]
    playbook: Option<String>,
    /// The stage whose limits apply, where several could
    #[arg(long, requires = "playbook")]
    stage: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> CommandResult {
    let baseline = args
        .baseline
        .as_deref()
        .map(read_baseline)
        .transpose()?
        .map(Arc::new);
    let playbook = args
        .playbook
        .as_deref()
        .map(accept::read_playbook)
        .transpose()?;
    let stages = || playbook.iter().flat_map(|playbook| &playbook.stages);
    let stage = args.stage.as_ref().map(|wanted| {
        let unknown = || {
            Error::Usage(format!(
                "the playbook has no stage `{wanted}`; use one of: {}",
                list(stages().map(|stage| &stage.name))
            ))
        };
        stages()
            .find(|stage| stage.name.as_str() == wanted)
            .ok_or_else(unknown)
    });
    let limits = Limits {
        baseline: baseline.clone(),
        playbook: playbook.as_ref(),
        stage: stage.transpose()?,
    };

    let mut run = Run {
        id: "inspect".into(),
        finished: Some(Timestamp::now()),
        ..Run::new(Purpose::Inspect, Timestamp::now())
    };
    run.baselines
        .extend(baseline.map(|file| (file.source.label.clone(), file)));
    let mut findings = HashMap::new();
    for path in args.files.iter().collect::<indexmap::IndexSet<_>>() {
        let bytes = read_limited(path, LARGEST_FILE)
            .map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))?;
        let name = Name::of_file(path);
        findings.insert(name.clone(), judge(&decode(&bytes), &name, &run, &limits));
        run.devices
            .push(Device::bare(name, Name::of_file("files".as_ref())));
    }
    let judged = assemble(&run, findings, Vec::new());
    let page = || html::render(&ReportData::new(&run, &judged)).map_err(judged::own);
    judged::show(&judged, context, || text::by_file(&judged), page)?;
    Ok(judged.verdict.into())
}
