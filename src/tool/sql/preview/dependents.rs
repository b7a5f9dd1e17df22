//! What PostgreSQL drops along with an object.

use anyhow::Result;
use rustc_hash::FxHashSet;

use crate::tool::sql::database::Link;
use crate::tool::sql::syntax::Name;

/// A catalog, an identifier in it, and a column's number or zero.
pub type Address = (&'static str, u32, i32);

pub struct Dependent {
    pub id: String,
    /// Such as `view public.active_users`.
    pub label: String,
    /// It goes only with CASCADE.
    pub is_foreign: bool,
    /// A part that nobody thinks of as a thing of its own.
    pub is_internal: bool,
    /// For a table, view or sequence: its name, and whether it holds rows.
    pub relation: Option<(Name, bool)>,
    pub schema: String,
    /// The table that it is a part of, if any.
    pub owner: String,
    /// The statement that makes it again, where the server can give one.
    pub definition: String,
}

/// The objects themselves, and all that depends on them.
pub fn dependents(link: &mut Link, roots: &[Address]) -> Result<Vec<Dependent>> {
    let roots: Vec<_> =
        roots.iter().map(|(class, oid, column)| format!("('{class}'::regclass::oid, {oid}::oid, {column})")).collect();
    // A view depends on its tables through its rule, which is why internal parts lead back to their wholes.
    let rows: Vec<[String; 9]> = link.catalog(&format!(
        "WITH RECURSIVE found (class, id, part, is_own, is_internal) AS (
            SELECT *, true, false FROM (VALUES {}) AS root
            UNION SELECT next.* FROM found, LATERAL (
                SELECT classid, objid, objsubid, is_own AND deptype <> 'n', deptype = 'i' FROM pg_depend
                WHERE (refclassid, refobjid) = (class, id) AND part IN (0, refobjsubid)
                UNION ALL SELECT refclassid, refobjid, refobjsubid, false, false FROM pg_depend
                WHERE (classid, objid) = (class, id) AND deptype = 'i' AND class = 'pg_rewrite'::regclass) AS next),
        object AS (SELECT class, id, part, bool_or(is_own) AS is_own, bool_or(is_internal) AS is_internal FROM found GROUP BY 1, 2, 3)
        SELECT concat_ws('.', class, id, part), pg_describe_object(class, id, part), is_own, is_internal,
            (pg_identify_object(class, id, part)).schema, relname, relkind,
            (SELECT concat_ws('.', refclassid, refobjid, 0) FROM pg_depend WHERE (classid, objid) = (class, id)
                AND refclassid = 'pg_class'::regclass AND deptype IN ('a', 'i') LIMIT 1),
            CASE WHEN relkind = 'i' THEN pg_get_indexdef(id)
                WHEN class = 'pg_trigger'::regclass THEN pg_get_triggerdef(id)
                WHEN class = 'pg_proc'::regclass THEN (SELECT regexp_replace(pg_get_functiondef(id), 'OR REPLACE ', '')
                    FROM pg_proc WHERE oid = id AND prokind <> 'a')
                WHEN class = 'pg_constraint'::regclass THEN (SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s',
                    conrelid::regclass, conname, pg_get_constraintdef(id)) FROM pg_constraint WHERE oid = id AND conrelid <> 0) END
        FROM object LEFT JOIN pg_class ON class = 'pg_class'::regclass AND pg_class.oid = id AND part = 0
        ORDER BY id, part",
        roots.join(", ")
    ))?;
    let mut all: Vec<_> = (rows.into_iter())
        .map(|[id, label, is_own, is_internal, schema, name, kind, owner, definition]| Dependent {
            id,
            label: label.replace(" public.", " "),
            is_foreign: is_own != "t",
            is_internal: is_internal == "t" || schema == "pg_toast",
            relation: matches!(&*kind, "r" | "p" | "v" | "m" | "S" | "f")
                .then(|| (Name { schema: Some(schema.clone()), name }, kind == "r")),
            schema,
            owner,
            definition,
        })
        .collect();
    // The parts of what is only dropped by CASCADE go without saying.
    let ids: FxHashSet<_> = all.iter().map(|one| one.id.clone()).collect();
    all.iter_mut()
        .for_each(|one| one.is_internal |= one.is_foreign && one.relation.is_none() && ids.contains(&one.owner));
    Ok(all)
}
