//! One module for each job. It wires the engine to the store.
