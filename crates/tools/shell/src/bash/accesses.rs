//! Turning the analysis of a line into accesses.

use std::path::{Path, PathBuf};

use toolyard_bash_analyzer::{Analysis, Command};
use toolyard_core::{Access, Context, Extent, Prepared, RunAccess, ToolError};

use super::paths::Paths;
use super::shell::Kind;
use super::{Bash, plain_sh};
use crate::git;
use crate::run::{Author, Environment, Influence, Plan, ShellInput};

/// Programs that open none of the files that they find, and wrappers that open none themselves.
const LISTERS: &[&str] = &["du", "fd", "find", "ls", "tree", "nice", "timeout", "xargs"];

/// Says what a line that starts in `directory` will touch, and where it will run. Blocks on the
/// file system.
pub(super) fn declare(
    analysis: &Analysis,
    input: &ShellInput,
    bash: &Bash,
    directory: PathBuf,
    environment: Environment,
    cx: &Context,
) -> Result<(Plan, Prepared), ToolError> {
    let runner = &bash.runner;
    let commands = analysis.commands();
    let mut runs: Vec<RunAccess> = commands.iter().map(run_access).collect();
    name_pipelines(&input.command, commands, &mut runs);
    let mut warnings = warnings(analysis);
    if bash.shell.kind == Kind::Sh {
        warnings.extend(plain_sh::review(&input.command, &mut runs));
    }
    let mut influence = Influence::new(&runs, &directory, environment, &runner.sandbox, cx);
    let home = influence.home().map(Path::to_owned);
    let paths = Paths::new(&input.command, commands, &directory, home.as_deref(), cx.directories());
    for (command, run) in commands.iter().zip(&mut runs) {
        let mut programs: Vec<&str> = command.programs().iter().map(String::as_str).collect();
        programs.extend(analysis.quotes_with_cat().then_some("cat"));
        influence.review(run, &programs, &|folder, name| paths.may_plant(folder, name));
    }
    if !input.command.is_ascii() {
        influence.review_encoding(&mut runs);
    }
    let (mut plan, doubts) =
        influence.plan(runner, &mut runs, input.asks_to_leave_sandbox(), cx)?;

    warnings.extend(doubts);
    let mut repositories = git::Repositories::new(&plan.site, &runner.sandbox, cx);
    let mut redirects = Vec::new();
    for (command, run) in commands.iter().zip(&mut runs) {
        run.operands = paths.accesses(command.operands());
        redirects.extend(paths.accesses(command.redirects()));
        if !run.read_only && !run.edits_operands_only {
            continue;
        }
        let flag_glob = command.flag_globs().iter().find(|glob| paths.may_expand_to_flag(glob));
        let flag_doubt = flag_glob.map(|glob| {
            format!("The pattern {} may match a name that would be read as a flag.", glob.pattern())
        });
        let doubt = flag_doubt.or_else(|| {
            command.git_directories().iter().find_map(|place| {
                let may_plant = |folder: &Path| paths.may_create(folder, git::marks_a_repository);
                repositories.doubt(paths.locate(place).as_deref(), may_plant)
            })
        });
        if let Some(doubt) = doubt {
            run.read_only = false;
            run.edits_operands_only = false;
            warnings.push(doubt);
        }
    }
    warnings.dedup();
    redirects.dedup();
    mark_listings(commands, &mut runs, &redirects);

    plan.read_only = analysis.is_parsed()
        && runs.iter().all(|run| run.read_only)
        && redirects.iter().all(|access| matches!(access, Access::Read(_)));
    plan.may_move = analysis.moves_shell() || commands.iter().any(Command::is_opaque);
    plan.exit_one_means = analysis.exit_meaning(1);
    // Even reading, git and its filters keep files of their own up to date.
    let only_reads =
        plan.read_only && commands.iter().all(|each| each.git_directories().is_empty());
    if let Some(enclosure) = plan.site.enclosure.as_mut().filter(|_| only_reads) {
        enclosure.forbid_writing();
    }
    if input.author == Author::Tool {
        plan.may_move = false;
        plan.accepts_any_exit_code = true;
        if let Some(enclosure) = &mut plan.site.enclosure {
            enclosure.offer_no_way_out();
        }
    }

    let mut prepared = plan.declare(runs.into_iter().map(Access::Run).chain(redirects).collect());
    prepared.destructive = !analysis.warnings().is_empty();
    prepared.warnings.splice(..0, warnings);
    Ok((plan, prepared))
}

/// Marks the reads of the commands that only list names. Another command may be handed those names,
/// so it does nothing unless the line shows every file that it opens.
fn mark_listings(commands: &[Command], runs: &mut [RunAccess], redirects: &[Access]) {
    let is_unknown =
        |access: &Access| access.path().is_none_or(|it| it.extent() == Extent::Unknown);
    let mut accesses = runs.iter().flat_map(|run| &run.operands).chain(redirects);
    if accesses.any(is_unknown) || !commands.iter().all(Command::program_is_read_only) {
        return;
    }
    for (command, run) in commands.iter().zip(runs) {
        let programs = command.programs();
        if programs.is_empty() || !programs.iter().all(|name| LISTERS.contains(&name.as_str())) {
            continue;
        }
        for operand in &mut run.operands {
            if let Access::Read(path) = operand
                && path.extent() == Extent::Tree
            {
                *path = path.clone().names_only();
            }
        }
    }
}

/// Whether [`declare`] will look at any file for this line.
pub(super) fn needs_disk(analysis: &Analysis, environment: &Environment) -> bool {
    environment.is_overlaid()
        || analysis.commands().iter().any(|each| {
            !(each.operands().is_empty()
                && each.redirects().is_empty()
                && each.flag_globs().is_empty()
                && each.git_directories().is_empty())
        })
}

/// What the text alone says. Paths come later, since they need the disk.
fn run_access(command: &Command) -> RunAccess {
    let mut run = RunAccess::new("Bash", command.text());
    run.forms = command.allow_forms().filter(|form| *form != run.text).map(Into::into).collect();
    run.hidden_forms = command.deny_forms().map(Into::into).collect();
    run.exact_rule_only = command.needs_exact_rule();
    run.suggested_prefix = command.suggested_prefix().map(Into::into);
    run.read_only = command.program_is_read_only();
    run.edits_operands_only = command.is_file_command();
    run.opaque = command.is_opaque();
    run
}

/// Lets a deny rule name a whole pipeline, such as `curl * | sh`.
fn name_pipelines(line: &str, commands: &[Command], runs: &mut [RunAccess]) {
    let is_piped = |from: &Command, to: &Command| {
        let between = line.get(from.span().range().end..to.span().range().start);
        between.is_some_and(|between| matches!(between.trim(), "|" | "|&"))
    };
    let mut first = 0;
    for pipeline in commands.chunk_by(is_piped) {
        if let (Some(run), [_, _, ..]) = (runs.get_mut(first), pipeline) {
            run.hidden_forms
                .push(pipeline.iter().map(Command::text).collect::<Vec<_>>().join(" | "));
        }
        first += pipeline.len();
    }
}

fn warnings(analysis: &Analysis) -> Vec<String> {
    let destructive = analysis.warnings().iter().map(|warning| warning.message());
    let suspicious = analysis.findings().iter().filter(|finding| finding.is_unsafe());
    destructive.chain(suspicious.map(|finding| finding.message())).map(Into::into).collect()
}
