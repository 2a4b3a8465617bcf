//! Conversions to and from the ledger's columns.

use bytes::BytesMut;
use postgres_types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::{
    EffectId, EventId, FindingId, Hash, IncidentId, MessageId, PassId, ReplayId, RunId, RunState,
};

type Failure = Box<dyn std::error::Error + Sync + Send>;

macro_rules! from_sql {
    ($($name:ty: $column:ty => $make:expr),+ $(,)?) => {$(
        impl<'a> FromSql<'a> for $name {
            fn from_sql(ty: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
                <$column>::from_sql(ty, raw).map($make)
            }

            fn accepts(ty: &Type) -> bool {
                <$column as FromSql>::accepts(ty)
            }
        }
    )+};
}

from_sql! {
    EffectId: i32 => Self,
    EventId: i64 => Self,
    FindingId: i64 => Self,
    IncidentId: i64 => Self,
    MessageId: i64 => Self,
    PassId: i64 => Self,
    ReplayId: i64 => Self,
    RunId: i64 => Self,
    Hash: &[u8] => Self::stored,
}

impl ToSql for RunState {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        out.extend_from_slice(self.as_str().as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(ty: &Type) -> bool {
        ty.name() == "run_state"
    }

    to_sql_checked!();
}
