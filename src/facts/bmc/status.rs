//! Redfish's `Status`.

use std::fmt;

use super::tree::Resource;
use crate::facts::json::Lenient;

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    state: Option<String>,
    health: Option<String>,
    /// The first condition that the BMC gives as the reason.
    reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Absent,
    /// Fitted, but switched off or out of reach.
    Offline,
    Ok,
    Warning,
    Critical,
    Unreported,
}

impl Status {
    pub(super) fn of(resource: Resource<'_>) -> Self {
        let status = &resource["Status"];
        Self {
            state: status["State"].scalar(),
            health: status["Health"].scalar(),
            reason: status["Conditions"][0]["Message"].scalar(),
        }
    }

    /// With the health of everything inside it too.
    pub(super) fn rolled_up(resource: Resource<'_>) -> Self {
        let own = Self::of(resource);
        let inside = resource["Status"]["HealthRollup"].scalar();
        let is_worse = matches!(
            (own.health.as_deref(), inside.as_deref()),
            (_, Some("Critical")) | (Some("OK"), Some("Warning")) | (None, _)
        );
        if is_worse {
            Self {
                health: inside,
                ..own
            }
        } else {
            own
        }
    }

    /// Takes the word of another property, such as a drive's `FailurePredicted`.
    pub(super) fn critical(self, reason: &str) -> Self {
        Self {
            health: Some("Critical".into()),
            reason: Some(reason.into()),
            ..self
        }
    }

    /// Forgets the state, where it is a sensor's and not the part's.
    pub(super) fn present(self) -> Self {
        Self {
            state: None,
            ..self
        }
    }

    pub(super) fn or_healthy(self) -> Self {
        Self {
            health: self.health.or(Some("OK".into())),
            ..self
        }
    }

    /// State comes before health: absent sensors are often Critical, and empty bays Warning.
    pub fn condition(&self) -> Condition {
        match (self.state.as_deref(), self.health.as_deref()) {
            (Some("Absent"), _) => Condition::Absent,
            (_, Some("Critical")) => Condition::Critical,
            (_, Some("Warning")) | (Some("Degraded"), _) => Condition::Warning,
            (Some("Disabled" | "UnavailableOffline"), _) => Condition::Offline,
            (_, Some("OK")) => Condition::Ok,
            _ => Condition::Unreported,
        }
    }

    pub fn is_blank(&self) -> bool {
        self.state.is_none() && self.health.is_none()
    }

    pub fn reported(&self) -> Option<String> {
        (!self.is_blank()).then(|| self.to_string())
    }

    pub fn is_out_of_reach(&self) -> bool {
        self.state.as_deref() == Some("UnavailableOffline")
    }

    pub fn is_standby(&self) -> bool {
        self.state.as_deref() == Some("StandbyOffline")
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.health.as_deref().unwrap_or("no health given"))?;
        if let Some(state) = self.state.as_deref().filter(|state| *state != "Enabled") {
            write!(f, " ({state})")?;
        }
        self.reason
            .as_ref()
            .map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}
