//! The paths that commands touch.

use std::path::{Path, PathBuf};

use toolyard_bash_analyzer::{Anchor, PathUse, analyze};

fn describe(path: &PathUse) -> String {
    let glob = path
        .glob()
        .map(|(glob, extent)| format!(" {} {extent:?}", glob.pattern()))
        .unwrap_or_default();
    format!("{:?} {:?} {}{glob}", path.action(), path.extent(), path.location())
}

/// The last command's operands.
#[track_caller]
fn check(line: &str, expected: &[&str]) {
    let analysis = analyze(line);
    let operands: Vec<_> =
        analysis.commands().last().unwrap().operands().iter().map(describe).collect();
    assert_eq!(operands, expected, "{line}");
}

#[test]
fn readers_name_files_and_trees_but_not_patterns_or_values() {
    check(
        "head -n 3 a - /etc/b ~/c \"$HOME\"/d '~/e'",
        &["Read File a", "Read File /etc/b", "Read File ~/c", "Read File ~/d", "Read File ./~/e"],
    );
    check("grep -A 2 x a", &["Read File a"]);
    check("grep --reg=x -f list a", &["Read File list", "Read File a"]);
    check("grep -r x", &["Read Tree ."]);
    check("ls | rg x", &[]);
    check("rg -g '*.rs' x src", &["Read Tree src"]);
    check("awk '{print}' n=1 a", &["Read File a"]);
    check("sed 'r b' a", &["Read File b", "Read File a"]);
    check("jq --rawfile k key . a", &["Read File key", "Read File a"]);
    check("git show HEAD:.env", &["Read File .env"]);
    check("diff <(ls) a", &["Read Tree a"]);
    check("cat {a,b}.txt", &["Read File a.txt", "Read File b.txt"]);
    check("cat -- \"a/$x\" ~other/a", &["Read File ?", "Read File ?"]);
}

#[test]
fn file_commands_name_what_they_write_and_remove() {
    check("rm -fr a -- -b", &["Remove Tree a", "Remove Tree -b"]);
    check("rm -rf ~ \"$x/\"", &["Remove Tree ~", "Remove Tree ?"]);
    check("rmdir -p a/b", &["Remove File a/b", "Remove File a"]);
    check("mkdir -m 700 -p a", &["Write File a"]);
    check("touch -r a b", &["Read File a", "Write File b"]);
    check("cp x/.bashrc ~", &["Read File x/.bashrc", "Write File ~/.bashrc"]);
    check("cp a b", &["Write File b", "Read File a", "Write File b/a"]);
    check("cp -r -t out a/.", &["Read Tree a", "Write Inside out"]);
    check("mv -T a b", &["Write Tree b", "Read Tree a", "Remove Tree a"]);
    check("sed -i.bak s/a/b/ f", &["Write File f", "Write File f.bak"]);
    check("sudo chmod -R 755 a", &["Write Tree a"]);
    check("mv -T a /dev/null", &["Write Tree /dev/null", "Read Tree a", "Remove Tree a"]);
    check("sort -o out a", &["Write File out", "Read File a"]);
}

#[test]
fn redirects_are_kept_apart_from_operands() {
    let analysis = analyze("cat a <b >c 2>/dev/null | tee -a d; { ls; } >>e");
    let redirects: Vec<Vec<_>> = analysis
        .commands()
        .iter()
        .map(|command| command.redirects().iter().map(describe).collect())
        .collect();
    assert_eq!(
        redirects,
        [&["Read File b", "Write File c"][..], &["Write File d"], &[], &["Write File e"]]
    );
    assert!(analysis.commands().iter().all(|command| command.program_is_read_only()));
    assert!(!analysis.commands()[0].is_read_only());
}

#[test]
fn paths_follow_every_way_that_cd_can_go() {
    check("cd a && cd b && cat x", &["Read File a/b/x"]);
    check("cd a; cat x", &["Read File x", "Read File a/x"]);
    check("cd a || exit 1; cat x", &["Read File a/x"]);
    check("cd a || cat x", &["Read File x"]);
    check("! cd a && cat x", &["Read File x"]);
    check("if cd /a; then cat x; fi", &["Read File /a/x"]);
    check("(cd a); cd b | true; env cd c; cat x", &["Read File x"]);
    check("cd && cat x", &["Read File ~/x"]);
    check("cd a && cd .. && cat x", &["Read File x", "Read File a/../x"]);
    check("cd a && cat \"$PWD/x\" ../y", &["Read File a/x", "Read File a/../y"]);
    check("cd \"$d\" && cat x /y", &["Read File ?", "Read File /y"]);
    check("cd - && cat x", &["Read File ?"]);
    check("while true; do cd a; done; cat x", &["Read File ?"]);
    check("f() { cd /; }; f; cat x", &["Read File ?"]);
    check("eval 'cd /a' && cat /b", &["Read File /b"]);
    check("env -C /a cat x", &["Read File /a/x"]);
    check("HOME=/a; cat ~/x", &["Read File /a/x"]);
}

#[test]
fn unknown_names_are_bounded_by_where_they_came_from() {
    check("rm -r build/*.o", &["Remove Inside build *.o Tree"]);
    check("cat */../../x", &["Read File ?"]);
    check("rm -r .*", &["Remove Tree ?"]);
    check("for f in src/*.rs; do cat \"$f\"; done", &["Read Inside src *.rs File"]);
    check("for f in src/*; do touch \"$f.bak\"; done", &["Write Inside src"]);
    check("for f in src/*; do cat \"$f/../../x\"; done", &["Read File ?"]);
    check("for f in a b; do cat $f; done", &["Read File a", "Read File b"]);
    check("find src -name '*.rs' | sort | xargs grep x", &["Read Inside src"]);
    check("find src -printf '/etc/%f\\n' | xargs wc", &["Read File ?"]);
    check("find src | sed s/src/etc/ | xargs wc --", &["Read File ?"]);
    check("find src | while read -r f; do wc \"$f\"; done", &["Read Inside src"]);
    check("find src -name '*.o' -delete", &["Read Tree src", "Remove Inside src"]);
    check("find a -exec rm {} +", &["Read Tree a", "Remove Inside a"]);
}

#[test]
fn a_glob_that_could_be_a_flag_is_left_for_the_caller_to_check() {
    let analysis = analyze("cd src && sort *.txt ./*.md");
    let command = &analysis.commands()[1];
    let [glob] = command.flag_globs() else { panic!("{command:?}") };
    assert_eq!((command.is_read_only(), command.program_is_read_only()), (false, true));
    assert_eq!((glob.directory().path(), glob.pattern()), ("src", "*.txt"));
    assert_eq!(analyze("git -C a diff *").commands()[0].flag_globs()[0].directory().path(), "");
    assert!(!analyze("sort -ro*").commands()[0].program_is_read_only());
    assert_eq!(
        ["-oa.txt", "a.txt", "-oa.md"].map(|name| glob.matches_flag(name)),
        [true, false, false]
    );
}

#[test]
fn a_glob_expands_against_the_listing_that_it_is_given() {
    let expand = |line: &str| {
        let analysis = analyze(line);
        let (glob, _) = analysis.commands()[0].operands()[0].glob().unwrap();
        let names = [".env", "a.rs", "b.rs", "é.rs", "*x"].map(str::to_owned);
        glob.expand(&glob.directory().resolve(Path::new("/w"), None).unwrap(), |_| {
            Some(names.to_vec())
        })
        .unwrap()
    };
    assert_eq!(expand("cat ?.rs"), ["/w/a.rs", "/w/b.rs", "/w/é.rs"].map(PathBuf::from));
    assert_eq!(expand("cat s/[!aé].rs").len(), 3);
    assert_eq!(expand("cat [a]*/.e*"), [PathBuf::from("/w/a.rs/.env")]);
    assert_eq!(expand("cat '*'?"), [PathBuf::from("/w/*x")]);
    assert_eq!(expand("cat *env"), [PathBuf::from("/w/*env")]);
}

#[test]
fn git_says_where_it_looks_for_its_repository() {
    let directories = |line| {
        analyze(line)
            .commands()
            .last()
            .unwrap()
            .git_directories()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
    };
    assert_eq!(directories("timeout 1 git status"), ["."]);
    assert_eq!(directories("cd a && git -C b -C c log"), ["a/b/c"]);
    assert_eq!(directories("git --git-dir=/x/.git log"), ["/x/.git", "."]);
    assert_eq!(directories("git -C \"$d\" log"), ["?"]);
    assert_eq!(directories("echo git"), [""; 0]);
}

#[test]
fn a_glob_that_is_a_pattern_or_a_value_leaves_the_search_here() {
    check("rg a.*b", &["Read Inside . a.*b Tree", "Read Tree ."]);
    check("grep -r x --include a*", &["Read Inside . a* Tree", "Read Tree ."]);
    check("du --exclude a*", &["Read Inside . a* Tree", "Read Tree ."]);
    check("rg x a*", &["Read Inside . a* Tree"]);
}

#[test]
fn a_file_that_looks_like_a_value_is_still_read() {
    check("head -5000c /a", &["Read File /a"]);
    check("head a -n b -c 5", &["Read File a", "Read File b"]);
    check("ls -T /a", &["Read File .", "Read File /a"]);
    check("jq -R . -- --arg /a b", &["Read File --arg", "Read File /a", "Read File b"]);
    check("n=$(grep -c x a); grep -$n /b", &["Read File /b"]);
    check("rg -f=/a b", &["Read File =/a", "Read File /a", "Read Tree b"]);
    check("iconv -f /a -t ascii//TRANSLIT", &["Read File /a"]);
    check("diff --to-file=/a b", &["Read File /a", "Read Tree b", "Read Tree /a"]);
    check("test a -nt /b", &["Read File a", "Read File /b"]);
}

#[test]
fn a_name_that_the_program_expands_is_unknown() {
    check("strings @list", &["Read File @list", "Read File ?"]);
    check("unzip -p '/a*/b.zip'", &["Read File ?"]);
}

#[test]
fn git_names_what_it_reads_outside_its_history() {
    check("git diff /a b:c", &["Read Tree /a", "Read Tree b:c"]);
    check("git diff $(git rev-parse a) /dev/null", &["Read Tree ?"]);
    check("git hash-object a:b", &["Read File a:b"]);
    check("git log -L1,5:a", &["Read File a"]);
    check("git -C /a log -p", &["Read File /a"]);
    check("git --work-tree=/a diff", &["Read Tree /a"]);
    check("git diff $(git merge-base a b) -- c", &["Read File c"]);
}

#[test]
fn a_glob_reads_the_other_directory_that_it_lists() {
    check("echo ~/a/* b/*", &["Read Inside ~/a * File"]);
    check("cat /a/*", &["Read Inside /a * File"]);
    for line in ["for f in ../*; do echo \"x $f\"; done", "names=(../*)"] {
        let analysis = analyze(line);
        let paths: Vec<_> = analysis
            .commands()
            .iter()
            .flat_map(|command| command.operands())
            .map(describe)
            .collect();
        assert_eq!(paths, ["Read Inside .. * File"], "{line}");
    }
}

#[test]
fn a_function_redefined_in_a_loop_may_move_the_next_round() {
    let analysis = analyze("f() { :; }; f; while :; do f; cat x; f() { cd /a; }; done");
    let cat = analysis.commands().iter().find(|command| command.text() == "cat x").unwrap();
    assert_eq!(cat.operands().iter().map(describe).collect::<Vec<_>>(), ["Read File ?"]);
}

#[test]
fn a_location_is_an_anchor_and_a_path_from_it() {
    for (line, anchor, path) in [
        ("cat a/b", Anchor::Start, "a/b"),
        ("cat ~/a", Anchor::Home, "a"),
        ("cat /etc/a", Anchor::Root, "etc/a"),
        ("cat \"$x\"", Anchor::Unknown, ""),
    ] {
        let analysis = analyze(line);
        let location = analysis.commands()[0].operands()[0].location();
        assert_eq!(location.anchor(), anchor, "{line}");
        assert_eq!(location.path(), path, "{line}");
    }
}
