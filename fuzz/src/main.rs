//! Runs the target that `FUZZ_TARGET` names under libFuzzer. See `make fuzz`.
#![no_main]

use std::sync::LazyLock;

use hookwell_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS
        .iter()
        .find(|target| target.name == name)
        .expect("FUZZ_TARGET to name a target")
});

libfuzzer_sys::fuzz_target!(
    init: {
        let corpus = std::env::args().next_back().expect("a corpus directory");
        for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
            std::fs::write(format!("{corpus}/seed-{number}"), seed).expect("a writable corpus");
        }
    },
    |input: &[u8]| (TARGET.run)(input)
);
