//! The libFuzzer target. An input's first line chooses the parser, and the rest is given to it.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    bringup::fuzz::one(input);
});
