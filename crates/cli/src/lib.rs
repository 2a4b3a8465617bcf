//! A self-hosted webhook gateway that makes each business effect happen once.
