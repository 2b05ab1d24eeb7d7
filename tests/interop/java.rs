//! The `java` driver, with the machine's JDK.

use std::process::Command;

use yurta_testkit::{batch, run, text};

const SOURCE: &str = r#"public class Hello {
  public static void main(String[] args) {
    System.out.println(System.getProperty("word") + " " + args[0] + " " + System.getProperty("user.name"));
  }
}"#;

#[test]
fn a_jar_and_a_class_run_as_nobody_in_a_root_of_their_own() {
    let setup = crate::agent();
    let folder = setup.dir().join("app");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("Hello.java"), SOURCE).unwrap();
    let build = "javac Hello.java && jar cfe hello.jar Hello Hello.class";
    run(Command::new("sh").args(["-c", build]).current_dir(&folder), "").exits(0);
    let volume = format!("host_volume \"app\" {{ path = {folder:?} }}");
    let agent = setup
        .config(&format!("client {{\noptions = {{ \"driver.allowlist\" = \"java\" }}\n{volume}\n}}"))
        .start();
    agent.wait_for_node();
    let node = agent.api.get(&format!("/v1/node/{}", text(&agent.api.get("/v1/nodes")[0]["ID"])));
    assert!(text(&node["Attributes"]["driver.java.version"]).starts_with(char::is_numeric), "{node}");

    for (name, what) in
        [("jar", "jar_path = \"app/hello.jar\""), ("class", "class = \"Hello\"\nclass_path = \"/app\"")]
    {
        let group = format!(
            r#"volume "app" {{
              type   = "host"
              source = "app"
            }}
            task "main" {{
              driver = "java"
              config {{
                {what}
                jvm_options = ["-Dword=hello"]
                args        = ["${{NOMAD_TASK_DIR}}"]
              }}
              volume_mount {{
                volume      = "app"
                destination = "/app"
              }}
            }}"#
        );
        agent.submit(&batch(name, &group));
        agent.wait_file(
            &agent.wait_alloc(name, "complete"),
            "alloc/logs/main.stdout.0",
            "hello /local nobody\n",
        );
    }
}
