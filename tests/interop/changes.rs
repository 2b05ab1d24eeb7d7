//! Edits of a job that runs as a container.

use yurta_testkit::service;

use crate::docker::{container, containers, docker_agent};
use crate::images::Image;

#[test]
fn adding_meta_anywhere_leaves_a_pinned_container_running() {
    let (image, agent) = (Image::new("yurta-test-meta"), docker_agent());
    let task = container(&image, "exec httpd -f -p 8080 -h /etc", "ports = [\"http\"]", "");
    let network = "network {\nport \"http\" { to = 8080 }\n}";
    let offer = "service {\nname = \"web\"\nprovider = \"nomad\"\nport = \"http\"\n}";
    let mut job = service("shop", &format!("{network}\n{offer}\n{task}"));
    agent.deploy(&job);
    let alloc = agent.wait_alloc("shop", "running");
    let running =
        || containers(&alloc).iter().map(|it| (it["Id"].clone(), it["State"].clone())).collect::<Vec<_>>();
    let before = running();
    assert_eq!(before[0].1["Running"], true);

    for (version, block) in (1..).zip(["job", "group", "task"]) {
        let body =
            job.find(&format!("{block} \"")).and_then(|at| Some(at + job[at..].find('\n')? + 1)).unwrap();
        job.insert_str(body, &format!("meta {{\n{block}_owner = \"ann\"\n}}\n"));
        agent.deploy(&job);
        assert_eq!(agent.api.get(&format!("/v1/allocation/{alloc}"))["Job"]["Version"], version);
        assert_eq!(running(), before, "after adding meta to the {block}");
        assert_eq!(agent.api.get("/v1/service/web")[0]["AllocID"], alloc);
    }
}
