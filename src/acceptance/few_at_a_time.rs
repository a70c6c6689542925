//! Does work that takes much memory on several cores, but never on many.

use rayon::prelude::*;

/// One node's day of samples takes about 30 MiB while it is judged, and a jump host may have
/// hundreds of cores.
const AT_ONCE: usize = 4;

/// The result of `work` for each item, in order.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    for few in items.chunks(AT_ONCE) {
        results.par_extend(few.par_iter().map(&work));
    }
    results
}
