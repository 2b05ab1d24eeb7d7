use std::io::{Cursor, Write};
use std::os::unix::fs::MetadataExt;

use base64::Engine;
use tar::EntryType::{Char, Directory, Fifo, GNULongName, Link, Regular, Symlink};

use super::*;

/// A tar archive in which `f` holds "hi", as packed by `xz`.
const XZ: &str = "/Td6WFoAAATm1rRGAgAhAQwAAACPmEGc4Af/AE5dADMAM1AYaImC7aeAafrabgKZTa+uUYZi5dPGucUOi4aUXnCP\
D7zVh0a7UMzSFj5gasaWkUgR7sqZvpv1O/8dTHcQ2tpNViSt5DiIVb4LAAAAAEB52wsJgrLZAAFqgBAAAADsH8WL\
scRn+wIAAAAABFla";
/// The same from `zstd`, in two frames with one to skip between them.
const ZSTD: &str = "KLUv/QRYzQIAdANmADAwMDA2NDQwMDAwMDAyADE1MzEzNDEyNTA2ADAxMTIxNAAgMAAAAHVzdGFyADAwcm9vdGhp\
DAAFJ4AOgA4pNKmAGbCmg6E4EAdT9Y6ZMEC3cu2fABbOhXvJUCpNGAIAAABhYii1L/0EWE0AABAAAAEAo/0ACwY4\
dOI=";

fn compressed() -> [(&'static str, Vec<u8>); 4] {
    let plain = tar(&[(Regular, "f", "hi")]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut bzip = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&plain).and_then(|()| bzip.write_all(&plain)).unwrap();
    let decode = |text| base64::engine::general_purpose::STANDARD.decode(text).unwrap();
    [
        ("gz", gzip.finish().unwrap()),
        ("bz2", bzip.finish().unwrap()),
        ("xz", decode(XZ)),
        ("zst", decode(ZSTD)),
    ]
}

fn zip(name: &str, target: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    zip.start_file(name, options.unix_permissions(0o750)).unwrap();
    zip.write_all(b"hi").unwrap();
    zip.add_symlink("link", target, options).unwrap();
    zip.finish().unwrap().into_inner()
}

#[tokio::test]
async fn each_compression_is_undone_around_a_tar_and_alone() {
    for (extension, bytes) in compressed() {
        let site = Site::new();
        site.fetch(artifact(publish(&format!("a.tar.{extension}"), bytes.clone()).await)).await.unwrap();
        assert_eq!(site.read("f"), "hi", "{extension}");
        site.fetch(artifact(publish(&format!("alone.{extension}"), bytes).await)).await.unwrap();
        assert!(site.read("alone").starts_with("f\0"), "{extension}");
    }
}

#[tokio::test]
async fn damage_at_the_very_end_is_noticed() {
    for (extension, mut bytes) in compressed() {
        let short = publish(&format!("a.tar.{extension}"), &bytes[..bytes.len() - 3]).await;
        *bytes.iter_mut().nth_back(2).unwrap() ^= 0xff;
        for url in [short, publish(&format!("a.tar.{extension}"), bytes).await] {
            assert!(matches!(Site::new().refusal(artifact(url)).await, Cause::Content(_)), "{extension}");
        }
    }
}

#[tokio::test]
async fn a_zip_keeps_modes_and_links_and_stays_inside() {
    let site = Site::new();
    let climber = publish("a.zip", zip("../../../outside/f", "f")).await;
    assert!(matches!(site.refusal(artifact(climber)).await, Cause::Escapes(_)));
    site.fetch(artifact(publish("a.zip", zip("bin/f", "bin/f")).await)).await.unwrap();
    assert_eq!(site.read("link"), "hi");
    assert_eq!(site.local("bin/f").metadata().unwrap().mode() & 0o7777, 0o750);
}

#[tokio::test]
async fn a_tar_keeps_links_and_times_but_not_setuid_bits_or_devices() {
    let site = Site::new();
    let bytes = tar(&[
        (Directory, "./", ""),
        (Symlink, "lib/soft", "../bin/f"),
        (Regular, "bin/f", "old"),
        (Regular, "bin/f", "hi"),
        (Link, "hard", "bin/f"),
        (Char, "device", ""),
        (Fifo, "pipe", ""),
    ]);
    site.fetch(artifact(publish("a.tar", bytes).await)).await.unwrap();
    assert_eq!([site.read("lib/soft"), site.read("hard")], ["hi", "hi"]);
    let metadata = site.local("bin/f").metadata().unwrap();
    assert_eq!((metadata.mode() & 0o7777, metadata.mtime()), (0o755, 1000));
    assert!(!site.local("device").exists() && !site.local("pipe").exists());
}

#[tokio::test]
async fn no_entry_leads_outside() {
    let site = Site::new();
    let secret = site.path("secret");
    std::fs::write(&secret, "secret").unwrap();
    for entries in [
        &[(Regular, "../../../outside/f", "")][..],
        &[(Symlink, "a", "../../../outside"), (Regular, "a/f", "")],
        &[(Symlink, "a", "../.."), (Symlink, "a/b", "../outside")],
        &[(Link, "a", "../../../secret")],
        &[(Link, "a", secret.to_str().unwrap())],
        &[(Symlink, "a", "../../.."), (Link, "b", "a/secret")],
    ] {
        site.refusal(artifact(publish("a.tar", tar(entries)).await)).await;
    }
}

#[tokio::test]
async fn a_refused_link_is_explained() {
    for (entries, reason) in [
        (&[(Symlink, "a", "b"), (Regular, "a/f", "")][..], "symbolic link \"a\" has another entry"),
        (&[(Link, "a", "/b")], "hard link \"a\" leads to \"/b\""),
    ] {
        let cause = Site::new().refusal(artifact(publish("a.tar", tar(entries)).await)).await;
        assert!(cause.to_string().contains(reason), "{cause}");
    }
}

#[tokio::test]
async fn links_that_lead_outside_are_left_out() {
    let site = Site::new();
    let links = [("top", "../.."), ("whole", "/"), ("up", "../../.."), ("through", "top/..")];
    let bytes = tar(&links.map(|(name, target)| (Symlink, name, target)));
    site.fetch(artifact(publish("a.tar", bytes).await)).await.unwrap();
    assert_eq!(links.map(|(name, _)| site.local(name).is_symlink()), [true, false, false, false]);
}

#[tokio::test]
async fn what_is_unpacked_is_limited() {
    let url = publish("a.tar", tar(&[(Regular, "a", &"x".repeat(9000)), (Regular, "b", "")])).await;
    let mut site = Site::new();
    site.limits.decompression_file_count_limit = Some(1);
    assert!(matches!(site.refusal(artifact(&url)).await, Cause::Limit { most: 1, .. }));
    site.limits.decompression_file_count_limit = Some(2);
    site.limits.decompression_size_limit = Some(8999);
    assert!(matches!(site.refusal(artifact(&url)).await, Cause::Limit { most: 8999, .. }));
    let endless = tar(&[(GNULongName, "a", &"x".repeat(2 << 20)), (Regular, "b", "")]);
    assert!(site.refusal(artifact(publish("a.tar", endless).await)).await.to_string().contains("too long"));
}

#[tokio::test]
async fn options_and_modes_choose_what_is_kept() {
    let site = Site::new();
    let url = publish("a", tar(&[(Regular, "app-1.2/bin/f", "hi")])).await;
    let two = publish("two.tar", tar(&[(Regular, "a", ""), (Regular, "b", "")])).await;
    assert!(matches!(site.refusal(to_file(&two, "local/x")).await, Cause::Content(_)));
    assert!(matches!(site.refusal(artifact(format!("{url}.tar//other"))).await, Cause::Content(_)));
    site.fetch(artifact(format!("{url}//app-*/bin?archive=tar"))).await.unwrap();
    site.fetch(to_file(format!("{url}.tar"), "local/one")).await.unwrap();
    site.fetch(artifact(format!("{url}.tar?archive=false"))).await.unwrap();
    assert_eq!([site.read("f"), site.read("one")], ["hi", "hi"]);
    site.fetch(artifact(format!("{url}.zip?archive=true"))).await.unwrap();
    assert!(site.read("a.tar").starts_with("app-1.2") && site.read("a.zip").starts_with("app-1.2"));
}
