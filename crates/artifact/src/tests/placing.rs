use std::os::unix::fs::symlink;
use std::sync::Arc;

use rustix::fs::{CWD, RenameFlags};
use tar::EntryType::{Regular, Symlink};

use super::*;

fn into(url: &str, destination: &str) -> Artifact {
    Artifact { relative_dest: destination.into(), ..artifact(url) }
}

#[tokio::test]
async fn a_destination_follows_links_only_inside_the_allocation() {
    let (site, url) = (Site::new(), publish("f", "hi").await);
    symlink(site.path("outside"), site.local("whole")).unwrap();
    symlink("../../../outside", site.local("up")).unwrap();
    for destination in ["../../outside", "local/whole", "local/up/more"] {
        let error = site.fetch(into(&url, destination)).await.unwrap_err();
        assert!(matches!(error.cause, Cause::Escapes(_)) && !error.is_retryable(), "{error}");
    }
    symlink("../..", site.local("top")).unwrap();
    site.fetch(into(&url, "local/top/shared")).await.unwrap();
    assert_eq!(site.read("../../shared/f"), "hi");
    let climber = publish("a.tar", tar(&[(Symlink, "a", "../outside")])).await;
    site.fetch(into(&climber, "local/top")).await.unwrap();
    assert!(!site.path("alloc/a").is_symlink());
}

#[tokio::test]
async fn links_in_the_way_are_replaced_and_other_files_kept() {
    let site = Site::new();
    std::fs::write(site.local("kept"), "kept").unwrap();
    std::fs::hard_link(site.local("kept"), site.local("hard")).unwrap();
    symlink(site.path("outside"), site.local("folder")).unwrap();
    symlink(site.path("outside/file"), site.local("file")).unwrap();
    let names = ["folder/f", "file", "hard"];
    site.fetch(artifact(publish("a.tar", tar(&names.map(|name| (Regular, name, "hi")))).await))
        .await
        .unwrap();
    assert_eq!(
        (names.map(|name| site.read(name)), site.read("kept")),
        (["hi"; 3].map(String::from), "kept".into())
    );
}

#[tokio::test]
async fn a_task_that_keeps_swapping_a_folder_for_a_link_gains_nothing() {
    let site = Site::new();
    let url =
        publish("a.tar", tar(&[(Regular, "a/1", ""), (Regular, "a/b/2", ""), (Regular, "3", "")])).await;
    let (folder, link, running) = (site.local("folder"), site.local("link"), Arc::new(()));
    std::fs::create_dir(&folder).unwrap();
    symlink(site.path("outside"), &link).unwrap();
    let watch = Arc::downgrade(&running);
    let task = std::thread::spawn(move || {
        while watch.strong_count() > 0 {
            rustix::fs::renameat_with(CWD, &folder, CWD, &link, RenameFlags::EXCHANGE).unwrap();
        }
    });
    for _ in 0..30 {
        let outcome = site.fetch(into(&url, "local/folder")).await;
        assert!(matches!(outcome, Ok(()) | Err(Error { cause: Cause::Escapes(_), .. })), "{outcome:?}");
    }
    drop(running);
    task.join().unwrap();
}
