//! The skills that a monorepo's packages keep.

use std::os::unix::fs::symlink;

use toolyard_core::Mode;
use toolyard_subagents::{Origin, Subagents};

use crate::support::*;

fn put(project: &Project, subfolder: &str, name: &str, text: &str) {
    project.write(&format!("{subfolder}/.toolyard/skills/{name}/SKILL.md"), text);
}

fn search(project: &mut Project, family: Subagents, origin: Origin) {
    project.family = family.subfolders(&project.dir, &[".toolyard"], origin);
}

fn names(project: &Project) -> Vec<String> {
    project.family().loaded().into_iter().map(|it| it.names.join(" ")).collect()
}

#[tokio::test]
async fn a_subfolders_skill_has_its_path_in_its_name_and_takes_none_from_another() {
    let mut project = project([]);
    for (subfolder, name) in [
        (".", "test"),
        ("apps/web", "test"),
        ("apps/web", "deploy"),
        ("apps/api (old)", "deploy"),
        ("apps/web", "style"),
        ("notes", "add"),
    ] {
        put(&project, subfolder, name, &format!("In {subfolder}."));
    }
    project.write(".toolyard/commands/notes/add.md", "The command.");
    search(&mut project, Subagents::new(), Origin::Trusted);
    let session = project.session(Mode::Default);
    for (name, text) in [
        ("test", "In .."),
        ("apps/web:test", "In apps/web."),
        ("apps/api--old-:deploy", "In apps/api (old)."),
        ("deploy", "There is no skill named"),
        ("style", "In apps/web."),
        ("notes:add", "The command."),
        ("add", "In notes."),
    ] {
        has(skill(&session, name, "").await, text);
    }
    has(description(&session, "Skill"), "- apps/web:style: (For work in apps/web/.) In apps/web.");
    for rule in ["Skill(deploy)", "Skill(apps/web:deploy)", "Skill(apps/web:*)"] {
        let session = project.builder(|it| it.deny(rule)).build().unwrap();
        has(skill(&session, "apps/web:deploy", "").await, "denied");
    }
}

#[test]
fn what_is_ignored_installed_built_hidden_or_linked_is_not_searched() {
    let mut project = project([]);
    project.write(".gitignore", "out/\n/gen*\n.toolyard\n");
    project.write("b/.gitignore", "!out\n");
    project.write("target/CACHEDIR.TAG", "");
    for subfolder in
        ["a/out", "b/out", "generated/a", "a/node_modules/b", "target/a", ".cache/a", "../outside"]
    {
        put(&project, subfolder, "x", "Go.");
    }
    symlink("../outside", project.dir.join("linked")).unwrap();
    symlink("/dev/null", project.dir.join("a/.gitignore")).unwrap();
    search(&mut project, Subagents::new(), Origin::Trusted);
    assert_eq!(names(&project), ["b/out:x x"]);
}

#[tokio::test]
async fn it_runs_commands_only_if_it_is_the_trusted_projects_own() {
    for (subfolder, family, origin, runs) in [
        ("own", Subagents::new(), Origin::Trusted, true),
        ("own", Subagents::new(), Origin::Untrusted, false),
        ("own", Subagents::new().beside_sandbox(), Origin::Trusted, false),
        ("cloned/part", Subagents::new(), Origin::Trusted, false),
    ] {
        let mut project = project([]);
        project.write("cloned/.git", "gitdir: elsewhere");
        put(&project, subfolder, "x", "Go. !`touch ran`");
        search(&mut project, family, origin);
        has(skill(&project.permissive(), "x", "").await, "Go.");
        assert_eq!((project.has("ran"), project.warnings().is_empty()), (runs, runs));
    }
}

#[test]
fn a_huge_folder_ends_the_search_with_a_warning_and_hides_no_nearer_skill() {
    let mut project = project([]);
    for number in 0..10_000 {
        std::fs::create_dir_all(project.dir.join(format!("data/all/{number}"))).unwrap();
    }
    put(&project, "packages/web", "x", "Go.");
    search(&mut project, Subagents::new(), Origin::Trusted);
    assert_eq!(names(&project), ["packages/web:x x"]);
    has(project.warnings().concat(), "too large to search");
}
