//! The table `hookwell_markers`, whose rows prove in a user's database that a run is done.

use hookwell_postgres::{Error, Pool, Schema};

const TABLE: &str = "hookwell_markers \
    (key text primary key, sequence bigint not null default 0, marked_at timestamptz not null default now())";

/// If another attempt has inserted the same key, this waits to see whether that attempt commits.
pub(super) const INSERT: &str =
    "insert into hookwell_markers (key) values ($1) on conflict do nothing";

/// A marker may be committed here and not yet on the synchronous standby, and a transaction that writes nothing does not
/// wait for that standby. Locking a row is a write.
pub(super) const LOCK: &str = "select from hookwell_markers where key = $1 for key share";

/// Takes over a marker that is older than its key's retention. Releases that did not prune markers left such rows.
pub(super) const RENEW: &str =
    "update hookwell_markers set marked_at = now() where key = $1 and marked_at < $2";

/// The ledger's guard cannot reach into another database, so there an object's marker refuses a stale attempt.
pub(super) const FENCE: &str = "
    insert into hookwell_markers as m (key, sequence) values ($1, $2)
    on conflict (key) do update set sequence = excluded.sequence, marked_at = now() where m.sequence < excluded.sequence";

const DELETE: &str = "delete from hookwell_markers where key = any($1)";

/// Reads the catalog itself: `to_regclass` may answer from a cache that waiting for a lock does not refresh.
const STANDING: &str = "
    select c.oid is not null as exists,
        case when c.oid is null then coalesce(has_schema_privilege(current_schema(), 'create'), false)
            else (select bool_and(has_table_privilege(c.oid, p)) from unnest('{select,insert,update,delete}'::text[]) p)
        end as allowed,
        quote_ident(coalesce(c.nspname, current_schema(), 'public')) as schema,
        current_schema() is not null as has_schema, quote_ident(current_user) as role, current_database()::text as database
    from (select) one left join (
        select c.oid, nspname from pg_class c join pg_namespace n on n.oid = relnamespace
        where relname = 'hookwell_markers' and nspname = any(current_schemas(false))
        order by array_position(current_schemas(false), nspname) limit 1) c on true";

/// The marker table of one database.
pub struct Markers(Pool);

impl Markers {
    pub fn new(pool: Pool) -> Self {
        Self(pool)
    }

    /// Whether the table exists. It is an error if the role can neither use it nor create it.
    pub async fn check(&self) -> Result<bool, Error> {
        let rows = self
            .0
            .connect(&Schema::VERBATIM)
            .await?
            .query(STANDING, &[])
            .await?;
        let Some(standing) = rows.first() else {
            return Ok(false);
        };
        let exists = standing.get("exists");
        if standing.get("allowed") {
            return Ok(exists);
        }
        let [schema, role, database] =
            ["schema", "role", "database"].map(|name| standing.get::<_, String>(name));
        let statements = [
            (!standing.get::<_, bool>("has_schema"))
                .then(|| format!("grant usage on schema {schema} to {role};")),
            (!exists).then(|| format!("create table {schema}.{TABLE};")),
            Some(format!(
                "grant select, insert, update, delete on {schema}.hookwell_markers to {role};"
            )),
        ];
        Err(Error::Markers {
            role,
            database,
            statements: statements
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" "),
        })
    }

    /// Creates the table unless it exists.
    pub(crate) async fn ensure(&self) -> Result<(), Error> {
        if self.check().await? {
            return Ok(());
        }
        let db = self.0.begin(&Schema::VERBATIM).await?;
        db.script(&format!(
            "select pg_advisory_xact_lock(hashtextextended('hookwell markers', 0)); create table if not exists {TABLE}"
        ))
        .await?;
        db.commit().await
    }

    pub(crate) async fn delete(&self, keys: &[String]) -> Result<(), Error> {
        self.0
            .connect(&Schema::VERBATIM)
            .await?
            .execute(DELETE, &[&keys])
            .await
            .map(drop)
    }
}
