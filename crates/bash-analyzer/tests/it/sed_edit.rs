//! The simple `sed -i` edit.

use toolyard_bash_analyzer::analyze;

fn apply(line: &str, text: &str) -> Option<String> {
    analyze(line).sed_edit()?.apply(text)
}

#[test]
fn a_simple_substitution_is_applied_line_by_line() {
    assert_eq!(apply("sed -i 's/one/two/' a", "one one\r\none").as_deref(), Some("two one\r\ntwo"));
    assert_eq!(
        apply(r"sed -Ei -e 's|(\w+)=([0-9]+)|\2 & \1|g' a", "x=1 y=22\n").as_deref(),
        Some("1 x=1 x 22 y=22 y\n")
    );
    assert_eq!(
        apply("sed --in-place s/é/e/g a", "\u{feff}café\n").as_deref(),
        Some("\u{feff}cafe\n")
    );
    assert_eq!(analyze("sed -i s/a/b/ ~/x").sed_edit().unwrap().file().to_string(), "~/x");
}

#[test]
fn anything_more_than_one_plain_substitution_is_not_an_edit() {
    for line in [
        "sed 's/a/b/' f",
        "sed -i.bak 's/a/b/' f",
        "sed -i '' 's/a/b/' f",
        "sed -ni 's/a/b/' f",
        "sed -i 's/a/b/' f g",
        "sed -i 's/a/b/' *.txt",
        "sed -i '2s/a/b/' f",
        "sed -i 's/a/b/;s/c/d/' f",
        "sed -i 's/a/b/w out' f",
        "sed -i 's/a/b/e' f",
        r"sed -i 's/a\|b/c/' f",
        r"sed -i 's/a/\U&/' f",
        "sed -i -e 's/a+/b/' -E f",
        "sed -i 's/a/b/' f > log",
        "sed -i 's/a/b/' f; ls",
        "sed -i 's/a/b/' f &",
        "LC_ALL=C sed -i 's/a/b/' f",
        "sudo sed -i 's/a/b/' f",
        "./sed -i 's/a/b/' f",
        "echo $(sed -i 's/a/b/' f)",
        "bash -c \"sed -i 's/a/b/' f\"",
        "sed -i \"s/a/$x/\" f",
    ] {
        assert_eq!(analyze(line).sed_edit(), None, "{line}");
    }
}

#[test]
fn a_result_that_depends_on_the_locale_or_takes_too_long_is_withheld() {
    assert_eq!(apply("sed -Ei 's/()/x/g' f", "é"), None);
    assert_eq!(apply("sed -i 's/caf./x/' f", "café\n"), None);
    assert_eq!(apply("sed -i 's/a*a*a*a*a*a*b/x/' f", &"a".repeat(500)), None);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs GNU sed"]
fn generated_edits_match_real_sed() {
    use crate::generator::Random;

    const PATTERNS: &str = r"a a b b c . . * * + ? \+ \? ^ $ ( ) \( \) (a*) \(.*\) ([ab]?) {2} \{1,2\} [ab] [^a] [a-c] []a] [a-] [/] [[:space:]] \. \/ \* \w \s \b \t - é \\ \[ ] } | , \,";
    const REPLACEMENTS: [&str; 12] =
        ["", "x", "&", r"\&", r"\1", r"\2", r"\n", r"\/", r"\\", "é", r"\,", r"\."];
    const TEXTS: [&str; 22] = [
        "a", "a", "a", "b", "b", "c", "ab", " ", "\t", "\n", "\n", "\r\n", ".", "/", "*", "+", "(",
        "]", "-", "\\", ",", "é",
    ];
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Random(3));
    let patterns: Vec<_> = PATTERNS.split(' ').collect();
    let rounds = std::env::var("ANALYZER_LINES").map_or(300, |value| value.parse().unwrap());
    let (mut compared, mut changed) = (0, 0);
    while compared < rounds {
        let mut some = |choices: &[&str], most| {
            (0..=random.below(most)).map(|_| random.pick(choices)).collect::<String>()
        };
        let (pattern, replacement, text) =
            (some(&patterns, 5), some(&REPLACEMENTS, 3), some(&TEXTS, 60));
        let (flags, slash) = (random.pick(&["-i", "-Ei"]), random.pick(&["/", "/", ","]));
        let script = ["s", &pattern, &replacement, random.pick(&["", "g"])].join(slash);
        let Some(ours) = apply(&format!("sed {flags} '{script}' f"), &text) else { continue };
        std::fs::write(folder.path().join("f"), &text).unwrap();
        let mut sed = std::process::Command::new("sed");
        let status = sed
            .args([flags, &script, "f"])
            .current_dir(&folder)
            .env("LC_ALL", random.pick(&["C", "C.UTF-8"]))
            .status()
            .unwrap();
        let theirs = std::fs::read_to_string(folder.path().join("f")).unwrap();
        assert_eq!(
            (true, &ours),
            (status.success(), &theirs),
            "sed {flags} '{script}' on {text:?}"
        );
        (compared, changed) = (compared + 1, changed + usize::from(ours != text));
    }
    assert!(changed > rounds / 10, "only {changed} edits changed anything");
}
