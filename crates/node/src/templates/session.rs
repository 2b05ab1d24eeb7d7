//! Drives a task's templates under one spec and environment: to a start, or beside a run.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use yurta_driver::RunningTask;
use yurta_job::Template;

use super::feeds::{Asker, Feeds};
use super::files::Files;
use super::renderer::{Block, Renderer, State};
use super::timing::{Quiet, Unrendered};
use super::{Demand, Env, Error, Phase, Templates, modes};
use crate::alloc::TaskSpec;
use crate::context::lock;
use crate::os::blocking;
use crate::task::Handle;
use crate::task::events::told;

/// How long an answer may take before it counts as missing.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
/// How many missing things an event names.
const MAX_NAMED: usize = 3;

pub(super) struct Session<'a> {
    task: &'a Handle,
    spec: &'a TaskSpec,
    phase: Phase,
    renderer: &'a Arc<Mutex<Option<Renderer>>>,
    feeds: tokio::sync::MutexGuard<'a, Feeds>,
    destinations: Vec<PathBuf>,
    /// One for each of the spec's templates.
    states: Vec<State>,
    /// When to say what is missing.
    complain_at: Option<Instant>,
    /// What was last said to be missing.
    complaint: Option<String>,
}

impl<'a> Session<'a> {
    /// Renders whatever can be rendered at once.
    pub(super) async fn open(
        of: &'a Templates,
        spec: &'a TaskSpec,
        env: &Env,
        phase: Phase,
    ) -> Result<Self, Error> {
        let blocks = blocks(&of.task, spec)?;
        let mut session = Self {
            task: &of.task,
            spec,
            phase,
            renderer: &of.renderer,
            feeds: of.feeds.lock().await,
            destinations: blocks.iter().map(|block| block.destination.clone()).collect(),
            states: Vec::new(),
            complain_at: None,
            complaint: None,
        };
        if of.is_released.load(Ordering::Relaxed) {
            session.with_renderer(Renderer::forget).await?;
            of.is_released.store(false, Ordering::Relaxed);
        }
        let env = with_node(&of.task, env);
        for error in session.with_renderer(move |it| it.configure(blocks, env, phase)).await? {
            of.task.log(told("Template", "message", &format!("{error}; its file is left as it is")));
        }
        session.render_all().await?;
        Ok(session)
    }

    /// The work is finished even if the future is dropped, so the files and the memory of them stay in step.
    async fn with_renderer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Renderer) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (renderer, files) = (self.renderer.clone(), Files::of(self.task, &self.spec.driver));
        let context = self.task.alloc.context.clone();
        let memory = context
            .store
            .folder(self.task.alloc.id)
            .join("templates")
            .join(format!("{}.json", self.task.name));
        blocking(move || work(lock(&renderer).get_or_insert_with(|| Renderer::new(context, files, memory))))
            .await
    }

    async fn render_all(&mut self) -> Result<(), Error> {
        self.feeds.refresh();
        self.render((0..self.spec.templates.len()).collect()).await
    }

    async fn render(&mut self, chosen: Vec<usize>) -> Result<(), Error> {
        let (answers, phase) = (self.feeds.answers(), self.phase);
        self.states = self.with_renderer(move |it| it.render(&chosen, &answers, phase)).await?;
        let wanted = self.states.iter().flat_map(|state| &state.used).collect();
        self.feeds.keep(
            &wanted,
            &Asker { task: self.task, spec: self.spec, phase, destinations: &self.destinations },
        );
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.states.iter().all(|state| state.missing.is_empty())
    }

    /// Waits for news or for `deadline`, or until it has said what is missing, and then tells whether it did.
    async fn wait(&mut self, deadline: Option<Instant>) -> bool {
        match self.grievance() {
            None => (self.complain_at, self.complaint) = (None, None),
            same if same == self.complaint => self.complain_at = None,
            Some(_) => self.complain_at = self.complain_at.or(Some(Instant::now() + PATIENCE)),
        }
        tokio::select! {
            biased;
            () = until(self.complain_at) => {}
            () = until(deadline) => return false,
            () = self.feeds.changed() => return false,
        }
        (self.complain_at, self.complaint) = (None, self.grievance());
        self.complaint.iter().for_each(|text| self.task.log(told("Template", "message", text)));
        true
    }

    /// What is missing, or else what may be out of date.
    fn grievance(&self) -> Option<String> {
        let (label, all) = match self.is_complete() {
            true => ("Cannot refresh", self.feeds.stale()),
            false => ("Missing", self.states.iter().flat_map(|state| &state.missing).collect()),
        };
        let named: Vec<_> = all.iter().take(MAX_NAMED).map(|query| self.feeds.describe(query)).collect();
        (!all.is_empty()).then(|| match all.len() - named.len() {
            0 => format!("{label}: {}", named.join(", ")),
            more => format!("{label}: {}, and {more} more", named.join(", ")),
        })
    }

    /// Waits until the task can start, and gives its variables. Data that has gone missing does not keep a
    /// task down: it starts again with the files that it had.
    pub(super) async fn prepare(mut self) -> Result<Env, Error> {
        let mut has_waited = false;
        loop {
            if (has_waited || self.is_complete())
                && let Some(variables) = self.with_renderer(Renderer::variables).await?
            {
                return Ok(variables);
            }
            has_waited |= self.wait(None).await;
            self.render_all().await?;
        }
    }

    /// Waits until all have rendered, and applies the modes of those that changed.
    pub(super) async fn reload(mut self, run: &dyn RunningTask) -> Result<(), Demand> {
        while !self.is_complete() {
            self.wait(None).await;
            self.render_all().await?;
        }
        self.tell(run).await
    }

    fn owed(&self) -> Vec<&'a Template> {
        self.spec
            .templates
            .iter()
            .zip(&self.states)
            .filter(|(_, state)| state.owed)
            .map(|(it, _)| it)
            .collect()
    }

    /// A restart stays owed until the next start, so that an agent that crashes before it asks again.
    async fn tell(&mut self, run: &dyn RunningTask) -> Result<(), Demand> {
        modes::apply(self.task, &self.owed(), run).await?;
        self.states.iter_mut().for_each(|state| state.owed = false);
        Ok(self.with_renderer(Renderer::mark_told).await?)
    }

    /// Renders each change, and applies its mode.
    pub(super) async fn follow(mut self, run: &dyn RunningTask) -> Result<Infallible, Demand> {
        let mut unrendered = vec![None::<Unrendered>; self.states.len()];
        let mut tell_at = None;
        loop {
            let splay = self.owed().iter().map(|template| template.splay.to_std()).max();
            tell_at =
                splay.map(|splay| tell_at.unwrap_or_else(|| Instant::now() + splay.mul_f64(rand::random())));
            // Answers that were asked for together are acted on together.
            let telling = tell_at.map(|at| if self.feeds.is_expecting() { at + PATIENCE } else { at });
            if telling.is_some_and(|at| at <= Instant::now()) {
                self.tell(run).await?;
                continue;
            }
            self.wait(unrendered.iter().flatten().map(|it| it.due).chain(telling).min()).await;
            let due = self.take_due(&mut unrendered);
            if !due.is_empty() {
                self.render(due).await?;
            }
        }
    }

    /// Notes the latest changes, and gives the templates whose `wait` is over.
    fn take_due(&mut self, unrendered: &mut [Option<Unrendered>]) -> Vec<usize> {
        let (changed, now) = (self.feeds.refresh(), Instant::now());
        let config = &self.task.alloc.context.config.template;
        let all = self.spec.templates.iter().zip(&self.states).zip(unrendered).enumerate();
        let due = all.filter_map(|(index, ((template, state), pending))| {
            let is_affected = !state.used.is_disjoint(&changed);
            if is_affected && !state.missing.is_empty() {
                *pending = None;
                return Some(index);
            }
            if is_affected {
                *pending =
                    Some(Unrendered::after_change(*pending, Quiet::of(template.wait.as_ref(), config), now));
            }
            pending.take_if(|pending| pending.due <= now).map(|_| index)
        });
        due.collect()
    }
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

fn blocks(task: &Handle, spec: &TaskSpec) -> Result<Vec<Block>, Error> {
    let environment =
        task.environment(spec).map_err(|error| std::io::Error::other(error.to_string()))?.on_host();
    let files = Files::of(task, &spec.driver);
    let locate = |path: &str| files.locate(&environment.fill(path));
    let user = files.user(&environment.fill(&spec.user));
    let block = |template: &Template| Block {
        source: (!template.source_path.is_empty()).then(|| locate(&template.source_path)),
        destination: locate(&template.dest_path),
        spec: template.clone(),
        user: user.clone(),
    };
    Ok(spec.templates.iter().map(block).collect())
}

/// What `env` reads in a template: the node's properties beside the task's variables.
fn with_node(task: &Handle, env: &Env) -> Env {
    let context = &task.alloc.context;
    let node = context.node.borrow();
    let own = ["unique.id", "unique.name", "datacenter", "class", "pool"].map(|name| format!("node.{name}"));
    let attributes = node.attributes.keys().map(|key| format!("attr.{key}"));
    let names = attributes.chain(node.meta.keys().map(|key| format!("meta.{key}"))).chain(own);
    let properties = names.filter_map(|name| node.property(&name).map(|value| (name, value)));
    properties.chain([("node.region".to_owned(), context.region.clone())]).chain(env.clone()).collect()
}
