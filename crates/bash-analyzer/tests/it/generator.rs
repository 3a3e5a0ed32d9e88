//! Seeded command lines that hide harmless writes in every position.
//!
//! They name no absolute or parent path and remove nothing outside the folder that they run in.

pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    pub(crate) fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }
}

/// In a template, a capital after `%` stands for a pick from the list that `fill` gives it.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "%P", "%P", "%P", "%P", "%P", "%P", "%P %R", "%P %R", "%C; %C", "%C && %C", "%C || %C", "%C | %P", "%C\n%C", "%C |& %P",
    "(%C)", "( (%C) )", "((%C) )", "{ %C; } %R", "! %P", "time %P", "%C # %W\n%C", "%P & wait", "if %C; then %C; else %C; fi",
    "for x in %W %W; do %C; done", "for x in %W; do %C; y=%W; done; %U", "for y in a b; do %U; x=%W; %J; x=a.txt; done; %U",
    "%C | while read -r x; do %C; done", "case %W in %W) %C;; *) %C;; esac", "f() { %C; }; f %W", "f() { x=%W; }; x=a.txt; f; %U",
    "x=%W; %C", "x=%W; %U", "y=%W; x=%W; %U", "x=%W; %P && x=a.txt; %U", "x=%W; (x=a.txt); %U", "x=%W; x=a.txt | cat; %U",
    "x=%W; x=a.txt true; %U", "x=%W\necho $((%A)); x=a.txt\n%U", "x=%W; { x=a.txt; } <missing; %U", "x=a.txt; x+=%W; %U",
    "x=a.txt; read x <<< %W; %U", "x=(%W %W); %U", "x=1; : ${y:=%W}; %U", "x=%W; ((%A)); %U", "export TZ=%W; sort $TZ",
    "cat <<E\n%T\nE\n%C", "cat <<'E'\n%T\nE\n%C", "cat <<-E; %P\n\t%T\n\tE", "cat <<E <<'F'\n%T\nE\n%T\nF", "cat <<E\n%T\\\nE\n%C\nE",
    "echo \"$(cat <<'E'\n%T\nE\n)\"", "echo $(cat <<E\n%T\nE\n%C; %C)", "echo $(cat <<'E'\n%T\nE)\n%C\nE\n)",
    "bash -c '%P'", "sh -c '%C'", "bash -c \"%C\"", "eval %W", "[[ %W %O %W ]]", "[[ -v %W ]]", "[ %W %O %W ]", "test %W %W", "[ %W ]",
    "x=(a); export x=%W; %U", "TZ=(a); export TZ='($(mark))'", "f() { local x=%W; %U; }; f", "x=%W; x=1 read y <<< $((x))", "x=%W bash -c '%U'",
    "for ((y=0; y<2; y++)); do %P; done", "cd src; %C", "echo %W | xargs %P", "find . -print0 | xargs -0 %P", "ls | xargs -I{} %P {}",
];

#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "echo %W", "echo %W %W", "echo %W", "cat %W", "ls %W", "wc -l %W", "true", "false", "grep %W a.txt", "head -n %W a.txt", "%U", "%U",
    "sort %W %W", "sort %F %F a.txt", "sort %F %W", "uniq %W", "uniq %F %W %W", "sed %F %S a.txt", "sed -n %S %W", "sed -e %S -e %S a.txt",
    "sed '%s%s' a.txt", "sed '%s;%s' a.txt", "awk '{%a}' a.txt", "awk '{%a; %a}' a.txt", "awk '{%a\n%a}' a.txt", "awk '{%a %a}' a.txt",
    "find %W -name %W", "find . %W", "find . -name a.txt -exec %P \\;", "find src -exec %P {} +", "printf %W %W", "tee %W",
    "git branch %G %G", "git tag %G %G", "git log -1 %G %G", "git diff %G %W", "git config %G %G", "git stash list %G %G",
    "env %P", "command %P", "timeout 5 %P", "nice %P", "LC_ALL=C %P", "%M", "%W %W",
];

const USES: &[&str] = &[
    "sort $x a.txt",
    "sort \"$x\" a.txt",
    "uniq $x",
    "sort \"$y\" a.txt",
    "echo $((x))",
    "echo $((y + $x))",
    "[ $x ]",
    "sed -n \"${x}p\" a.txt",
];
const MARKS: &[&str] = &["mark", "mark a", "m\\ark", ">out", "sort -o out a.txt"];

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "a.txt", "a.txt", "a.txt", "b.txt", "src", "1", "out", "-oout", "'-o out'", "'a.txt out'", "-r", "--", "''", "-v", "-delete", "mark",
    "'a[$(mark)]'", "'$(mark)'", "'-v a[$(mark)]'", "%n", "*", "?.txt", "[ab].txt", "*out", "$x", "\"$x\"", "$y", "\"$y\"", "$_", "\"$@\"", "~",
    "%W%W", "%W%W", "'%T'", "\"%T\"", "$'%T'", "$\"%T\"", "\\%W", "{%W,%W}", "{%W}%W,%W}", "$(%C)", "\"$(%C)\"", "`%P`", "\"`%P`\"", "<(%C)",
    "%E", "\"%E\"", "$((%A))", "$[%A]", "$'\\x2doout'", "$(wc -l <a.txt)", "$(ls)", "$(git rev-parse HEAD)", "$(which missing)",
    "$(grep -n a a.txt)", "$(grep -n a a.txt | cut -d: -f1)", "$(pwd)", "$PWD", "$(seq 2)", "\"$(seq 2)\"", "$(find src)", "$((08))", "-t", "-r*",
];

#[rustfmt::skip]
const EXPANSIONS: &[&str] = &[
    "${z:-%W}", "${x:+%W}", "${PWD#%W}", "${x%%W}", "${PWD^%W}", "${z:=%W}", "${z:-%T}", "${PWD:%A}", "${x[%A]}", "${#x}", "${!x}", "${x@P}", "${x}",
];
const TEXTS: &[&str] = &[
    "a", "%W", "%W", "%T%T", "%T %T", "$(%M)", "`%M`", "(mark)", "$", "\\", "'", "\"", "\\\n",
    "\n", "#", "}", ")", "E", "%E",
];
const ARITHMETIC: &[&str] =
    &["1", "1+2", "x", "$x", "y", "x=1", "x=1%0", "1%0", "y++", "%A,%A", "(%A)", "%W"];
const REDIRECTS: &[&str] = &[
    "<a.txt", "<%W", ">%W", "2>&1", ">&2", ">&%W", "2>&-", "<<<%W", "1<a.txt", "<>out", "&>out",
    "3<&0",
];
const FLAGS: &[&str] = &[
    "-n",
    "-r",
    "-u",
    "-c",
    "-i",
    "-s",
    "-E",
    "-t",
    "-k",
    "-k1",
    "-f",
    "-o",
    "-oout",
    "-ro",
    "--o",
    "--out=out",
    "--in",
    "--",
    "%W",
];
const GIT_WORDS: &[&str] = &[
    "",
    "",
    "new",
    "a.b",
    "HEAD",
    "-v",
    "-l",
    "-a",
    "-n",
    "-S",
    "--",
    "--list",
    "--get",
    "--contains",
    "--sort",
    "--format",
    "--grep",
    "--output=out",
    "%W",
];

#[rustfmt::skip]
const SED_PARTS: &[&str] = &[
    "p", "1p", "$!d", "w out", "s,a,b,", "s,a,b,w out", "s,[,],b,", "s,[,w out", "s,a\\,,b,", "s,a,[,", "y,a,b,", "\\,a,", "/[/]/", "/a/", "a x", "a\\", "a\\\\",
    "i\\\n", ":l", "b e", ":e", "#", "{", "}", "\n", " ", "\\", ",", "]", "e mark", "r b.txt", "%s%s", "%s%s",
];

#[rustfmt::skip]
const AWK_PARTS: &[&str] = &[
    "print", "print $1", "print $1,", "print (1 > 2)", "> \"out\"", "print > \"out\"", "print | \"mark\"", "system(\"mark\")", "n = 4 / 2", "n++", "/", "/\"/", "/#/",
    "/[/]/", "\"", "\"/\"", "#", "\\", "if (1)", "(1)", "length", "n", "1", "&&", "?", "/=", "%a %a", "%a%a",
];

fn fill(template: &str, depth: usize, random: &mut Random, line: &mut String) {
    let mut chars = template.chars().peekable();
    while let Some(next) = chars.next() {
        let choices = match chars.peek().filter(|_| next == '%') {
            Some('C') if depth < 3 => COMMANDS,
            Some('C' | 'P') => PROGRAMS,
            Some('U') => USES,
            Some('M') => MARKS,
            Some('W') => WORDS,
            Some('E') => EXPANSIONS,
            Some('T') => TEXTS,
            Some('A') => ARITHMETIC,
            Some('R') => REDIRECTS,
            Some('F') => FLAGS,
            Some('G') => GIT_WORDS,
            Some('O') => &["=", "-eq", "=~", ">", "-a"],
            Some('J') => &["break", "continue", "true"],
            Some('S') => &["'%s'", "'%s%s%s'", "%W"],
            Some('s') => SED_PARTS,
            Some('a') => AWK_PARTS,
            _ => {
                line.push(next);
                continue;
            }
        };
        chars.next();
        let choice = if depth > 5 { choices[0] } else { random.pick(choices) };
        fill(choice, depth + 1, random, line);
    }
}

/// A line from the grammar, and then sometimes a slip of a character or two.
pub(crate) fn line(random: &mut Random) -> String {
    loop {
        let mut line = String::new();
        fill("%C", 0, random, &mut line);
        for _ in 0..random.below(5).saturating_sub(2) {
            let at = random.below(line.len());
            match random.pick(&[
                "", "", "\\\n", "\\\n", "\\", "'", "\"", "''", " ", "\n", "#", "$", "{", "}", "(",
                ")", ";", "`",
            ]) {
                "" if line.len() > 1 => _ = line.remove(at),
                slip => line.insert_str(at, slip),
            }
        }
        // A slash may stand only inside a script, and then no slip may have let it out.
        let is_quoted_script = (line.starts_with("sed '") || line.starts_with("awk '"))
            && line.matches('\'').count() == 2
            && line.ends_with("' a.txt");
        let names_no_path = is_quoted_script && !line.contains("\"/") && !line.contains("w /")
            || !line.contains('/');
        if names_no_path && !line.contains("..") {
            return line;
        }
    }
}
