//! A rewrite of history by filters, which cannot be tried out without running them.

use std::sync::Arc;

use anyhow::Result;

use super::commits::{self, Span};
use super::refs::Refs;
use crate::model::text::count;
use crate::model::{DryRun, Style, Undo};
use crate::store::saved::Saving;
use crate::tool::git::repo::described;
use crate::tool::git::shadow::Shadow;
use crate::tool::git::undo::{Move, Saved};
use crate::tool::helper::Helpers;
use crate::tool::{Preview, Scene};

pub struct Rewrite {
    shadow: Arc<Shadow>,
    refs: Refs,
    span: Span,
}

impl Rewrite {
    pub fn of(shadow: &Arc<Shadow>, helpers: &Helpers) -> Result<Self> {
        let mut refs = Refs::read(shadow, helpers)?;
        refs.named.retain(|name, _| !name.starts_with("refs/remotes/"));
        Ok(Self { shadow: shadow.clone(), span: Span::new(refs.ids().cloned().collect(), Vec::new()), refs })
    }
}

impl Preview for Rewrite {
    fn dry_run(&self, scene: &Scene) -> DryRun {
        let mut dry_run = DryRun { bound_to: self.span.tips.clone(), ..DryRun::default() };
        let number =
            commits::between(&self.shadow, scene.helpers, &self.span.tips, &[]).map(|all| count(all.len(), "commit"));
        let deed = format!(
            "rewrite up to {} on {}",
            number.unwrap_or("all commits".into()),
            count(self.span.tips.len(), "ref")
        );
        dry_run.push(Style::Plain, format!("would {deed}; what the filters change is not known until they run"));
        self.refs.named.keys().take(50).for_each(|name| dry_run.push(Style::Detail, described(name)));
        super::summarize(&mut dry_run, &[deed]);
        dry_run.undo = match self.span.promise(
            &self.shadow,
            scene,
            "the old history is saved, and comes back under new branch names",
        ) {
            Undo::Yes(note) => Undo::Partly(note),
            other => other,
        };
        dry_run
    }

    fn save(&self, scene: &Scene, saving: &mut Saving) -> Result<()> {
        let mut saved = Saved::of(&self.shadow.repo);
        saved.pack = self.span.save(&self.shadow, scene, saving)?;
        saved.moves = self
            .refs
            .named
            .iter()
            .map(|(name, old)| Move { name: name.clone(), old: old.clone(), new: None })
            .collect();
        saved.attach(saving)
    }
}
