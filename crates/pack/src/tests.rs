use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use yurta_hcl::{Inputs, Style};
use yurta_template::PackHost;

use super::*;
use crate::load::NO_HOST;

struct Host;

impl PackHost for Host {
    fn environment(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::UNIX_EPOCH
    }

    fn seed(&self) -> [u8; 32] {
        [0; 32]
    }

    fn file(&self, path: &str) -> std::result::Result<Vec<u8>, String> {
        Ok(format!("in {path}").into())
    }

    fn api(&self, segments: &[&str], _: &[(&'static str, &str)]) -> std::result::Result<Json, String> {
        Ok(json!(segments))
    }
}

const VARIABLES: &str = r#"
variable "tags" { default = ["a"] }
variable "size" {
  type    = object({ cpu = number })
  default = { cpu = 100 }
  validation {
    condition     = var.size.cpu > 0
    error_message = "Give it some CPU."
  }
}"#;

/// The pack `shop`, which depends on `cache` under the alias `fast`, with more files.
fn shop(files: &[(&str, &str)]) -> TempDir {
    let base = [
        ("metadata.hcl", "pack { name = \"shop\" }\ndependency \"cache\" { alias = \"fast\" }"),
        ("variables.hcl", VARIABLES),
        ("deps/cache/metadata.hcl", "pack { name = \"cache\" }"),
        ("deps/cache/variables.hcl", "variable \"port\" { default = 1 }"),
    ];
    folder(base.iter().chain(files).copied())
}

fn folder<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

/// The name and the text of each file, once the jobs among them have been found valid.
fn render(folder: &Path, overrides: &Overrides) -> std::result::Result<Vec<(String, String)>, String> {
    let attempt = || {
        let mut pack = Pack::load(folder, Style::Plain)?;
        let values = pack.values(overrides)?;
        let rendered = pack.render(&values, &[Role::Job, Role::Auxiliary, Role::Outputs], &Host)?;
        pack.jobs(&rendered, &Inputs::default(), &NO_HOST)?;
        Ok(rendered.iter().map(|file| (file.name.clone(), file.text().to_owned())).collect())
    };
    attempt().map_err(|error: Error| error.to_string())
}

#[track_caller]
fn output(template: &str) -> String {
    render(shop(&[("templates/out.tpl", template)]).path(), &Overrides::default()).unwrap().remove(0).1
}

#[test]
fn both_syntaxes_read_variables_metadata_and_dependencies() {
    let current =
        r#"[[ var "size.cpu" . ]] [[ meta "pack.name" . ]] [[ var "port" .fast ]] [[ var "nothing" . ]]."#;
    let older = "[[ .my.size.cpu ]] [[ .nomad_pack.pack.name ]] [[ .fast.port ]] [[ .shop.nothing ]].";
    assert_eq!([current, older].map(output), ["100 shop 1 ."; 2]);
}

#[test]
fn the_functions_of_sprig_and_of_packs_need_no_prefix() {
    let template = r#"[[ append (var "tags" .) "b\"" | toStringList ]] [[ fileContents "f" | upper ]] [[ nomadRegions ]]
[[- range $alias, $pack := deps . ]] [[ $alias ]]=[[ meta "pack.name" $pack ]][[ end ]] [[ tpl "[[ len (vars .) ]]" . ]]"#;
    assert_eq!(output(template), r#"["a", "b\""] IN F [regions] fast=cache 2"#);
}

#[test]
fn a_text_that_is_run_as_a_template_may_define_none() {
    let pack = shop(&[("templates/a.tpl", r#"[[ tpl `[[ define "x" ]]y[[ end ]]` . ]]"#)]);
    let refusal = render(pack.path(), &Overrides::default()).unwrap_err();
    assert!(refusal.contains(r#"cannot define "x""#), "{refusal}");
}

#[test]
fn helpers_are_shared_and_a_packs_own_win() {
    let pack = shop(&[
        ("templates/_h.tpl", r#"[[ define "who" ]]shop[[ end ]]"#),
        ("templates/a.tpl", r#"[[ template "who" . ]] [[ template "port" .fast ]]"#),
        ("templates/off.nomad.tpl", "[[ if false ]]job[[ end ]]\n"),
        (
            "deps/cache/templates/_h.tpl",
            r#"[[ define "who" ]]cache[[ end ]][[ define "port" ]][[ var "port" . ]][[ end ]]"#,
        ),
        ("deps/cache/templates/b.tpl", r#"[[ template "who" . ]]"#),
    ]);
    assert_eq!(
        render(pack.path(), &Overrides::default()),
        Ok(pairs(&[("shop/fast/b", "cache"), ("shop/a", "shop 1")]))
    );
}

#[test]
fn a_flag_beats_a_file_which_beats_the_environment() {
    let template = r#"[[ var "tags" . ]] [[ var "size.cpu" . ]] [[ var "port" .fast ]]"#;
    let pack = shop(&[
        ("templates/a.tpl", template),
        ("v.hcl", "\u{feff}fast.port = 2\r\nshop.size = { cpu = 2 }\r\n"),
    ]);
    let overrides = Overrides {
        environment: pairs(&[
            ("NOMAD_PACK_VAR_tags", "[1, 2]"),
            ("NOMAD_PACK_VAR_size", "{cpu=1}"),
            ("NOMAD_PACK_VAR_x", ""),
        ]),
        files: vec![pack.path().join("v.hcl")],
        flags: pairs(&[("fast.port", "3")]),
        ..Overrides::default()
    };
    assert_eq!(render(pack.path(), &overrides).unwrap()[0].1, "[1 2] 2 3");
}

#[test]
fn a_variable_must_be_declared_set_and_valid() {
    let error = |pack: &TempDir, flags| {
        render(pack.path(), &Overrides { flags: pairs(flags), ..Overrides::default() }).unwrap_err()
    };
    assert!(error(&shop(&[]), &[("fast.prot", "1")]).contains("did you mean `fast.port`?"));
    assert!(error(&shop(&[]), &[("size", "{cpu=0}")]).contains("Give it some CPU."));
    let required = shop(&[("variables.hcl", "variable \"key\" {}")]);
    assert!(error(&required, &[]).contains("the variable `key` has no value"));
    let lenient = Overrides {
        flags: pairs(&[("x", "1")]),
        ignore_undeclared: true,
        allow_unset: true,
        ..Overrides::default()
    };
    assert_eq!(render(required.path(), &lenient), Ok(vec![]));
}

#[test]
fn a_default_is_taken_as_written_and_the_later_declaration_counts() {
    let variables = "variable \"a\" {}\nvariable \"a\" {\ntype = object({ b = string })\ndefault = {}\n}";
    let pack = shop(&[("variables.hcl", variables), ("templates/a.tpl", r#"[[ len (var "a" .) ]]"#)]);
    assert_eq!(render(pack.path(), &Overrides::default()).unwrap()[0].1, "0");
}

#[test]
fn a_mistake_is_shown_in_the_template_that_made_it() {
    let error = |job: &str| {
        let helper = "[[ define \"h\" ]]\n[[/* a\nb */]]\n  prority = 1\n[[ end ]]";
        let pack = shop(&[("templates/_h.tpl", helper), ("templates/j.nomad.tpl", job)]);
        render(pack.path(), &Overrides::default()).unwrap_err()
    };
    for (job, place) in [
        ("\n\n[[ uper 1 ]]", "j.nomad.tpl:3:4"),
        ("\n[[ must_var \"tag\" . ]]", "j.nomad.tpl:2:4"),
        ("job \"a\" {\n[[ template \"h\" . ]]\n}", "_h.tpl:4:3"),
        ("job \"a\" {\n[[ repeat 9 \"\\n\" -]]\n  typo = 1\n}", "j.nomad.tpl:3:3"),
        ("job \"a\" {\n  priority = [[ var \"tags\" . ]]\n}", "j.nomad.tpl:2:17"),
    ] {
        assert!(error(job).contains(place), "{}", error(job));
    }
    assert!(error("[[ uper 1 ]]").contains("did you mean `upper`?"));
}

#[test]
fn a_pack_that_depends_on_itself_is_refused() {
    let pack = folder([("metadata.hcl", "pack { name = \"a\" }\ndependency \"a\" { source = \".\" }")]);
    assert!(render(pack.path(), &Overrides::default()).unwrap_err().contains("depends on itself"));
}

#[test]
fn a_generated_pack_and_its_generated_variable_file_work() {
    let files = new_pack("fresh").unwrap();
    let parent = folder(files.iter().map(|(path, text)| (path.as_str(), text.as_str())));
    let (root, file) = (parent.path().join("fresh"), parent.path().join("v.hcl"));
    let values = Pack::load(&root, Style::Plain).unwrap().values(&Overrides::default()).unwrap();
    std::fs::write(&file, variable_file(&values.variables).replace("# count = 1", "count = 7")).unwrap();
    let rendered = render(&root, &Overrides { files: vec![file], ..Overrides::default() }).unwrap();
    assert!(rendered[0].0 == "fresh/fresh.nomad" && rendered[0].1.contains("count = 7"));
}

#[test]
fn a_pack_in_another_folder_is_recognised_only_by_its_own_jobs() {
    let at = |pack, folder, name| Deployment::of_folder(pack, Path::new(folder), name);
    let name_after = |live: Deployment| {
        let mut moved = at("shop", "/builds/2", None);
        moved.recognise(&[live.stamp]);
        moved.stamp.deployment
    };
    assert_eq!(name_after(at("shop", "/builds/1", None)), "1");
    assert_eq!(name_after(at("shop", "/builds/1", Some("prod"))), "2");
    assert_eq!(name_after(at("other", "/builds/1", None)), "2");
}
