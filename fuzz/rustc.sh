#!/bin/sh
# A wrapper around rustc that adds libFuzzer's instrumentation, on stable Rust.
# Only our own two crates get it, so that the release build's dependencies are reused.
case " $* " in
*" --crate-name bringup "* | *" --crate-name parsers "*)
    exec "$@" --cfg fuzzing -C opt-level=1 -C strip=none -C overflow-checks -C passes=sancov-module \
        -C llvm-args=-sanitizer-coverage-level=3 -C llvm-args=-sanitizer-coverage-inline-8bit-counters \
        -C llvm-args=-sanitizer-coverage-pc-table -C llvm-args=-sanitizer-coverage-trace-compares
    ;;
*) exec "$@" ;;
esac
