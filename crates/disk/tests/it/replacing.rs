use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::thread;

use toolyard_disk::{
    Error, ErrorKind, LockedFile, MAX_FILE_BYTES, open_regular, update, update_private,
};

use crate::{Folder, replace, text};

#[test]
fn mode_is_kept_and_nothing_is_left_behind() {
    let folder = Folder::new();
    let path = folder.file("a", "old");
    fs::set_permissions(&path, Permissions::from_mode(0o2750)).unwrap();
    let before = fs::metadata(&path).unwrap();
    replace(&path, "new").unwrap();
    let after = fs::metadata(&path).unwrap();
    assert_eq!(
        (text(&path), after.mode(), folder.names()),
        ("new".into(), before.mode(), vec!["a".into()])
    );
    assert_ne!(after.ino(), before.ino(), "the file was renamed into place");
}

#[test]
#[cfg(target_os = "linux")]
fn extended_attributes_are_kept() {
    let folder = Folder::new();
    let path = folder.file("a", "old");
    rustix::fs::setxattr(&path, "user.origin", b"here", rustix::fs::XattrFlags::empty()).unwrap();
    replace(&path, "new").unwrap();
    let mut value = [0; 4];
    rustix::fs::getxattr(&path, "user.origin", &mut value).unwrap();
    assert_eq!(&value, b"here");
}

#[test]
fn hard_links_stay_joined_whether_the_file_grows_or_shrinks() {
    let folder = Folder::new();
    let (path, other) = (folder.file("a", "old"), folder.path.join("b"));
    fs::hard_link(&path, &other).unwrap();
    for content in ["much longer", "s", ""] {
        replace(&path, content).unwrap();
        assert_eq!(text(&other), content);
    }
}

#[test]
fn a_name_of_the_greatest_length_can_be_replaced() {
    let folder = Folder::new();
    let path = folder.file(&"n".repeat(255), "old");
    replace(&path, "new").unwrap();
    assert_eq!(text(&path), "new");
}

#[test]
fn a_link_anywhere_in_a_resolved_path_is_refused() {
    let folder = Folder::new();
    let target = folder.file("real/a", "old");
    symlink("real", folder.path.join("folder")).unwrap();
    symlink(&target, folder.path.join("file")).unwrap();
    for name in ["folder/a", "folder/new/b", "file"] {
        let path = folder.path.join(name);
        assert_eq!(replace(&path, "new").unwrap_err().kind(), ErrorKind::Symlink);
        assert_eq!(open_regular(&path).unwrap_err().kind(), ErrorKind::Symlink);
    }
    assert_eq!(text(&target), "old");
}

#[test]
fn a_parent_swapped_after_locking_redirects_nothing() {
    let folder = Folder::new();
    let (path, other) = (folder.file("mine/a", "old"), folder.file("other/a", "other"));
    let file = LockedFile::open(&path).unwrap();
    fs::rename(folder.path.join("mine"), folder.path.join("moved")).unwrap();
    symlink("other", folder.path.join("mine")).unwrap();
    file.replace(b"new").unwrap();
    assert_eq!([text(&other), text(&folder.path.join("moved/a"))], ["other", "new"]);
}

#[test]
fn update_follows_links_even_dangling_ones() {
    let folder = Folder::new();
    let link = folder.path.join("link");
    symlink("deep/target", &link).unwrap();
    update_private(&link, |_| Ok::<_, Error>(b"new".to_vec())).unwrap();
    let mode = |name| fs::metadata(folder.path.join(name)).unwrap().mode() & 0o777;
    assert!(link.is_symlink());
    assert_eq!((text(&link), mode("deep"), mode("deep/target")), ("new".into(), 0o700, 0o600));
}

#[test]
fn concurrent_updates_all_land_even_when_they_race_to_create_the_file() {
    let folder = Folder::new();
    let path = folder.path.join("new/count");
    let append = |old: Option<&[u8]>| Ok::<_, Error>([old.unwrap_or_default(), b"x"].concat());
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..20).for_each(|_| update(&path, append).unwrap()));
        }
    });
    assert_eq!(text(&path), "x".repeat(160));
}

#[test]
fn a_writer_that_takes_no_lock_is_not_overwritten() {
    let folder = Folder::new();
    for path in [folder.file("a", "old"), folder.path.join("b")] {
        let file = LockedFile::open(&path).unwrap();
        fs::write(&path, "theirs").unwrap();
        assert_eq!(file.replace(b"ours").unwrap_err().kind(), ErrorKind::Changed);
        assert_eq!(text(&path), "theirs");
    }
    assert_eq!(folder.names(), ["a", "b"]);
}

#[test]
fn what_cannot_be_replaced_is_named() {
    let folder = Folder::new();
    let read_only = folder.file("read-only", "old");
    fs::set_permissions(&read_only, Permissions::from_mode(0o444)).unwrap();
    File::create(folder.path.join("huge")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    let _socket = UnixListener::bind(folder.path.join("socket")).unwrap();
    let kinds = ["read-only", "huge", "socket", "", "read-only/a"]
        .map(|name| replace(&folder.path.join(name), "new").unwrap_err().kind());
    use ErrorKind::*;
    assert_eq!(kinds, [ReadOnly, TooLarge, SpecialFile, Directory, Io]);
    assert_eq!(text(&read_only), "old");
}

#[test]
fn a_file_that_cannot_be_created_leaves_no_new_folders() {
    let folder = Folder::new();
    for path in [format!("a/b/{}", "n".repeat(300)), format!("a/{}/b/c", "n".repeat(300))] {
        replace(&folder.path.join(path), "new").unwrap_err();
        assert_eq!(folder.names(), [""; 0]);
    }
}

#[test]
fn a_write_in_place_keeps_the_set_id_bits() {
    let folder = Folder::new();
    let path = folder.file("a", "old");
    fs::hard_link(&path, folder.path.join("b")).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o4755)).unwrap();
    replace(&path, "new").unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o7777, 0o4755);
}
