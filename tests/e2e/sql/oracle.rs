//! Random schemas, with the database itself as the judge of the counts and of undo.

use fastrand::Rng;
use regex::Regex;

use super::{Engine, MariaDb, Postgres, Site, Sqlite};

const TABLES: usize = 4;

/// Each table has two keys, to any table: chains, diamonds, loops and circles all come up.
fn schema(engine: Engine, rng: &mut Rng) -> String {
    let (mut tables, mut keys, mut rows) = (String::new(), String::new(), String::new());
    for table in 0..TABLES {
        let mut inline = String::new();
        for column in ["a", "b"] {
            let rule = ["CASCADE", "CASCADE", "SET NULL"][rng.usize(..3)];
            let key = format!("FOREIGN KEY ({column}) REFERENCES t{} (id) ON DELETE {rule}", rng.usize(..TABLES));
            match engine {
                Sqlite => inline += &format!(", {key}"),
                _ => keys += &format!("ALTER TABLE t{table} ADD {key};\n"),
            }
        }
        tables += &format!("CREATE TABLE t{table} (id int PRIMARY KEY, v int, a int, b int{inline});\n");
        let mut maybe = |most: u32| if rng.u8(..3) == 0 { "NULL".into() } else { rng.u32(..most).to_string() };
        let values: Vec<_> = (0..12).map(|id| format!("({id}, {}, {}, {})", maybe(5), maybe(12), maybe(12))).collect();
        rows += &format!("INSERT INTO t{table} VALUES {};\n", values.join(", "));
    }
    let unchecked = if engine == Sqlite { "PRAGMA foreign_keys = OFF;\n" } else { "" };
    format!("{unchecked}{tables}{rows}{keys}")
}

fn condition(rng: &mut Rng) -> String {
    match rng.u8(..4) {
        0 => format!("v = {} OR id = 0", rng.u8(..5)),
        1 => format!("NOT (v < 3) OR id = {}", rng.u8(..12)),
        2 => format!("id IN (SELECT a FROM t{} WHERE v = 1) OR id = 1", rng.usize(..TABLES)),
        _ => format!("id BETWEEN 3 AND {}", rng.u8(3..6)),
    }
}

fn predictions_hold(engine: Engine) {
    let deleted = Regex::new(r"(?:delete (\d+) of 12|and (\d+)(?: more)?) rows? from t(\d)").unwrap();
    let rounds = std::env::var("ASKFIRST_ORACLE_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let (site, mut rng) = (Site::empty(engine), Rng::with_seed(seed * 3 + engine as u64));
        site.sql(&schema(engine, &mut rng));
        let before = site.content();
        let sql = format!("DELETE FROM t{} WHERE {};", rng.usize(..TABLES), condition(&mut rng));
        let (id, done) = site.approve(&sql);
        let mut predicted = [12; TABLES];
        for found in deleted.captures_iter(&done.stderr) {
            let count: usize = found.get(1).or(found.get(2)).unwrap().as_str().parse().unwrap();
            predicted[found[3].parse::<usize>().unwrap()] -= count;
        }
        let counts: String = (0..TABLES).map(|table| format!("SELECT count(*) FROM t{table};")).collect();
        let left: Vec<usize> = site.sql(&counts).lines().map(|count| count.parse().unwrap()).collect();
        assert_eq!(left, predicted, "seed {seed}: {sql}\n{}", done.stderr);
        site.world.askfirst(&["undo", "--yes", &id]).succeeded();
        assert_eq!(site.content(), before, "seed {seed}: {sql}");
    }
}

#[test]
fn postgres_does_what_was_predicted() {
    predictions_hold(Postgres);
}

#[test]
fn sqlite_does_what_was_predicted() {
    predictions_hold(Sqlite);
}

#[test]
fn mariadb_does_what_was_predicted() {
    predictions_hold(MariaDb);
}
