//! The state that all the devices of one change share.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use secrecy::SecretString;
use tokio::sync::Mutex;

use crate::config::device::Device;
use crate::engine::shared::Engine;
use crate::model::event::Event;
use crate::model::name::{Name, Role};
use crate::model::password_limits::PasswordLimits;
use crate::model::timeouts::Timeouts;
use crate::plan::ChangeRequest;
use crate::plan::cooling::CoolingVerdict;
use crate::plan::neighbours::NeighbourSurvey;
use crate::store::StoreError;
use crate::store::operator_name;

/// The least time between two power-ons in one rack, unless `--stagger` gives another.
const DEFAULT_STAGGER: Duration = Duration::from_secs(2);

/// Plans and carries out one change, or reads devices for a command that only shows them.
///
/// Its methods are spread over the files of this folder, by job.
pub struct Changer<'a> {
    pub(super) engine: &'a Engine,
    pub request: &'a ChangeRequest<'a>,
    /// The least time between two power-ons in one rack.
    pub stagger: Duration,
    /// False if the change is part of something that shows its own progress, such as a reboot test.
    pub shows_waves: bool,
    /// For `bmc password`, each target's new password.
    pub new_passwords: HashMap<Name, NewPassword>,
    /// The rest of the site, among which a target may have a second name.
    pub surroundings: Surroundings<'a>,
    /// The devices that cannot be logged in to, each with the reason.
    pub missing_credentials: HashMap<Name, String>,
    /// The devices that have been shut down, or told to, and are still to be powered on.
    pub(super) half_cycled: std::sync::Mutex<IndexSet<Name>>,
    /// The devices whose BMC has accepted the inventory's password during this change.
    pub(super) proven_logins: Mutex<HashSet<Name>>,
    /// For each file in which a password is to be made, the limits of all the BMCs that share it.
    pub(super) password_limits: Mutex<HashMap<PathBuf, PasswordLimits>>,
    pub(super) devices: HashMap<&'a Name, &'a Device>,
    pub(super) racks: HashMap<&'a Name, RackState>,
    /// The CDUs that the guard on power-on can read. A rack that has another one gets no power.
    pub(super) cooling_units: HashMap<&'a Name, CoolingState<'a>>,
    /// The user, as the journal names them.
    pub(super) user: String,
    /// The first failure to write to the state folder.
    pub(super) store_error: OnceLock<StoreError>,
}

/// The inventory that a change's targets were chosen from.
#[derive(Default)]
pub struct Surroundings<'a> {
    /// Every device, with the address that the inventory gives it. If this is empty, the targets
    /// are compared only with each other.
    pub devices: &'a [Device],
    /// The devices that the user left out with `--exclude`.
    pub excluded: HashSet<&'a Name>,
}

/// The password that a BMC is to get.
pub enum NewPassword {
    /// The user has provided it.
    Known(SecretString),
    /// bringup is to make a random one, and store it in this file before sending it.
    ToMake(PathBuf),
}

/// What the devices of one rack share while they are changed side by side.
#[derive(Default)]
pub(super) struct RackState {
    /// Held for each power-on, so that the inrush current comes from one machine at a time.
    pub power_on_lock: Mutex<()>,
    /// The latest check of the rack's other devices, which the devices of one wave can share.
    pub neighbour_check: Mutex<Option<NeighbourCheck>>,
}

/// What a rack's other devices answered, and when.
pub(super) struct NeighbourCheck {
    pub at: Instant,
    pub survey: NeighbourSurvey,
}

/// A CDU, with the latest check of it, which the devices of all its racks can share.
pub(super) struct CoolingState<'a> {
    pub device: &'a Device,
    pub latest_check: Mutex<Option<CoolingCheck>>,
}

/// What a CDU's reading meant, and when it was made.
pub(super) struct CoolingCheck {
    pub at: Instant,
    pub moment: CoolingMoment,
    pub verdict: CoolingVerdict,
}

/// What a CDU was read for. The plan's reading never stands for the one before a write.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CoolingMoment {
    Planning,
    BeforeWrite,
}

impl<'a> Changer<'a> {
    /// A changer for `request`, with the default stagger and no new passwords.
    pub fn new(engine: &'a Engine, request: &'a ChangeRequest<'a>) -> Self {
        let mut devices = HashMap::new();
        let mut racks = HashMap::new();
        for device in &request.run.devices {
            devices.insert(&device.name, device);
            racks.insert(&device.rack, RackState::default());
        }
        if request.is_forced_off() {
            engine.keyring.tolerate_failures();
        }
        Self {
            engine,
            request,
            stagger: DEFAULT_STAGGER,
            shows_waves: true,
            new_passwords: HashMap::new(),
            surroundings: Surroundings::default(),
            missing_credentials: HashMap::new(),
            half_cycled: Default::default(),
            proven_logins: Default::default(),
            password_limits: Default::default(),
            devices,
            racks,
            cooling_units: HashMap::new(),
            user: operator_name(),
            store_error: OnceLock::new(),
        }
    }

    /// Lets the guard on power-on read the CDUs among `devices`, which the engine must know too.
    pub fn add_cooling_units(&mut self, devices: impl IntoIterator<Item = &'a Device>) {
        for device in devices.into_iter().filter(|it| it.role == Role::Cdu) {
            let state = CoolingState {
                device,
                latest_check: Mutex::default(),
            };
            self.cooling_units.insert(&device.name, state);
        }
    }

    /// Runs `work`. Returns None if the run is stopped first.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.engine.unless_interrupted(work).await
    }

    /// The first failure to write to the state folder, for the command to report at its end.
    pub fn into_store_error(self) -> Option<StoreError> {
        self.store_error.into_inner()
    }

    pub(super) fn timeouts(&self) -> Timeouts {
        self.engine.timeouts
    }

    /// Whether the user, or a failure of the state folder, has stopped the run.
    pub(super) fn is_stopped(&self) -> bool {
        self.engine.stop.is_cancelled()
    }

    /// Emits an event about the waves, unless something else shows the progress.
    pub(super) fn show_wave_event(&self, event: Event) {
        if self.shows_waves {
            self.engine.emit(event);
        }
    }

    /// Shows a line that stays on the screen, such as a write or a device's outcome.
    pub(super) fn show_milestone(&self, device: &Device, text: String) {
        self.engine.emit(Event::Changing {
            device: device.name.clone(),
            text,
            is_milestone: self.shows_waves,
        });
    }

    /// Shows what a device is doing for the moment. The next such text replaces it.
    pub(super) fn show_status(&self, device: &Device, text: String) {
        self.engine.emit(Event::Changing {
            device: device.name.clone(),
            text,
            is_milestone: false,
        });
    }
}
