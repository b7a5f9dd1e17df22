//! From the rules that match to one verdict.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::layers::Loaded;
use super::matching::{Candidate, Typed, View, names_program};
use super::pattern::Bias;
use super::rule::{Document, Rule};
use super::template::expand;
use super::words::{Program, Words};
use super::{Case, Policy};
use crate::model::{Class, Command, Decision, Door, Effect, Layer, Need, RuleRef, Standing, Target, Verdict};
use crate::sys::path::within;
use crate::tool;

static UNDESCRIBED: LazyLock<Program> = LazyLock::new(Program::default);

/// Which subject names a verdict's rule: the strictest, then one with a written rule, then a constraint.
type Rank = (Need, Option<bool>);

/// A written rule that matches.
#[derive(Clone, Copy)]
pub(super) struct Hit<'a> {
    pub rule: &'a Rule,
    pub file: &'a Loaded,
}

/// Something that is judged by itself: an effect, or the command as a whole.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Effect(&'a Effect),
    /// With the built-in rule that asks about it.
    Command(Option<&'a Rule>),
}

fn described<'a>(document: &'a Document, program: &str) -> Option<&'a Program> {
    document.programs.iter().find(|known| names_program(&known.names, program, Bias::Wide))
}

/// The first rule of a pack that asks about a command.
fn built_in<'a>(pack: &'a Document, view: &View, door: Door) -> Option<&'a Rule> {
    let matches =
        |rule: &&Rule| Candidate::new(rule, Some(view), door).is_some_and(|it| it.matches_arguments(view, None));
    pack.rules.iter().find(matches).filter(|_| !view.is_harmless())
}

fn path_of(effect: &Effect) -> Option<&Path> {
    match &effect.target {
        Target::File(file) => Some(&file.path),
        Target::Table { host: None, database, .. } => Some(Path::new(database)),
        _ => None,
    }
}

/// One file's rules, narrowed to those that a case could match.
struct Shortlist<'a> {
    file: &'a Loaded,
    /// Where the file describes the program itself.
    own_view: Option<View<'a>>,
    candidates: Vec<Candidate<'a>>,
    by_path: FxHashMap<usize, Option<Candidate<'a>>>,
}

impl Policy {
    /// Calls `visit` for each subject of a case, with the written rules that match it.
    pub(super) fn survey<'a>(
        &'a self,
        case: Case<'a>,
        view: Option<&View<'a>>,
        mut visit: impl FnMut(Subject<'a>, &[Hit<'a>]),
    ) {
        let program = case.command.map(|command| command.program.as_str());
        let asking = view.and_then(|view| built_in(self.packs.of(program?)?, view, case.door));
        let by_arguments =
            asking.is_some() || case.effects.is_empty() && program.is_some_and(|it| tool::find(it).is_none());
        let only_files = !by_arguments && case.effects.iter().all(|effect| effect.file().is_some());
        let shortlist = |file: &'a Loaded| {
            let (rules, index) = (&file.document.rules, &file.index);
            let own_view = view.and_then(|view| Some(View::new(view.typed, described(&file.document, program?)?)));
            let is_harmless = own_view.as_ref().is_some_and(View::is_harmless);
            let of_program = view.filter(|_| !is_harmless).map_or_else(Vec::new, |View { typed, .. }| {
                index.for_command(rules, &typed.command.program, typed.normal.unwrap_or(&typed.args))
            });
            let of_paths = asking.iter().flat_map(|_| index.for_any_path());
            let positions = of_program.into_iter().chain(index.for_effects(only_files)).chain(of_paths);
            let candidates =
                positions.filter_map(|at| Candidate::new(&rules[at], own_view.as_ref().or(view), case.door));
            Shortlist { file, candidates: candidates.collect(), own_view, by_path: FxHashMap::default() }
        };
        let mut shortlists: Vec<Shortlist> =
            self.files.iter().filter(|it| !it.document.rules.is_empty()).map(shortlist).collect();

        let mut hits = Vec::new();
        for effect in case.effects {
            hits.clear();
            for Shortlist { file, own_view, candidates, by_path } in &mut shortlists {
                let mut try_rule = |candidate: &Candidate<'a>| {
                    hits.extend(
                        candidate.matches_effect(effect, case.effects).then_some(Hit { rule: candidate.rule, file }),
                    );
                };
                candidates.iter().for_each(&mut try_rule);
                for at in path_of(effect).into_iter().flat_map(|path| file.index.for_path(&file.document.rules, path)) {
                    let new = || Candidate::new(&file.document.rules[at], own_view.as_ref().or(view), case.door);
                    by_path.entry(at).or_insert_with(new).iter().for_each(&mut try_rule);
                }
            }
            visit(Subject::Effect(effect), &hits);
        }
        if let Some(view) = view.filter(|_| by_arguments || case.effects.is_empty()) {
            hits.clear();
            for Shortlist { file, own_view, candidates, .. } in &shortlists {
                let matching = candidates.iter().filter(|candidate| match by_arguments {
                    true => candidate.matches_arguments(own_view.as_ref().unwrap_or(view), asking.map(|it| &*it.id)),
                    false => candidate.matches_idle(),
                });
                hits.extend(matching.map(|candidate| Hit { rule: candidate.rule, file }));
            }
            visit(Subject::Command(asking), &hits);
        }
    }

    pub(super) fn view<'a>(&'a self, typed: &'a Typed<'a>) -> View<'a> {
        let program = &typed.command.program;
        View::new(typed, self.packs.of(program).and_then(|pack| described(pack, program)).unwrap_or(&UNDESCRIBED))
    }

    /// The one place where a verdict is made.
    pub fn judge(&self, case: Case) -> Verdict {
        let typed = case.command.map(|command| Typed::new(command, case.words));
        let view = typed.as_ref().map(|typed| self.view(typed));
        let mut verdict = Verdict { needs: Vec::with_capacity(case.effects.len()), ..Verdict::default() };
        let mut strictest: Option<(Rank, Subject, Option<Hit>)> = None;
        let mut asking: Vec<Hit> = Vec::new();
        let mut pack_rule = None;
        self.survey(case, view.as_ref(), |subject, hits| {
            let (need, hit) = decide(subject, hits);
            match subject {
                Subject::Effect(effect) => {
                    verdict.needs.push(need);
                    verdict.binding |= need == Need::Ask && self.is_protected_for_good(effect);
                }
                Subject::Command(rule) => {
                    verdict.command = Some(need).filter(|need| *need > Need::Pass);
                    pack_rule = rule.filter(|_| need == Need::Ask);
                }
            }
            for hit in hits.iter().filter(|hit| hit.rule.action != Decision::Allow) {
                verdict.binding |= hit.file.layer == Layer::Constraints;
                if !asking.iter().any(|known| std::ptr::eq(known.rule, hit.rule)) {
                    asking.push(*hit);
                }
            }
            let rank = (need.max(Need::Save), hit.map(|hit| hit.file.layer == Layer::Constraints));
            if (hit.is_some() || need >= Need::Save) && strictest.is_none_or(|(best, ..)| rank > best) {
                strictest = Some((rank, subject, hit));
            }
        });
        verdict.rule = strictest.and_then(|(_, subject, hit)| reference(subject, hit));
        if verdict.need() >= Need::Ask {
            self.add_helpers(&mut verdict, &asking, pack_rule, view.as_ref(), case.door);
        }
        verdict
    }

    fn is_protected_for_good(&self, effect: &Effect) -> bool {
        let constraints = self.files.iter().filter(|file| file.layer == Layer::Constraints);
        let mut patterns = constraints.flat_map(|file| &file.document.protect).flat_map(|listed| &listed.patterns);
        let file = effect.file().filter(|file| file.standing == Standing::Protected);
        file.is_some_and(|file| patterns.any(|pattern| pattern.matches(&file.path, Bias::Wide)))
    }

    /// Adds what the question needs: the commands that verify and preview, and the real target.
    fn add_helpers<'a>(
        &self,
        verdict: &mut Verdict,
        asking: &[Hit<'a>],
        pack_rule: Option<&Rule>,
        view: Option<&View<'a>>,
        door: Door,
    ) {
        for Hit { rule, file } in asking.iter().filter(|hit| hit.file.may_run) {
            let own_view =
                view.and_then(|it| Some(View::new(it.typed, described(&file.document, &it.typed.command.program)?)));
            if !rule.verify.is_empty() && !verdict.verify.contains(&rule.verify) {
                verdict.verify.push(rule.verify.clone());
            }
            let preview = expand(&rule.preview, own_view.as_ref().or(view));
            if !preview.is_empty() && !verdict.preview.contains(&preview) {
                verdict.preview.push(preview);
            }
            if let Some(own_view) = own_view {
                verdict.context = own_view.targets().lines();
            }
        }
        let Some(view) = view else { return };
        if verdict.context.is_empty() {
            verdict.context = view.targets().lines();
        }
        if let Some(rule) =
            pack_rule.filter(|_| verdict.preview.is_empty() && !tool::launcher::is_guest(view.typed.command))
        {
            let preview = expand(&rule.preview, Some(view));
            let Typed { command, args, .. } = view.typed;
            let may_swallow = || Words::read(args, view.program, false).may_swallow(args.len());
            let is_safe = !(rule.preview.iter().any(|word| word == "{args}") && may_swallow());
            verdict.preview.extend((is_safe && self.is_harmless(&preview, command, door)).then_some(preview));
        }
    }

    /// The agent's own arguments go into a pack's preview, and could switch its dry-run flag off.
    fn is_harmless(&self, preview: &[OsString], of: &Command, door: Door) -> bool {
        let Some((first, args)) = preview.split_first() else { return false };
        // One of the project's own scripts may bear the name and ignore the flag.
        let is_installed = first.as_encoded_bytes().split(|byte| *byte == b'/').any(|part| part == b"node_modules");
        if within(Path::new(first), self.packs.project()) && !is_installed {
            return false;
        }
        let is_same = of.path.as_deref() == Some(Path::new(first));
        let program = if is_same { of.program.clone() } else { first.to_string_lossy().into_owned() };
        let command = Command { program, args: args.to_vec(), ..of.clone() };
        tool::launcher::layers(command).all(|command| {
            let typed = Typed::new(&command, None);
            self.packs.of(&command.program).is_none_or(|pack| built_in(pack, &self.view(&typed), door).is_none())
        })
    }
}

/// A subject's need, and the written rule behind it.
pub(super) fn decide<'a>(subject: Subject, hits: &[Hit<'a>]) -> (Need, Option<Hit<'a>>) {
    let (default, is_guarded) = match subject {
        Subject::Effect(effect) => (effect.need, effect.file().is_some_and(|it| it.standing >= Standing::Protected)),
        Subject::Command(rule) => (rule.map_or(Need::Pass, |_| Need::Ask), false),
    };
    let strictest = hits.iter().min_by_key(|hit| (Reverse(hit.rule.action), hit.file.layer != Layer::Constraints));
    match strictest.map(|hit| hit.rule.action) {
        _ if default == Need::Deny => (default, None),
        Some(Decision::Deny) => (Need::Deny, strictest.copied()),
        Some(Decision::Ask) => (Need::Ask, strictest.copied()),
        Some(Decision::Allow) if !is_guarded => {
            (default.min(Need::SaveIfRoom), strictest.copied().filter(|_| default == Need::Ask))
        }
        _ => (default, None),
    }
}

fn reference(subject: Subject, hit: Option<Hit>) -> Option<RuleRef> {
    let default = match subject {
        Subject::Effect(Effect { kind, .. }) => Some((kind.id, kind.class, kind.reason)),
        Subject::Command(rule) => rule.map(|rule| (&*rule.id, rule.class.unwrap_or(Class::Overwrite), &*rule.reason)),
    };
    let Some(Hit { rule, file }) = hit else {
        let (id, class, reason) = default?;
        return Some(RuleRef { id: id.into(), layer: Layer::BuiltIn, class, reason: reason.into() });
    };
    let class = rule.class.or(default.map(|(_, class, _)| class)).unwrap_or(Class::Overwrite);
    let reason =
        if rule.reason.is_empty() { format!("a rule matches {}", rule.describe()) } else { rule.reason.clone() };
    Some(RuleRef { id: rule.id.clone(), layer: file.layer, class, reason })
}
