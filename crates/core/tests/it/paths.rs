use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use toolyard_core::PathAccess;

/// Resolves in `<root>/work`, and gives the typed and the real path relative to the root.
fn locate(mut path: PathAccess) -> (PathBuf, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for name in ["work", "far/deep", "home"] {
        std::fs::create_dir_all(root.join(name)).unwrap();
    }
    symlink("../far/deep", root.join("work/link")).unwrap();
    symlink(root.join("far/missing.txt"), root.join("work/dangling")).unwrap();
    symlink("loop", root.join("work/loop")).unwrap();
    path.resolve(&root.join("work"), Some(&root.join("home")));
    let inside = |path: &Path| path.strip_prefix(&root).unwrap().to_owned();
    (inside(path.typed()), inside(path.resolved()))
}

#[test]
fn paths_lead_where_the_system_would_take_them() {
    for (given, typed, real) in [
        ("./a/../b.txt", "work/b.txt", "work/b.txt"),
        ("~/notes", "home/notes", "home/notes"),
        ("~notes", "work/~notes", "work/~notes"),
        ("link/new/c.txt", "work/link/new/c.txt", "far/deep/new/c.txt"),
        ("link/../c.txt", "work/c.txt", "far/c.txt"),
        ("missing/../link/c.txt", "work/link/c.txt", "far/deep/c.txt"),
        ("dangling", "work/dangling", "far/missing.txt"),
        ("loop/a", "work/loop/a", "work/loop/a"),
    ] {
        assert_eq!(locate(PathAccess::file(given)), (typed.into(), real.into()), "{given}");
    }
}

#[test]
fn a_link_itself_is_followed_only_with_a_trailing_slash() {
    assert_eq!(locate(PathAccess::tree("link").link_itself()).1, Path::new("work/link"));
    assert_eq!(locate(PathAccess::tree("link/").link_itself()).1, Path::new("far/deep"));
    assert_eq!(locate(PathAccess::tree("link/a").link_itself()).1, Path::new("far/deep/a"));
}
