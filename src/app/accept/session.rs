//! One process's work on an acceptance run, from claiming the run to judging it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_util::sync::CancellationToken;

use super::detach::detach;
use super::toolkit_offer::ToolkitOffer;
use super::watch_list::{add_passwords_of_watch, needed_passwords};
use super::work_left::plan_what_is_left;
use crate::acceptance::AcceptanceState;
use crate::acceptance::watch_list::WatchList;
use crate::app::annotations::record_parts_of_stages;
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::judge::{JudgedRun, judge_evidence};
use crate::app::operator::{Operator, ProgressMode};
use crate::app::run_setup::move_to_simulated;
use crate::app::site::Site;
use crate::config::device::Device;
use crate::engine::{AcceptanceRunner, Engine};
use crate::model::event::Event;
use crate::model::finding::Status;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::report::plan::AcceptancePlan;
use crate::report::text;
use crate::run::Run;
use crate::store::{Claim, Passwords, RunFolder, StoreError};

/// How often a run looks for a request from `runs abort`.
const ABORT_POLL: Duration = Duration::from_millis(300);
/// A process that only asks whether the run is going holds its lock for a moment, so taking the
/// lock is tried several times.
const CLAIM_TRIES: usize = 10;
const CLAIM_PAUSE: Duration = Duration::from_millis(50);

/// How the operator wants a run to go.
#[derive(Clone, Copy)]
pub struct SessionOptions {
    /// Do not ask before pushing the toolkit, soaking, rebooting, or adding keys between the nodes.
    pub assume_yes: bool,
    /// After the survey, carry on in a background process.
    pub detach: bool,
}

/// How a command that works on an acceptance run ended.
pub enum AcceptEnd {
    /// The stages were run, to the end or until an interruption.
    Judged {
        judged: Box<JudgedRun>,
        /// Why the result could not be saved. The verdict is worth showing all the same.
        save_error: Option<StoreError>,
    },
    /// The run goes on in the background.
    Detached { run: String, simulated: bool },
    /// The run was not resumed, because some of its nodes are doing other work.
    NodesBusy,
    /// The run is stopped. `released` is false if some nodes could not be reached to clean them.
    Aborted {
        run: String,
        simulated: bool,
        released: bool,
    },
}

/// What a session is to do with its run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionPurpose {
    Begin,
    Resume,
    /// Only end what is left on the nodes.
    Abort,
}

/// How the work on the nodes ended.
enum NodeWorkEnd {
    Conducted,
    /// The operator did not agree, or the toolkit could not be pushed. Nothing was tested.
    NotStarted(AppError),
    ReadyToDetach,
    NodesBusy,
    Aborted {
        released: bool,
    },
}

/// A session that has its passwords, and has not touched the run yet.
pub(super) struct AcceptSession<'a> {
    context: &'a JobContext,
    purpose: SessionPurpose,
    options: SessionOptions,
    passwords: Passwords,
    watch_list: WatchList,
}

impl<'a> AcceptSession<'a> {
    /// Fetches the passwords.
    pub(super) async fn prepare(
        context: &'a JobContext,
        run: &Run,
        mut watch_list: WatchList,
        purpose: SessionPurpose,
        options: SessionOptions,
    ) -> Result<Self> {
        let acceptance = run.acceptance.as_ref();
        let tests_nodes = acceptance.is_some_and(|acceptance| acceptance.playbook.tests_nodes());
        let will_load = tests_nodes && purpose != SessionPurpose::Abort;
        let mut passwords = needed_passwords(run, will_load).await?;
        if will_load {
            add_passwords_of_watch(run, &mut watch_list, &mut passwords).await?;
        } else {
            watch_list = WatchList::default();
        }
        Ok(Self {
            context,
            purpose,
            options,
            passwords,
            watch_list,
        })
    }

    /// Claims the run, works on its nodes while showing progress, and concludes.
    pub(super) async fn run(self, run: Run, folder: RunFolder) -> Result<AcceptEnd> {
        let context = self.context;
        let claim = claim(&folder).await?;
        folder.clear_abort_request()?;
        let stop = context.operator.watch_for_stop()?;
        let (sender, events) = mpsc::unbounded_channel();
        let mut contacted = run.clone();
        contacted
            .devices
            .extend_from_slice(&self.watch_list.untargeted);
        let work = NodeWork {
            engine: context.engine(&contacted, self.passwords, &stop, sender.clone()),
            events: sender,
            operator: context.operator.as_ref(),
            run: &run,
            watch_list: &self.watch_list,
            folder: &folder,
            purpose: self.purpose,
            options: self.options,
        };
        let mode = ProgressMode::AlsoLogged(folder.open_log()?);
        let progress = context.operator.show_progress(events, mode);
        let (end, ()) = tokio::join!(work.run_until_aborted(&stop), progress);

        let simulated = run.simulated;
        match end? {
            NodeWorkEnd::Conducted => conclude(&context.site, run, folder, stop.is_cancelled()),
            NodeWorkEnd::NodesBusy => Ok(AcceptEnd::NodesBusy),
            NodeWorkEnd::Aborted { released } => Ok(AcceptEnd::Aborted {
                run: run.id,
                simulated,
                released,
            }),
            NodeWorkEnd::ReadyToDetach => {
                detach(context, &folder, claim).await?;
                Ok(AcceptEnd::Detached {
                    run: folder.id,
                    simulated,
                })
            }
            NodeWorkEnd::NotStarted(why) => {
                if self.purpose == SessionPurpose::Begin {
                    folder.discard()?;
                }
                Err(why)
            }
        }
    }
}

async fn claim(folder: &RunFolder) -> Result<Claim> {
    for _ in 0..CLAIM_TRIES {
        if let Some(claim) = folder.claim()? {
            return Ok(claim);
        }
        tokio::time::sleep(CLAIM_PAUSE).await;
    }
    Err(AppError::Usage(format!(
        "run {0} is still going; follow it with `bringup runs attach {0}`",
        folder.id
    )))
}

/// Judges the run from its files, and saves it with its report.
fn conclude(
    site: &Site,
    mut run: Run,
    mut folder: RunFolder,
    was_stopped: bool,
) -> Result<AcceptEnd> {
    // The saved copy records any consent to keys that was given meanwhile.
    run.acceptance = folder.run()?.acceptance;
    run.finished = if was_stopped {
        None
    } else {
        Some(Timestamp::now())
    };
    let report = judge_evidence(&run, &folder)?;
    if report.simulated {
        folder = move_to_simulated(site, &mut run, folder)?;
    }

    let store = site.store(run.simulated);
    let saved = folder
        .save_run(&run)
        .and_then(|()| record_parts_of_stages(&store, &run, &folder));
    // Without this list, `bundle` only takes longer.
    _ = folder.save_problems(&report);
    let judged = JudgedRun::new(site, run, folder, report)?;
    let saved = saved.and_then(|()| judged.folder.save_report(&judged.report));
    Ok(AcceptEnd::Judged {
        judged: Box::new(judged),
        save_error: saved.err(),
    })
}

/// The part of a session that reaches the nodes. Dropping it ends the progress display.
struct NodeWork<'a> {
    engine: Arc<Engine>,
    events: UnboundedSender<Event>,
    operator: &'a dyn Operator,
    run: &'a Run,
    watch_list: &'a WatchList,
    folder: &'a RunFolder,
    purpose: SessionPurpose,
    options: SessionOptions,
}

impl NodeWork<'_> {
    /// Does the work. A request from `runs abort` acts as Ctrl-C does: the work winds down.
    async fn run_until_aborted(self, stop: &CancellationToken) -> Result<NodeWorkEnd> {
        let watch_for_abort = async {
            while !self.folder.is_abort_requested() {
                tokio::time::sleep(ABORT_POLL).await;
            }
            stop.cancel();
            std::future::pending().await
        };
        tokio::select! {
            end = self.work() => end,
            never = watch_for_abort => never,
        }
    }

    async fn work(&self) -> Result<NodeWorkEnd> {
        let run = self.run;
        let Some(acceptance) = &run.acceptance else {
            return Err(AppError::Usage(format!(
                "{} is not an acceptance run",
                run.id
            )));
        };
        let runner = AcceptanceRunner::new(self.engine.clone(), run, acceptance, self.folder);
        runner.take_over().await?;
        if self.purpose == SessionPurpose::Abort {
            let released = runner.abort().await;
            return Ok(NodeWorkEnd::Aborted { released });
        }

        if self.purpose == SessionPurpose::Begin && acceptance.playbook.tests_nodes() {
            let nodes = run.devices.iter().filter(|it| it.role == Role::Compute);
            // The survey leaves out any node that is still without the toolkit.
            if let Err(why) = self.offer_toolkit(nodes.collect()).await {
                return Ok(NodeWorkEnd::NotStarted(why));
            }
        }
        let mut state = runner.survey().await?;
        state.plan_to_watch(self.watch_list);
        if acceptance.repeats.is_some() {
            plan_what_is_left(&mut state, run, self.folder)?;
        }
        if self.purpose == SessionPurpose::Resume {
            if acceptance.playbook.tests_nodes()
                && let Some(busy) = runner.survey_again(&state).await?
            {
                runner.release().await;
                self.note(format!(
                    "Refused. {busy} Drain every busy node, and resume again."
                ));
                return Ok(NodeWorkEnd::NodesBusy);
            }
            if let Err(why) = self.restore_toolkit(&state).await {
                runner.release().await;
                return Ok(NodeWorkEnd::NotStarted(why));
            }
        } else if state
            .latest()
            .is_some_and(|survey| survey.status >= Status::Warn)
        {
            let problems = text::problems_only(&state.report());
            self.note(format!("The first look found this:\n\n{problems}"));
            let left_out = fold(state.nodes_left_out());
            if !left_out.is_empty() {
                self.note(format!("These nodes are left out: {left_out}."));
            }
        }

        let lacks_keys = runner.lacks_keys(&state).await;
        if !self
            .get_consent(&state, lacks_keys, acceptance.may_add_keys)
            .await
        {
            runner.release().await;
            return Ok(NodeWorkEnd::NotStarted(AppError::usage(
                "nothing was started; answer yes, or add --yes where there is no terminal",
            )));
        }
        self.save_consent(lacks_keys)?;
        if self.options.detach {
            return Ok(NodeWorkEnd::ReadyToDetach);
        }
        self.note(format!("Run {}", run.id));
        runner
            .run_stages(state, self.watch_list, lacks_keys)
            .await?;
        Ok(NodeWorkEnd::Conducted)
    }

    /// Returns the nodes that answered, and are still without the toolkit.
    async fn offer_toolkit(&self, nodes: Vec<&Device>) -> Result<Vec<Name>> {
        let offer = ToolkitOffer {
            engine: &self.engine,
            operator: self.operator,
            events: &self.events,
            run: self.run,
            assume_yes: self.options.assume_yes,
        };
        offer.make(&nodes).await
    }

    /// A resumed run goes by its first survey, so its nodes must still have the toolkit that they
    /// had then.
    async fn restore_toolkit(&self, state: &AcceptanceState<'_>) -> Result<()> {
        let users = state
            .nodes()
            .filter(|node| node.toolkit(state.playbook).is_some());
        let devices = users.filter_map(|node| self.run.device(&node.name));
        let lacking = self.offer_toolkit(devices.collect()).await?;
        if lacking.is_empty() {
            return Ok(());
        }
        Err(AppError::Refused(format!(
            "the run's toolkit is no longer whole on {}; fix what stopped the push, and resume again",
            fold(lacking)
        )))
    }

    /// Shows the plan, and asks about anything in it that has not been agreed to. `lacks_keys` says
    /// that the nodes cannot log in to each other, and `may_add_keys` that adding keys was agreed.
    async fn get_consent(
        &self,
        state: &AcceptanceState<'_>,
        lacks_keys: bool,
        may_add_keys: bool,
    ) -> bool {
        let plan = AcceptancePlan::new(self.run, state);
        let mut description = plan.text(false);
        if !self.watch_list.leaked_before.is_empty() {
            let mut names: Vec<_> = self.watch_list.leaked_before.iter().collect();
            names.sort();
            description.push_str(&format!(
                "An earlier run found a leak in {}. Its rack gets load only if it reads dry.\n",
                fold(names)
            ));
        }
        let stages = state.playbook.stages.iter();
        let mut planned = stages.flat_map(|stage| state.planned_tests(stage));
        if lacks_keys && planned.any(|test| test.needs_peer_logins()) {
            description.push_str(
                "The nodes cannot log in to each other, so short-lived keys are added for mpirun, \
                 and removed after.\n",
            );
        } else if lacks_keys {
            description.push_str(
                "If a node drops out, its group is tested again without it. Short-lived keys are \
                 then added for mpirun, and removed after.\n",
            );
        }
        let plan_needs_consent = self.purpose == SessionPurpose::Begin && plan.needs_consent();
        let keys_need_consent = lacks_keys && !may_add_keys;
        if (plan_needs_consent || keys_need_consent) && !self.options.assume_yes {
            let answer = self
                .engine
                .unless_interrupted(self.operator.confirm(description));
            return answer.await == Some(true);
        }
        self.note(description);
        true
    }

    /// Saves the run with any consent to keys, so that resuming it does not ask again.
    fn save_consent(&self, adds_keys: bool) -> Result<()> {
        let mut run = self.run.clone();
        if let Some(acceptance) = &mut run.acceptance {
            acceptance.may_add_keys |= adds_keys;
        }
        Ok(self.folder.save_run(&run)?)
    }

    /// Shows a line among the progress, which also puts it in the run's log.
    fn note(&self, text: String) {
        _ = self.events.send(Event::Note(text));
    }
}
