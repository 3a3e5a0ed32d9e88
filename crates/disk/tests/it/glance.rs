use std::os::unix::fs::symlink;
use std::path::Path;

use toolyard_disk::is_known_real;

use crate::Folder;

#[test]
fn a_path_through_a_link_never_passes_for_real() {
    let folder = Folder::new();
    folder.file("real/a", "text");
    symlink("real", folder.path.join("folder-link")).unwrap();
    symlink("a", folder.path.join("real/link")).unwrap();
    for name in ["folder-link/a", "real/link", "folder-link/../real/a"] {
        let path = folder.path.join(name);
        // Reading it puts each of its names into the kernel's cache.
        assert_eq!(crate::text(&path), "text");
        assert!(!is_known_real(&path), "{name}");
    }
    assert!(!is_known_real(&folder.path.join("real/missing")));
    assert!(!is_known_real(Path::new(".")));
}
