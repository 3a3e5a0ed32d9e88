//! Findings, warnings, and what is said about the line as a whole.

use toolyard_bash_analyzer::analyze;

#[test]
fn findings_have_stable_ids_and_say_whether_they_are_unsafe() {
    let cases: &[(&str, &[(u16, bool)])] = &[
        ("echo 'a", &[(1, true)]),
        ("&& ls", &[(1, true)]),
        ("-rf a", &[(1, true)]),
        ("jq 'include \"m\"; .'", &[(2, true)]),
        ("jq -n env", &[(2, false)]),
        ("ls -''l $'--a\\154l'", &[(4, false), (4, false)]),
        ("cut -d',' --fields='1'", &[]),
        ("ls ) a", &[(5, true)]),
        ("cat a \\; b", &[(5, false)]),
        ("LD_PRELOAD=x ls", &[(6, true)]),
        ("l\\\ns", &[(7, false)]),
        ("echo 'a\n# b'", &[(7, false)]),
        ("ls\r", &[(7, true)]),
        ("echo $(ls) <(ls) ${x} $[1]", &[(8, false); 4]),
        ("echo ${!x}", &[(8, true), (8, false)]),
        ("cat =(ls)", &[(8, true)]),
        ("IFS=, ; ls", &[(11, true)]),
        ("IFS= read -r x", &[(11, false)]),
        ("echo '\u{1b}[2J'", &[(17, true)]),
        ("echo 'a\u{a0}b'", &[(18, false)]),
        ("echo a\u{a0}b", &[(18, true), (18, false)]),
        ("ls # \u{202e}", &[(18, true)]),
        ("command zmodload zsh/system", &[(20, true)]),
        ("cd a | git status", &[(30, false)]),
        ("echo cd; git status", &[]),
    ];
    for (line, expected) in cases {
        let analysis = analyze(line);
        let found: Vec<_> = analysis
            .findings()
            .iter()
            .map(|finding| (finding.kind().id(), finding.is_unsafe()))
            .collect();
        assert_eq!(found, *expected, "{line:?}");
        assert_eq!(
            analysis.is_read_only(),
            !expected.iter().any(|(_, is_unsafe)| *is_unsafe),
            "{line:?}"
        );
    }
}

#[test]
fn destructive_commands_get_one_warning() {
    for line in [
        "git -C a reset --hard HEAD~1",
        "git push -uf origin a",
        "git push --force-with-lease",
        "git push origin +a",
        "git clean -xdf",
        "git checkout -- a",
        "git checkout .",
        "git restore a",
        "git stash drop",
        "git branch -D a",
        "rm -fr x",
        "sudo /bin/rm --recursive x",
        "for x in a b; do rm -f $x; done",
        "find . | xargs rm -rf",
        "bash -c 'rm -r x'",
        "psql -c 'DROP TABLE a'",
        "mysql -e \"truncate a\"",
        "sqlite3 db 'delete from a; select 1 where 1'",
        "echo 'DROP DATABASE a;' | psql",
        "psql <<E\nDELETE FROM a;\nE",
        "docker exec db psql -c 'drop schema a'",
        "kubectl -n a delete pod b",
        "terraform -chdir=a destroy",
        "dd if=a of=b",
        "mkfs.ext4 image",
    ] {
        assert_eq!(analyze(line).warnings().len(), 1, "{line}");
    }
}

#[test]
fn mentions_and_dry_runs_get_no_warning() {
    for line in [
        "echo \"rm -rf /\"",
        "grep 'DROP TABLE' a.sql",
        "git commit -m 'git reset --hard'",
        "git clean -fn",
        "git push --follow-tags",
        "git restore --staged a",
        "git checkout -b a",
        "git branch -d a",
        "rm -- -rf",
        "psql -c 'DELETE FROM a WHERE id = 1'",
        "psql -c \"SELECT 'drop table a', truncate(1, 2)\"",
        "kubectl get pod delete",
        "terraform plan -destroy",
    ] {
        assert_eq!(analyze(line).warnings(), [], "{line}");
    }
}

#[test]
fn exit_code_1_is_an_answer_only_when_it_surely_came_from_the_last_command() {
    for (line, meaning) in [
        ("grep x f 2>/dev/null", Some("No matches found")),
        ("cat f | timeout 1 rg x", Some("No matches found")),
        ("make; false || grep x f", Some("No matches found")),
        ("echo a && (cmp a b)", Some("Files differ")),
        ("diff a b", Some("Files differ")),
        ("[ -f a ]", Some("Condition is false")),
        ("[[ -f a ]] && test -f b", Some("Condition is false")),
        ("false && grep x f", None),
        ("cd a && grep x f", None),
        ("grep x f | cat", None),
        ("grep x f; false", None),
        ("! grep x f", None),
        ("grep x < missing", None),
        ("set -e; false; grep x f", None),
        ("make || exit 1; grep x f", None),
        ("grep ${x:?} f", None),
        ("sudo grep x f", None),
        ("./grep x f", None),
        ("xargs grep x", None),
        ("grep() { false; }; grep x f", None),
    ] {
        assert_eq!(analyze(line).exit_meaning(1), meaning, "{line}");
    }
    assert_eq!(analyze("grep x f").exit_meaning(2), None);
}

#[test]
fn only_a_cd_in_the_shell_itself_moves_it() {
    let lines = [
        "cd a",
        "ls && { pushd a; }",
        "eval \"$x\"",
        "cd a; exit",
        "(cd a)",
        "cd a | ls",
        "echo $(cd a)",
        "bash -c 'cd a'",
        "git -C a log",
    ];
    assert_eq!(
        lines.map(|line| analyze(line).moves_shell()),
        [true, true, true, true, false, false, false, false, false]
    );
}

#[test]
fn network_use_and_unknown_code_are_told_apart_from_writing() {
    let summary = |line| (analyze(line).uses_network(), analyze(line).runs_code());
    let lines = ["git pull", "cat </dev/tcp/localhost/1", "make", "rm a"];
    assert_eq!(lines.map(summary), [(true, true), (true, false), (false, true), (false, false)]);
}
