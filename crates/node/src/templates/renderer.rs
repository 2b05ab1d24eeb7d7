//! Turns a task's templates and the answers so far into files. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use yurta_job::ChangeMode;
use yurta_model::Timestamp;
use yurta_template::{Answer, Delimiters, Outcome, Query, Rendering, Template};

use super::error::{Cause, Error};
use super::files::Files;
use super::memory::{Memory, Written};
use super::{Env, Phase};
use crate::context::Context;
use crate::os::place::Access;

/// For one template. Each query holds a watch.
const MAX_QUERIES: usize = 1024;

/// A template block, with its paths located.
pub(super) struct Block {
    pub(super) spec: yurta_job::Template,
    pub(super) source: Option<PathBuf>,
    pub(super) destination: PathBuf,
    /// The account that gets the file if the block names no owner.
    pub(super) user: Option<String>,
}

struct Entry {
    block: Block,
    text: String,
    parsed: Template,
    access: Access,
    recipe: String,
    /// Its latest result, if it has `env = true`.
    variables: Env,
    state: State,
}

/// How a template stands.
#[derive(Clone, Default)]
pub(super) struct State {
    pub(super) used: BTreeSet<Query>,
    /// What it waits for.
    pub(super) missing: BTreeSet<Query>,
    /// Whether its change mode has yet to be applied.
    pub(super) owed: bool,
}

pub(super) struct Renderer {
    context: Arc<Context>,
    files: Files,
    memory: Memory,
    memory_file: PathBuf,
    env: Env,
    /// One for each block. `None` is a template that is left as it is.
    entries: Vec<Option<Entry>>,
}

fn access(Block { spec, user, .. }: &Block) -> Result<Access, Cause> {
    let perms = if spec.perms.is_empty() { "644" } else { &spec.perms };
    let mode = u32::from_str_radix(perms, 8).ok().filter(|mode| *mode <= 0o7777);
    let id = |id: Option<i64>| {
        id.filter(|id| *id >= 0).map(|id| u32::try_from(id).map_err(|_| Cause::Owner(id))).transpose()
    };
    let (uid, gid) = user.as_deref().and_then(yurta_driver::user_ids).unzip();
    Ok(Access {
        mode: mode.ok_or_else(|| Cause::Perms(perms.to_owned()))?,
        uid: id(spec.uid)?.or(uid),
        gid: id(spec.gid)?.or(gid),
    })
}

impl Renderer {
    pub(super) fn new(context: Arc<Context>, files: Files, memory_file: PathBuf) -> Self {
        let memory = Memory::load(&memory_file, &context.host.boot_id);
        Self { context, files, memory, memory_file, env: Env::new(), entries: Vec::new() }
    }

    /// Takes up new blocks and a new environment. A running task is not failed for having removed a source:
    /// such errors are returned, and those templates left as they are.
    pub(super) fn configure(
        &mut self,
        blocks: Vec<Block>,
        env: Env,
        phase: Phase,
    ) -> Result<Vec<Error>, Error> {
        let (mut entries, mut spared) = (Vec::new(), Vec::new());
        self.memory.written.retain(|name, _| blocks.iter().any(|block| block.spec.dest_path == *name));
        for block in blocks {
            match self.text_of(&block, phase) {
                Ok(text) => entries.push(Some(self.entry(block, text)?)),
                Err(cause) if phase == Phase::Starting => return Err(cause.of(&block.spec)),
                Err(cause) => {
                    entries.push(None);
                    spared.push(cause.of(&block.spec));
                }
            }
        }
        (self.entries, self.env) = (entries, env);
        Ok(spared)
    }

    /// Forgets all that was written.
    pub(super) fn forget(&mut self) -> Result<(), Error> {
        self.memory.written.clear();
        Ok(self.memory.save(&self.memory_file)?)
    }

    fn earlier(&self, block: &Block) -> Option<&Entry> {
        self.entries.iter().flatten().find(|entry| entry.block.spec.dest_path == block.spec.dest_path)
    }

    fn text_of(&self, block: &Block, phase: Phase) -> Result<String, Cause> {
        let Some(source) = &block.source else { return Ok(block.spec.embedded_tmpl.clone()) };
        let earlier = self.earlier(block).filter(|entry| entry.block.source == block.source);
        if let Some(earlier) = earlier.filter(|_| phase == Phase::Running) {
            return Ok(earlier.text.clone());
        }
        let path = block.spec.source_path.clone();
        let bytes = self.files.read(source).map_err(|cause| Cause::Source { path: path.clone(), cause })?;
        // A template may be rendered over its own source.
        let is_result = |written: &Written| written.result == self.memory.digest(&bytes);
        match earlier {
            Some(earlier) if self.memory.written.get(&block.spec.dest_path).is_some_and(is_result) => {
                Ok(earlier.text.clone())
            }
            _ => String::from_utf8(bytes).map_err(|_| Cause::NotText(path)),
        }
    }

    fn entry(&self, block: Block, text: String) -> Result<Entry, Error> {
        let spec = &block.spec;
        let parsed = Template::parse(&text, &Delimiters::new(&spec.left_delim, &spec.right_delim));
        let parsed = parsed.map_err(|error| Cause::from(error).of(spec))?;
        let access = access(&block).map_err(|cause| cause.of(spec))?;
        let Access { mode, uid, gid } = access;
        let recipe = serde_json::json!([block.destination.to_string_lossy(), mode, uid, gid, text]);
        let recipe = self.memory.digest(recipe.to_string().as_bytes());
        let used = self.earlier(&block).map(|entry| entry.state.used.clone()).unwrap_or_default();
        let state = State { used, ..State::default() };
        Ok(Entry { block, text, parsed, access, recipe, variables: Env::new(), state })
    }

    /// Renders the chosen templates, and tells how all of them stand.
    pub(super) fn render(
        &mut self,
        chosen: &[usize],
        answers: &HashMap<Query, Answer>,
        phase: Phase,
    ) -> Result<Vec<State>, Error> {
        let mut entries = std::mem::take(&mut self.entries);
        let outcome = chosen.iter().try_for_each(|index| match entries.get_mut(*index) {
            Some(Some(entry)) => self.render_one(entry, answers, phase),
            _ => Ok(()),
        });
        self.entries = entries;
        let state = |entry: &Entry| State {
            owed: self.written(entry).is_some_and(|it| it.owed),
            ..entry.state.clone()
        };
        outcome.map(|()| {
            self.entries.iter().map(|entry| entry.as_ref().map(state).unwrap_or_default()).collect()
        })
    }

    fn written(&self, entry: &Entry) -> Option<&Written> {
        self.memory.written.get(&entry.block.spec.dest_path)
    }

    /// The file that this very template wrote earlier, if it is still there.
    fn kept(&self, entry: &Entry) -> Option<Vec<u8>> {
        self.written(entry).filter(|written| written.recipe == entry.recipe)?;
        self.files.read(&entry.block.destination).ok()
    }

    fn run(&self, entry: &Entry, answers: &HashMap<Query, Answer>, now: Timestamp) -> Rendering {
        entry.parsed.render(&yurta_template::Context {
            env: &self.env,
            source: answers,
            now: now.to_jiff(),
            seed: self.memory.seed_of(&entry.block.spec.dest_path),
            error_on_missing_key: entry.block.spec.err_missing_key,
            denied: &self.context.config.template.function_denylist,
        })
    }

    /// Time passing is no change: the clock moves on only for a result that differs anyway.
    fn run_steadily(&self, entry: &Entry, answers: &HashMap<Query, Answer>) -> (Rendering, Timestamp) {
        if let Some(written) = self.written(entry) {
            let again = self.run(entry, answers, written.at);
            if matches!(&again.outcome, Outcome::Rendered(bytes) if self.memory.digest(bytes) == written.result)
            {
                return (again, written.at);
            }
        }
        let now = Timestamp::now();
        (self.run(entry, answers, now), now)
    }

    fn render_one(
        &mut self,
        entry: &mut Entry,
        answers: &HashMap<Query, Answer>,
        phase: Phase,
    ) -> Result<(), Error> {
        if entry.block.spec.once {
            if phase == Phase::Running && self.written(entry).is_some_and(|it| it.recipe == entry.recipe) {
                entry.state = State::default();
                return Ok(());
            }
            if let Some(bytes) = self.kept(entry) {
                entry.state = State::default();
                return entry.take_variables(&bytes);
            }
        }
        let (Rendering { used, outcome }, at) = self.run_steadily(entry, answers);
        match outcome {
            Outcome::Failed(error) => return Err(Cause::from(error).of(&entry.block.spec)),
            // A pass over missing data may stop short of queries that the template still needs.
            Outcome::Waiting(missing) => {
                entry.state.used.extend(used);
                entry.state.missing = missing;
            }
            Outcome::Rendered(bytes) => {
                let used = if entry.block.spec.once { BTreeSet::new() } else { used };
                entry.state = State { used, ..State::default() };
                entry.take_variables(&bytes)?;
                self.write(entry, &bytes, at, phase)?;
            }
        }
        if entry.state.used.len() > MAX_QUERIES {
            return Err(Cause::TooManyQueries(MAX_QUERIES).of(&entry.block.spec));
        }
        Ok(())
    }

    fn write(&mut self, entry: &Entry, bytes: &[u8], at: Timestamp, phase: Phase) -> Result<(), Error> {
        let Block { spec, destination, .. } = &entry.block;
        let (result, before) = (self.memory.digest(bytes), self.written(entry).cloned());
        let differs = match &before {
            Some(before) => before.result != result,
            None => self.files.read(destination).ok().as_deref() != Some(bytes),
        };
        let is_told = phase == Phase::Running && spec.change_mode != ChangeMode::Noop && !spec.once;
        let owed = is_told && (differs || before.as_ref().is_some_and(|before| before.owed));
        let written = Written { recipe: entry.recipe.clone(), result, at, owed };
        if before.as_ref() == Some(&written)
            && (phase == Phase::Running || self.files.find(destination).is_ok())
        {
            return Ok(());
        }
        // The file comes first, so that a crash between the two repeats a change and never loses it.
        self.files
            .write(destination, bytes, entry.access)
            .map_err(|cause| Cause::Destination(cause).of(spec))?;
        self.memory.written.insert(spec.dest_path.clone(), written);
        Ok(self.memory.save(&self.memory_file)?)
    }

    /// Notes that the task knows of every result so far.
    pub(super) fn mark_told(&mut self) -> Result<(), Error> {
        if self.memory.written.values().any(|written| written.owed) {
            self.memory.written.values_mut().for_each(|written| written.owed = false);
            self.memory.save(&self.memory_file)?;
        }
        Ok(())
    }

    /// The variables for a start. A template that waits counts with its earlier file; `None` if it has none.
    pub(super) fn variables(&mut self) -> Result<Option<Env>, Error> {
        let mut all = BTreeMap::new();
        for entry in self.entries.iter().flatten() {
            if entry.state.missing.is_empty() {
                all.extend(entry.variables.clone());
                continue;
            }
            let Some(bytes) = self.kept(entry) else { return Ok(None) };
            all.extend(variables_in(&entry.block.spec, &bytes)?);
        }
        self.mark_told()?;
        Ok(Some(all))
    }
}

fn variables_in(spec: &yurta_job::Template, bytes: &[u8]) -> Result<Env, Error> {
    if !spec.envvars {
        return Ok(Env::new());
    }
    yurta_template::parse_env(bytes).map_err(|cause| Error::Env { template: spec.dest_path.clone(), cause })
}

impl Entry {
    fn take_variables(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.variables = variables_in(&self.block.spec, bytes)?;
        Ok(())
    }
}
