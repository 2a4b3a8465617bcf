//! Decides whether a woken run starts, waits or is superseded. Pure: `order.rs` reads and writes around it.

use hookwell_model::{Hash, RunId, Version};

/// A woken run, locked.
pub(super) struct Candidate {
    pub run: RunId,
    /// Set if it takes that object's turn.
    pub object: Option<Hash>,
    pub version: Option<Version>,
    /// Set if it carries only that property of its object.
    pub property: Option<Hash>,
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
///
/// A run that carries one property takes its object's turn, but its version is kept in `property`.
pub(super) fn decide(
    candidate: &Candidate,
    object: Option<&mut Object>,
    property: Option<&mut Object>,
) -> Decision {
    let versioned = property
        .as_deref()
        .or(object.as_deref())
        .copied()
        .unwrap_or_default();
    let deleted = object
        .as_deref()
        .copied()
        .filter(|object| object.version.is_some_and(|version| version.is_deletion()));
    let is_newer =
        |other: &Object| candidate.version.is_some() && candidate.version < other.version;
    if let Some(newer) = deleted.into_iter().chain([versioned]).find(is_newer) {
        return Decision::Superseded { by: newer.run };
    }
    match object {
        _ if !candidate.prerequisite_met => Decision::AwaitEffect,
        None => Decision::Start { tied: false },
        Some(object) if object.busy => Decision::AwaitTurn,
        Some(object) => {
            let newest = versioned.version;
            let tied = newest.is_some()
                && candidate.version == newest
                && versioned.run != Some(candidate.run);
            (object.run, object.sequence, object.busy) =
                (Some(candidate.run), object.sequence + 1, true);
            let versioned = property.unwrap_or(object);
            (versioned.version, versioned.run) =
                (candidate.version.max(newest), Some(candidate.run));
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
            property: None,
            version: Version::of(&version.into(), rank),
            prerequisite_met: true,
        }
    }

    /// The decision on `second`, once `first` has started and ended.
    fn after(first: &Candidate, second: &Candidate) -> Decision {
        let mut object = Object::default();
        assert_eq!(
            decide(first, Some(&mut object), None),
            Decision::Start { tied: false }
        );
        decide(
            second,
            Some(&mut Object {
                busy: false,
                ..object
            }),
            None,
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
        assert_eq!(
            decide(&unmet, Some(&mut object), None),
            Decision::AwaitEffect
        );
        assert_eq!(
            decide(&run(2, 5, 1), Some(&mut object), None),
            Decision::Start { tied: false }
        );
        assert_eq!(
            decide(&run(3, 6, 1), Some(&mut object), None),
            Decision::AwaitTurn
        );
        assert_eq!((object.run, object.sequence), (Some(RunId(2)), 1));
    }
}
