//! The flags of git's reading subcommands. Git's abbreviations are not accepted: `--output` is a
//! start of harmless flags too.

use super::Operands::Text;
use super::Program;

const fn git(name: &'static str, short: &'static str, long: &'static str) -> Program {
    Program::new(name, Text).short_flags(short).long_flags(long)
}

const DIFF: &str = "\
         stat? name-only name-status diff-filter= abbrev? anchored= binary break-rewrites? \
         check color? color-moved? color-moved-ws= color-words? compact-summary cumulative \
         default-prefix diff-algorithm= dirstat? dirstat-by-file? dst-prefix= exit-code \
         find-copies? find-copies-harder find-object= find-renames? full-index function-context \
         histogram ignore-all-space ignore-blank-lines ignore-cr-at-eol ignore-matching-lines= \
         ignore-space-at-eol ignore-space-change ignore-submodules? inter-hunk-context= \
         irreversible-delete line-prefix= minimal no-color no-color-moved no-ext-diff no-patch \
         no-prefix no-relative no-renames no-textconv numstat output> patch patch-with-raw \
         patch-with-stat patience pickaxe-all pickaxe-regex quiet raw relative? shortstat \
         src-prefix= stat-count= stat-graph-width= stat-name-width= stat-width= submodule? \
         summary text unified? word-diff? word-diff-regex= ws-error-highlight= \
         indent-heuristic no-indent-heuristic";

const REVISIONS: &str = "\
         oneline format? pretty? all grep= abbrev-commit after= all-match ancestry-path? \
         author= author-date-order basic-regexp before= boundary branches? cc cherry \
         cherry-mark cherry-pick children committer= count date= date-order decorate? \
         decorate-refs= decorate-refs-exclude= dense do-walk encoding= exclude= expand-tabs? \
         extended-regexp first-parent fixed-strings follow full-diff full-history glob= graph \
         grep-reflog= invert-grep left-only left-right log-size mailmap max-count= max-parents? \
         merge merges min-parents? no-abbrev no-abbrev-commit no-decorate no-diff-merges \
         no-merges no-notes no-show-signature no-walk? not notes? objects parents perl-regexp \
         reflog regexp-ignore-case relative-date remotes? reverse right-only root \
         simplify-by-decoration simplify-merges since= skip= source sparse tags? topo-order \
         until= use-mailmap walk-reflogs exclude-first-parent-only show-pulls";

const REFS: &str = "\
         color? column? contains? format= ignore-case merged? no-color no-column no-contains? \
         no-merged? omit-empty points-at= sort=";

const BLAME: Program = git(
    "git blame",
    "bcC?efhlL=M?npstw",
    "abbrev? color-by-age color-lines date= first-parent ignore-rev= ignore-revs-file< \
         incremental line-porcelain porcelain reverse root show-email show-name show-number \
         show-stats since=",
);

pub(super) const TABLES: &[Program] = &[
    git("git log", "#abB?cC?DEFgG=iI=L=mM?n=pPqrRsS=tuU?wWz", "include-untracked")
        .shared_flags(&[REVISIONS, DIFF])
        .examples(
            &[
                "git log --oneline -5 -- src",
                "git -C sub --no-pager show HEAD:a",
                "git stash list",
                "git reflog -3",
                "git log --grep=\"$x\"",
            ],
            &[
                "git log --output=x",
                "git log --ext-diff",
                "git log --format=%G?",
                "git -c core.pager=x log",
                "git stash",
                "git reflog expire",
                "git log $x",
            ],
        ),
    git(
        "git diff",
        "0123abB?cC?DG=I=mM?pqrRsS=tuU?wWz",
        "cached staged base cc merge-base no-commit-id no-index ours root theirs",
    )
    .shared_flags(&[DIFF])
    .examples(
        &["git diff --cached --stat", "git diff $(git merge-base main HEAD)..HEAD -- \"$f\""],
        &["git diff --output x", "git diff --out=x"],
    ),
    git(
        "git status",
        "bsu?vz",
        "short porcelain? ahead-behind branch column? find-renames? ignore-submodules? ignored? \
         long no-ahead-behind no-column no-renames null renames show-stash untracked-files? \
         verbose",
    )
    .examples(&["git status -sb -uno"], &[]),
    git("git branch", "ailqrv", "show-current abbrev? all list no-abbrev remotes verbose")
        .shared_flags(&[REFS])
        .examples(
            &["git branch -avv", "git branch --list 'a*'", "git branch --contains HEAD"],
            &["git branch new", "git branch -v new", "git branch -vD old"],
        ),
    git("git tag", "iln?", "list").shared_flags(&[REFS]).examples(
        &["git tag -l 'v*' --sort=-v:refname"],
        &["git tag v1", "git tag -v v1", "git tag --sort=x v1"],
    ),
    git(
        "git rev-parse",
        "q",
        "abbrev-ref? absolute-git-dir all branches? git-common-dir git-dir git-path= \
         is-bare-repository is-inside-git-dir is-inside-work-tree is-shallow-repository \
         path-format? quiet remotes? short? show-cdup show-object-format? show-prefix \
         show-superproject-working-tree show-toplevel symbolic symbolic-full-name tags? verify",
    ),
    git(
        "git grep",
        "#aA=B=cC=e=Ef<FGhHiIlLm=nopPqrvwWz",
        "after-context= all-match and basic-regexp before-context= break cached color? column \
         context= count exclude-standard extended-regexp files-with-matches files-without-match \
         fixed-strings full-name function-context heading ignore-case invert-match line-number \
         max-count= max-depth= name-only no-color no-exclude-standard no-index not null \
         only-matching or perl-regexp quiet recurse-submodules recursive show-function text \
         threads= untracked word-regexp",
    )
    .examples(
        &["git grep -n x -- src"],
        &["git grep -Oless x", "git grep --open-files-in-pager=x y"],
    ),
    git(
        "git ls-files",
        "cdfikmostuvx=X<z",
        "abbrev? cached deduplicate deleted directory eol error-unmatch exclude= exclude-from< \
         exclude-standard format= full-name ignored killed modified no-empty-directory others \
         recurse-submodules stage unmerged",
    ),
    git(
        "git ls-tree",
        "dlrtz",
        "abbrev? format= full-name full-tree long name-only name-status object-only",
    ),
    git("git cat-file", "epst", "batch? batch-all-objects batch-check? buffer")
        .examples(&["git cat-file -p HEAD"], &["git cat-file --filters HEAD:a"]),
    git(
        "git show-ref",
        "dqs?",
        "abbrev? branches dereference exists hash? head heads quiet tags verify",
    ),
    git("git for-each-ref", "", "count= exclude=").shared_flags(&[REFS]),
    git("git merge-base", "a", "all fork-point independent is-ancestor octopus"),
    BLAME,
    Program { name: "git annotate", ..BLAME },
    git("git shortlog", "#censw?", "email group= numbered summary").shared_flags(&[REVISIONS]),
    git(
        "git describe",
        "",
        "abbrev? all always broken? candidates= contains dirty? exact-match exclude= \
         first-parent long match= tags",
    ),
    git("git name-rev", "", "all always exclude= name-only no-undefined refs= tags"),
    git("git cherry", "v", "abbrev?"),
    git(
        "git range-diff",
        "s",
        "creation-factor= left-only no-color no-dual-color no-patch right-only stat?",
    ),
    git(
        "git show-branch",
        "ar",
        "all current independent list merge-base more? no-color remotes sha1-name topics",
    ),
    git("git check-ignore", "nqvz", "no-index non-matching quiet stdin verbose"),
    git("git check-attr", "az", "all cached stdin"),
    git("git check-ref-format", "", "allow-onelevel branch normalize"),
    git("git count-objects", "Hv", "human-readable verbose"),
    git(
        "git fsck",
        "",
        "connectivity-only dangling full name-objects no-dangling no-progress no-reflogs strict \
         unreachable",
    )
    .examples(&[], &["git fsck --lost-found"]),
    git("git hash-object", "t=", "no-filters stdin")
        .examples(&["git hash-object a"], &["git hash-object -w a"]),
    git("git symbolic-ref", "q", "quiet short")
        .examples(&["git symbolic-ref --short HEAD"], &["git symbolic-ref HEAD refs/heads/x"]),
    git(
        "git config",
        "f<lz",
        "bool default= file< get get-all get-regexp get-urlmatch global int list local \
         name-only null path show-origin show-scope system type= worktree",
    )
    .ordered()
    .examples(
        &["git config user.name", "git config --global --get-regexp alias"],
        &[
            "git config user.name x",
            "git config user.name --get",
            "git config edit",
            "git config -e",
        ],
    ),
    git("git remote", "nv", "all push verbose").examples(
        &["git remote -v", "git remote get-url origin"],
        &["git remote show origin", "git remote add a b"],
    ),
    git("git worktree", "vz", "porcelain verbose")
        .examples(&["git worktree list"], &["git worktree prune"]),
    git("git submodule", "", "cached recursive")
        .examples(&["git submodule status"], &["git submodule update"]),
    git("git sparse-checkout", "", "")
        .examples(&["git sparse-checkout list"], &["git sparse-checkout disable"]),
    git("git notes", "", "").examples(&["git notes show HEAD"], &["git notes add"]),
    git("git clean", "dfnxX", "dry-run force").examples(&["git clean -nd"], &["git clean -fd"]),
    git("git apply", "p=Rv", "check numstat reverse stat summary verbose")
        .examples(&["git apply --check a.patch"], &["git apply --stat --apply a.patch"]),
    git("git var", "l", ""),
    git("git version", "", "build-options"),
];
