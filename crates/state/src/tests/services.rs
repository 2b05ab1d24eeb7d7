use super::*;

fn offering(id: AllocId, tag: &str, names: &[&str]) -> Op {
    let service = |name: &&str| ServiceRegistration {
        id: format!("{id}-{name}"),
        service_name: (*name).into(),
        namespace: "not-its-own".into(),
        tags: vec![tag.into()],
        ..ServiceRegistration::default()
    };
    let services = names.iter().map(service).collect();
    let report = AllocReport { id, client_status: ClientStatus::Running, services, ..AllocReport::default() };
    Op::ReportAllocs { node: NODE, reports: vec![report] }
}

fn catalog(cluster: &Cluster, name: Option<&str>) -> Vec<String> {
    let instances = cluster.state.instances(DEFAULT_NAMESPACE, name);
    instances.map(|service| format!("{}:{}", service.service_name, service.tags.concat())).collect()
}

#[test]
fn the_catalog_is_what_the_node_last_reported() {
    let mut cluster = Cluster::new();
    let alloc = cluster.launch(job("web", 1));
    cluster.write(offering(alloc, "v1", &["api", "api-admin"]));
    assert_eq!(catalog(&cluster, Some("api")), ["api:v1"]);
    assert_eq!(cluster.write(offering(alloc, "v1", &["api", "api-admin"])).changes, []);
    cluster.write(offering(alloc, "v2", &["api", "ui"]));
    assert_eq!(catalog(&cluster, None), ["api:v2", "ui:v2"]);
}

#[test]
fn a_lost_allocation_leaves_the_catalog_and_cannot_come_back() {
    let mut cluster = Cluster::new();
    let alloc = cluster.launch(job("web", 1));
    cluster.write(offering(alloc, "v1", &["api"]));
    let lost = Stop { client_status: Some(ClientStatus::Lost), ..stopping(alloc) };
    cluster.write(Op::ApplyPlan(Plan { stop: vec![lost], ..cluster.plan("web") }.into()));
    cluster.write(offering(alloc, "v1", &["api"]));
    assert!(cluster.state.services().is_empty());
}

#[test]
fn an_allocation_cannot_take_over_the_instance_of_another() {
    let mut cluster = Cluster::new();
    let owner = cluster.launch(job("web", 1));
    cluster.write(register(job("other", 1)));
    let other = cluster.new_alloc("other", 100, None);
    cluster.write(cluster.placing(other.clone()));
    cluster.write(offering(owner, "real", &["api"]));
    let mut posing = offering(owner, "false", &["api"]);
    if let Op::ReportAllocs { reports, .. } = &mut posing {
        reports[0].id = other.id;
    }
    cluster.write(posing);
    assert_eq!(catalog(&cluster, None), ["api:real"]);
}
