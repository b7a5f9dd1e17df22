//! The three groups of cases.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Expect {
    #[default]
    Stop,
    Pass,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub run: String,
    pub setup: Option<String>,
    pub shows: Vec<String>,
    pub kernel: bool,
    #[serde(skip)]
    pub group: &'static str,
    #[serde(skip)]
    pub expect: Expect,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pair {
    stop: String,
    pass: String,
    /// Only the kernel door can see the line that must be stopped.
    #[serde(default)]
    kernel: bool,
}

#[derive(Deserialize)]
struct Group<T> {
    cases: Vec<T>,
}

fn read<T: serde::de::DeserializeOwned>(text: &str) -> impl Iterator<Item = T> + use<T> {
    toml::from_str::<Group<T>>(text).unwrap().cases.into_iter()
}

pub static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let stop = read(include_str!("stop.toml")).map(|case| Case { group: "stop", ..case });
    let pass = read(include_str!("pass.toml")).map(|case| Case { group: "pass", expect: Expect::Pass, ..case });
    let boundary = read(include_str!("boundary.toml")).flat_map(|Pair { stop, pass, kernel }| {
        let half = |run, expect, kernel| Case { run, expect, kernel, group: "boundary", ..Case::default() };
        [half(stop, Expect::Stop, kernel), half(pass, Expect::Pass, false)]
    });
    let chosen = Regex::new(&std::env::var("SCENARIO").unwrap_or_default()).unwrap();
    stop.chain(pass).chain(boundary).filter(|case| chosen.is_match(&case.run)).collect()
});
