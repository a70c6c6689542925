//! Reads the locator LED, which helps a technician to find the machine in its rack.

use super::consult::BmcControls;
use crate::facts::bmc::resource::Resource;
use crate::facts::json::Lenient;
use crate::model::reading::Reading;

/// A machine's locator LED.
pub struct Locator {
    /// The system or chassis on which it is switched.
    pub path: String,
    /// Whether that resource has `LocationIndicatorActive`, and not only the old `IndicatorLED`.
    pub has_location_indicator: bool,
    /// Whether the LED is on or blinking.
    pub is_lit: bool,
}

impl BmcControls<'_> {
    /// The system's locator LED, or else the main chassis'. `None` if neither has one.
    pub fn locator(&self) -> Reading<Option<Locator>> {
        if let Some(locator) = self.machine.computer().and_then(locator_of) {
            return Ok(Some(locator));
        }
        Ok(locator_of(*self.machine.chassis.as_ref()?))
    }
}

fn locator_of(resource: Resource<'_>) -> Option<Locator> {
    let location_indicator = resource["LocationIndicatorActive"].flag();
    let is_lit = match location_indicator {
        Some(is_active) => is_active,
        None => resource["IndicatorLED"].text()? != "Off",
    };
    Some(Locator {
        path: resource.path.into(),
        has_location_indicator: location_indicator.is_some(),
        is_lit,
    })
}
