//! Decides whether a woken run starts, waits or is superseded. Pure: `order.rs` reads and writes around it.

use crate::{Hash, RunId, Version};

/// A woken run, locked.
pub(super) struct Candidate {
    pub run: RunId,
    /// Set if it takes that object's turn.
    pub object: Option<Hash>,
    pub version: Option<Version>,
    pub prerequisite_met: bool,
}

/// An object of one effect, locked.
#[derive(Clone, Copy, Default)]
pub(super) struct Object {
    /// The newest version started, and the run that started last.
    pub version: Option<Version>,
    pub run: Option<RunId>,
    pub sequence: i64,
    pub busy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    Start { tied: bool },
    Superseded { by: Option<RunId> },
    AwaitEffect,
    AwaitTurn,
}

/// Moves `object` on if the run starts. Equal versions are never stale: either may be the truth.
pub(super) fn decide(candidate: &Candidate, object: Option<&mut Object>) -> Decision {
    let newest = object.as_ref().and_then(|object| object.version);
    if candidate.version.is_some() && candidate.version < newest {
        return Decision::Superseded {
            by: object.and_then(|object| object.run),
        };
    }
    match object {
        _ if !candidate.prerequisite_met => Decision::AwaitEffect,
        None => Decision::Start { tied: false },
        Some(object) if object.busy => Decision::AwaitTurn,
        Some(object) => {
            let tied = newest.is_some()
                && candidate.version == newest
                && object.run != Some(candidate.run);
            *object = Object {
                version: candidate.version.max(newest),
                run: Some(candidate.run),
                sequence: object.sequence + 1,
                busy: true,
            };
            Decision::Start { tied }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(id: i64, version: i64, rank: i16) -> Candidate {
        Candidate {
            run: RunId(id),
            object: None,
            version: Version::of(&version.into(), rank),
            prerequisite_met: true,
        }
    }

    /// The decision on `second`, once `first` has started and ended.
    fn after(first: &Candidate, second: &Candidate) -> Decision {
        let mut object = Object::default();
        assert_eq!(
            decide(first, Some(&mut object)),
            Decision::Start { tied: false }
        );
        decide(
            second,
            Some(&mut Object {
                busy: false,
                ..object
            }),
        )
    }

    #[test]
    fn older_is_superseded_and_equal_is_tied() {
        let superseded = Decision::Superseded { by: Some(RunId(1)) };
        assert_eq!(after(&run(1, 5, 1), &run(2, 4, 1)), superseded);
        assert_eq!(
            after(&run(1, 5, 2), &run(2, 5, 1)),
            superseded,
            "a deletion ranks last"
        );
        assert_eq!(
            after(&run(1, 5, 0), &run(2, 5, 1)),
            Decision::Start { tied: false }
        );
        assert_eq!(
            after(&run(1, 5, 1), &run(2, 5, 1)),
            Decision::Start { tied: true }
        );
        assert_eq!(
            after(&run(1, 5, 1), &run(1, 5, 1)),
            Decision::Start { tied: false },
            "a retry does not tie with itself"
        );
    }

    #[test]
    fn a_run_that_waits_leaves_its_object_alone() {
        let mut object = Object::default();
        let unmet = Candidate {
            prerequisite_met: false,
            ..run(1, 9, 1)
        };
        assert_eq!(decide(&unmet, Some(&mut object)), Decision::AwaitEffect);
        assert_eq!(
            decide(&run(2, 5, 1), Some(&mut object)),
            Decision::Start { tied: false }
        );
        assert_eq!(
            decide(&run(3, 6, 1), Some(&mut object)),
            Decision::AwaitTurn
        );
        assert_eq!((object.run, object.sequence), (Some(RunId(2)), 1));
    }
}
