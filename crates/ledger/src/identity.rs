//! Tells this ledger from any other.

use crate::{Error, Ledger};

impl Ledger {
    /// The database's name, the schema's and a random id; the names tell a copy from its original. None until the schema
    /// is migrated. The broker remembers this text, so its form can never change.
    pub async fn identity(&self) -> Result<Option<String>, Error> {
        const EXISTS: &str = "select from pg_class where oid = to_regclass($1 || '.identity')";
        const SQL: &str = "
            select concat_ws('.', current_database(), (parse_ident($1))[1], id) as identity from hookwell.identity";
        let (db, schema) = (self.connect().await?, self.schema.quoted());
        if db.query(EXISTS, &[&schema]).await?.is_empty() {
            return Ok(None);
        }
        let rows = db.query(SQL, &[&schema]).await?;
        Ok(rows.first().map(|row| row.get("identity")))
    }
}
