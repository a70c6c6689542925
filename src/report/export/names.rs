//! Turns text that a device reported into names that other systems accept.

/// Lowercases `text`, and replaces each run of characters other than ASCII letters, digits and dots
/// with `separator`. The result neither starts nor ends with the separator.
pub fn slug(text: &str, separator: &str) -> String {
    let words: Vec<&str> = text
        .split(|character: char| !character.is_ascii_alphanumeric() && character != '.')
        .filter(|word| !word.is_empty())
        .collect();
    words.join(separator).to_lowercase()
}

/// A GPU's type for Slurm: the first word of its model that contains a digit, or else `gpu`.
///
/// For example, `NVIDIA H100 80GB HBM3` gives `h100`.
pub fn gpu_type(model: &str) -> String {
    for word in slug(model, "_").split('_') {
        if word.contains(|character: char| character.is_ascii_digit()) {
            return word.to_owned();
        }
    }
    "gpu".to_owned()
}
