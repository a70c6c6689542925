//! A machine's current values, with the Redfish tree that was rendered from them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::bmc::tree::ServedTree;
use super::values::Values;

/// The part of a machine that its own servers and the other machines of the fleet share.
pub struct MachineState {
    values: watch::Sender<Arc<Values>>,
    /// Rendered when it is first asked for, and again after a change.
    tree: Mutex<Option<Arc<ServedTree>>>,
}

/// Locks a mutex even if a task panicked while holding it, so that the other machines carry on.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl MachineState {
    /// `tree` is given for a capture, which is not rendered from the values.
    pub fn new(values: Values, tree: Option<ServedTree>) -> Self {
        Self {
            values: watch::Sender::new(values.into()),
            tree: Mutex::new(tree.map(Arc::new)),
        }
    }

    /// A snapshot. A borrow would hold a lock, and two borrows deadlock with a waiting writer.
    pub fn values(&self) -> Arc<Values> {
        self.values.borrow().clone()
    }

    /// Gives notice of every change to the values, such as the power going off.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Values>> {
        self.values.subscribe()
    }

    /// Changes the values for as long as this process lives.
    pub fn change(&self, change: impl FnOnce(&mut Values)) {
        let mut tree = locked(&self.tree);
        self.values
            .send_modify(|values| change(Arc::make_mut(values)));
        *tree = None;
    }

    /// The Redfish tree, which `render` makes if there is none for the current values.
    pub fn tree(
        &self,
        render: impl FnOnce(&Values) -> Result<ServedTree, String>,
    ) -> Result<Arc<ServedTree>, String> {
        let mut cached = locked(&self.tree);
        if let Some(tree) = &*cached {
            return Ok(tree.clone());
        }
        let tree = Arc::new(render(&self.values())?);
        *cached = Some(tree.clone());
        Ok(tree)
    }

    /// Frees the tree's memory until it is next asked for.
    pub fn forget_tree(&self) {
        *locked(&self.tree) = None;
    }
}
