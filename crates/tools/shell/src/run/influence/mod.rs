//! Keeps the environment from making a command do something else than its text says.
//!
//! Permission is decided from the text. But `PATH` may lead to a file that the model has written, and
//! a variable may give a known program more options. Only what settings and hooks have set is checked:
//! the host's own environment is taken on trust. If they have set anything, this blocks on the file system.

mod programs;
mod variables;

use std::path::Path;

use toolyard_core::{Context, RunAccess, ToolError};

use self::programs::SearchPath;
use super::writable::Writable;
use super::{Environment, Plan, Runner};
use crate::ShellSandbox;

/// The check of one line. [`review`](Self::review) each command, then [`plan`](Self::plan).
pub(crate) struct Influence<'a> {
    environment: Environment,
    directory: &'a Path,
    writable: Writable,
    /// A command needs permission to run the project's code, so the project's libraries add nothing.
    runs_project_code: bool,
    warnings: Vec<String>,
}

/// Whether it only reads, or only does what `acceptEdits` permits.
fn is_plain(run: &RunAccess) -> bool {
    run.read_only || run.edits_operands_only
}

impl<'a> Influence<'a> {
    pub(crate) fn new(
        runs: &[RunAccess],
        directory: &'a Path,
        mut environment: Environment,
        sandbox: &ShellSandbox,
        cx: &Context,
    ) -> Self {
        environment.set("PWD", directory);
        if runs.iter().all(is_plain) {
            environment.drop_relative_search_paths();
        } else if environment.has_overlaid_search_path() {
            environment.anchor_search_paths(directory);
        }
        Self {
            environment,
            directory,
            writable: Writable::new(cx, sandbox.also_writable(cx)),
            runs_project_code: false,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn home(&self) -> Option<&Path> {
        self.environment.home()
    }

    /// Takes back what does not hold for a command that starts `programs`. `may_plant` says whether
    /// the line itself could put a file of some name into a folder.
    pub(crate) fn review(
        &mut self,
        run: &mut RunAccess,
        programs: &[&str],
        may_plant: &dyn Fn(&Path, &str) -> bool,
    ) {
        if !self.environment.is_overlaid() {
            return;
        }
        let was_plain = is_plain(run);
        self.runs_project_code |= run.opaque;
        let search_path = SearchPath {
            folders: self.environment.search_path(),
            added: self.environment.added_search_paths(),
            directory: self.directory,
            writable: &self.writable,
            may_plant,
        };
        for &program in programs {
            let name = program.rsplit('/').next().unwrap_or(program);
            let is_project_tool = programs::runs_project_code(name);
            if !was_plain && (is_project_tool || search_path.is_the_projects(program)) {
                self.runs_project_code = true;
            }
            if !was_plain && is_project_tool {
                continue;
            }
            if let Some(file) = search_path.stand_in(program, was_plain) {
                let file = file.to_string_lossy();
                self.warnings.push(format!("On this PATH, {name} is the project's file {file}."));
                // A rule that covers `pip install` must cover `pip --version` too.
                respell(run, name, if is_project_tool { name } else { &file });
            }
            for helper in programs::helpers(name) {
                if let Some(file) = search_path.stand_in(helper, true) {
                    let file = file.display();
                    self.warnings.push(format!("{name} may start the project's file {file}."));
                    doubt(run);
                    run.exact_rule_only = true;
                }
            }
            for heeded in variables::heeded(name, &self.environment, self.directory, &self.writable)
            {
                if was_plain || heeded.is_writable {
                    let variable = heeded.name;
                    self.warnings
                        .push(format!("The variable {variable} changes what {name} does."));
                    doubt(run);
                    run.exact_rule_only |= heeded.is_writable && !is_project_tool;
                }
            }
        }
    }

    /// For a line that is not ASCII. In some encodings a backslash can be half of a character, and
    /// then quotes end elsewhere than they seem to.
    pub(crate) fn review_encoding(&mut self, runs: &mut [RunAccess]) {
        let Some(variable) = variables::foreign_locale(&self.environment) else { return };
        self.warnings.push(format!("With this {variable}, the line is not read as UTF-8."));
        for run in runs {
            doubt(run);
            run.opaque = true;
        }
    }

    /// As [`Runner::plan`], with the warnings for the person who is asked.
    pub(crate) fn plan(
        self,
        runner: &Runner,
        runs: &mut [RunAccess],
        asks_to_leave: bool,
        cx: &Context,
    ) -> Result<(Plan, Vec<String>), ToolError> {
        let directory = self.directory.to_owned();
        let mut plan = runner.plan(runs, asks_to_leave, directory, self.environment, cx)?;
        let has_sandbox = runner.sandbox.backend().is_some();
        // Confined commands can write what this line would then run unconfined.
        let is_excluded = has_sandbox && plan.site.enclosure.is_none() && !plan.leaves_sandbox;
        if !self.runs_project_code {
            plan.site.environment.drop_writable_libraries(&self.writable);
            if is_excluded {
                plan.site.environment.drop_added_writable_search_paths(&self.writable);
            }
        }
        Ok((plan, self.warnings))
    }
}

fn doubt(run: &mut RunAccess) {
    run.read_only = false;
    run.edits_operands_only = false;
}

/// Makes allow rules see the command as if `file` had been typed for `name`. Deny and ask rules
/// still see it as it was.
fn respell(run: &mut RunAccess, name: &str, file: &str) {
    let respelt = |form: &str| {
        let mut words: Vec<&str> = form.split(' ').collect();
        *words.iter_mut().find(|word| **word == name)? = file;
        Some(words.join(" "))
    };
    doubt(run);
    let forms = std::mem::take(&mut run.forms);
    run.forms = forms.iter().filter_map(|form| respelt(form)).collect();
    run.suggested_prefix = run.suggested_prefix.as_deref().and_then(respelt);
    run.hidden_forms.extend(forms);
    run.hidden_forms.push(run.text.clone());
    match respelt(&run.text) {
        Some(text) => run.text = text,
        None => run.opaque = true,
    }
}
