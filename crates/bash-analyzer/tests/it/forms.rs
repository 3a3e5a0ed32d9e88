//! Commands as permission rules see them.

use toolyard_bash_analyzer::{Command, analyze};

fn last(line: &str) -> Command {
    analyze(line).commands().last().unwrap().clone()
}

fn texts(line: &str) -> Vec<String> {
    analyze(line).commands().iter().map(|command| command.text().to_owned()).collect()
}

#[test]
fn commands_are_listed_wherever_they_stand() {
    assert_eq!(
        texts("a  'x y' >o && b | c\nf() { d; }; for i in $(e); do g `h`; done"),
        ["a 'x y'", "b", "c", "d", "e", "h", "g `h`"]
    );
    assert_eq!(texts("sudo bash -c 'a; b'"), ["a", "b", "sudo bash -c 'a; b'"]);
    assert_eq!(texts("cat <<E\n`a` ${x#$(b)}\nE"), ["a", "b", "cat"]);
    assert_eq!(
        texts("trap a EXIT; watch 'b | c'"),
        ["a", "trap a EXIT", "b", "c", "watch 'b | c'"]
    );
}

#[test]
fn spans_point_into_the_line() {
    let line = "é `ls -l` && sort -z --nonsense";
    let analysis = analyze(line);
    let spans: Vec<_> =
        analysis.commands().iter().map(|command| &line[command.span().range()]).collect();
    assert_eq!(spans, ["ls -l", "é `ls -l`", "sort -z --nonsense"]);
    assert_eq!(&line[analysis.commands()[2].concerns()[0].span().range()], "--nonsense");
}

#[test]
fn a_commit_message_in_a_heredoc_is_only_text() {
    for end in ["EOF\n)", "EOF)"] {
        let analysis = analyze(&format!(
            "git commit -m \"$(cat <<'EOF'\nDon't `rm -rf` $(x) :)\n\n# Why\n{end}\""
        ));
        let [command] = analysis.commands() else { panic!("{analysis:?}") };
        assert_eq!((command.suggested_prefix(), command.is_opaque()), (Some("git commit"), false));
        assert_eq!((analysis.findings(), analysis.warnings()), (&[][..], &[][..]));
    }
}

#[test]
fn allow_rules_see_through_safe_wrappers_only() {
    let allow = |line| last(line).allow_forms().skip(1).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(
        allow("RUST_LOG=x timeout -k 1 5 nice make 'a b'"),
        ["timeout -k 1 5 nice make 'a b'", "nice make 'a b'", "make 'a b'"]
    );
    assert_eq!(allow("xargs nohup make"), ["nohup make", "make"]);
    for line in [
        "X=1 make",
        "env make",
        "sudo make",
        "xargs -n1 make",
        "./timeout 1 make",
        "/usr/bin/make",
        "timeout $t make",
        "setsid make",
    ] {
        assert_eq!(allow(line), [""; 0], "{line}");
    }
}

#[test]
fn deny_rules_see_through_everything() {
    for line in [
        "X=1 env -i Y=2 timeout 5 sudo -u me deploy a",
        "/opt/bin/deploy a",
        "~/bin/deploy a",
        "'dep'lo\\y \"a\"",
        "x=deploy; $x a",
        "{deploy,a}",
        "exec deploy a",
        "xargs -n1 deploy a",
        "find . -exec deploy a \\;",
        "flock lock deploy a",
        "watch -n1 deploy a",
    ] {
        assert!(last(line).deny_forms().any(|form| form == "deploy a"), "{line}");
    }
    assert_eq!(
        last("git -C x --no-pager push -f").deny_forms().collect::<Vec<_>>(),
        ["git push -f"]
    );
}

#[test]
fn some_wrappers_need_an_exact_rule() {
    let lines = [
        "watch ls",
        "setsid ls",
        "ionice ls",
        "flock a ls",
        "find -exec ls ;",
        "nice find -delete",
        "find . $x",
        "find -name a",
        "timeout 1 make",
    ];
    assert_eq!(
        lines.map(|line| last(line).needs_exact_rule()),
        [true, true, true, true, true, true, true, false, false]
    );
}

#[test]
fn suggested_prefixes_are_narrow() {
    for (line, prefix) in [
        ("cargo test alpha", Some("cargo test")),
        ("CI=1 timeout 9 npm run build -- -w", Some("npm run build")),
        ("git push origin", Some("git push")),
        ("python3 tool.py a", Some("python3 tool.py")),
        ("python -m pytest -x", Some("python -m pytest")),
        ("uv run pytest", Some("uv run pytest")),
        ("./build.sh --fast", Some("./build.sh")),
        ("mkdir -p a", Some("mkdir")),
        ("python -c 'x'", None),
        ("python", None),
        ("uv run python -c x", None),
        ("npx -y x", None),
        ("./python -c x", None),
        ("bash -c make", None),
        ("sudo make all", None),
        ("X=1 make all", None),
        ("git -c a=b push", None),
        ("docker run image", None),
        ("rm build", None),
        ("ls src", None),
    ] {
        assert_eq!(last(line).suggested_prefix(), prefix, "{line}");
    }
}

#[test]
fn a_command_is_opaque_when_the_text_does_not_tell_what_runs() {
    let is_opaque = |line| analyze(line).commands().iter().any(Command::is_opaque);
    for line in [
        "\"$(cat name)\" a",
        "dep* a",
        "eval \"$x\"",
        "bash -c \"$x\"",
        "cat a | sh",
        "env -S 'a b'",
        "xargs env",
        "echo $((x))",
        "a 'b",
        ". <(a)",
        "awk '{print > \"a\"; system(\"b\")}'",
    ] {
        assert!(is_opaque(line), "{line}");
    }
    for line in
        ["python -c \"$x\"", "make $x", "bash a.sh", "source venv/bin/activate", "eval 'make a'"]
    {
        assert!(!is_opaque(line), "{line}");
    }
}

#[test]
fn file_commands_are_those_that_do_only_what_their_operands_say() {
    for line in [
        "mkdir -p a",
        "rm -rf a *.o",
        "timeout 1 cp a b",
        "/bin/mv a b",
        "sed -i '/a/d' f",
        "touch a",
    ] {
        assert!(last(line).is_file_command(), "{line}");
    }
    for line in [
        "./rm a",
        "sudo rm a",
        "X=1 rm a",
        "cp -s a b",
        "rm $x",
        "sed -i 'e id' f",
        "sed -i -f s f",
        "xargs rm",
        "find -exec rm {} +",
        "chmod +x a",
    ] {
        assert!(!last(line).is_file_command(), "{line}");
    }
}
