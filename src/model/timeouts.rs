//! How long to wait for a device. Every deadline follows from one figure, `--timeout`.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timeouts(pub Duration);

impl Timeouts {
    /// A sound device has said its first word by now.
    pub const FIRST_WORD: Duration = Duration::from_millis(500);

    pub fn connect(self) -> Duration {
        self.0.min(Duration::from_secs(10))
    }

    /// One command on a host, or one login.
    pub fn command(self) -> Duration {
        self.0
    }

    /// One Redfish request. A DGX takes 21 s over a page of its log.
    pub fn request(self) -> Duration {
        self.0 * 2
    }

    /// Sending a package. Some BMCs take no more than a few hundred kB a second, and check it before they answer.
    pub fn transfer(self, bytes: u64) -> Duration {
        self.0 * 10 + Duration::from_secs(bytes / 100_000)
    }

    /// Everything that is asked of one BMC.
    pub fn visit(self) -> Duration {
        (self.0 * 60).max(Duration::from_secs(300))
    }
}
