//! Hookwell's processor: turns each event into its business effects, once.
