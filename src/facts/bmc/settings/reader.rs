//! Where the reading of a BMC's settings starts.

use crate::facts::bmc::machine::BmcMachine;
use crate::facts::bmc::resource::Resource;
use crate::facts::bmc::tree::Tree;
use crate::model::reading::Reading;
use crate::platform::Dialect;
use crate::platform::settings::SettingPlaces;

/// One BMC's resources, with the places in which its dialect keeps the settings.
///
/// `'t` is the lifetime of the tree, and `'a` that of the evidence.
pub struct SettingsReader<'t, 'a> {
    pub(super) tree: &'t Tree<'a>,
    pub(super) root: Resource<'a>,
    pub(super) manager: Reading<Resource<'a>>,
    pub(super) places: &'t SettingPlaces,
}

impl<'t, 'a> SettingsReader<'t, 'a> {
    /// The reader for the BMC of a server, a tray or a power shelf.
    pub fn new(machine: &BmcMachine<'t, 'a>, dialect: &'t Dialect) -> Self {
        Self {
            tree: machine.tree,
            root: machine.root,
            manager: machine.manager.clone(),
            places: &dialect.settings,
        }
    }
}
