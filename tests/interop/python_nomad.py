"""Calls every method of the python-nomad client, against a new agent with ACLs on at NOMAD_ADDR."""

import base64
import json
import os
import time

import nomad
from nomad.api import exceptions

ADDRESS = os.environ["NOMAD_ADDR"]
TASK = """
task "main" {
  driver = "raw_exec"
  config {
    command = "/bin/sh"
    args    = ["-c", "trap 'echo hup' HUP; echo hello; echo gone > local/once; while :; do sleep 0.1; done"]
  }
  env { ROUND = "1" }
  resources {
    cpu    = 20
    memory = 32
  }
}
"""
WEB = """
update {
  canary       = 1
  health_check = "manual"
}
group "app" {
  scaling {
    max = 3
  }
  %s
}
"""


def wait_for(probe):
    deadline = time.monotonic() + 60
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting at line {probe.__code__.co_firstlineno}"
        time.sleep(0.05)
    return found


def refusal(kind, call, *args, **options):
    try:
        call(*args, **options)
    except kind as error:
        return error.nomad_resp
    raise AssertionError(f"{call.__name__} raised no {kind.__name__}")


def parse(api, name, body):
    return {"Job": api.jobs.parse(f'job "{name}" {{\n{body}\n}}', canonicalize=True)}


def running(api, version):
    allocs = api.job.get_allocations("web")
    return [it["ID"] for it in allocs if it["ClientStatus"] == "running" and it["JobVersion"] == version]


def access(api):
    api.acl.create_policy("look", {"Name": "look", "Rules": 'node { policy = "read" }'})
    api.acl.update_policy("look", {**api.acl.get_policy("look"), "Description": "nodes"})
    assert [it["Description"] for it in api.acl.get_policies()] == ["nodes"]
    token = api.acl.create_token({"Name": "a", "Type": "client", "Policies": ["look"], "Global": False})
    accessor, other = token["AccessorID"], nomad.Nomad(address=ADDRESS, token=token["SecretID"])
    assert api.acl.update_token(accessor, {**token, "Name": "b"})["Name"] == "b"
    assert other.acl.get_self_token() == api.acl.get_token(accessor) and len(api.acl.get_tokens()) == 2
    refusal(exceptions.URLNotAuthorizedNomadException, other.jobs.get_jobs)
    assert api.acl.delete_token(accessor) and api.acl.delete_policy("look")


def servers(api):
    member = api.agent.get_members()["Members"][0]
    assert api.agent.get_agent()["member"]["Name"] == member["Name"]
    leader = api.status.leader.get_leader()
    assert (
        leader in api.status.peers and leader in api.agent.get_servers() and list(api.regions) == ["global"]
    )
    assert api.operator.get_configuration(stale=True)["Servers"][0]["Leader"]
    assert api.agent.join_agent(["127.0.0.1:1"])["num_joined"] == 0
    for call, argument in [
        (api.operator.delete_peer, "127.0.0.1:1"),
        (api.agent.force_leave, "nobody"),
        (api.agent.update_servers, ["127.0.0.1:1"]),
    ]:
        assert refusal(exceptions.BaseNomadException, call, argument).status_code < 500
    assert api.metrics.get_metrics()["Gauges"]
    assert api.system.reconcile_summaries() and api.system.initiate_garbage_collection()
    for call, arguments in [
        (api.sentinel.get_policies, []),
        (api.sentinel.get_policy, ["p"]),
        (api.sentinel.create_policy, ["p", {}]),
        (api.sentinel.update_policy, ["p", {}]),
        (api.sentinel.delete_policy, ["p"]),
    ]:
        assert refusal(exceptions.BaseNomadException, call, *arguments).status_code == 501


def scopes(api):
    api.namespace.create_namespace({"Name": "shop"})
    api.namespace.update_namespace("shop", {**api.namespace.get_namespace("shop"), "Description": "d"})
    assert "shop" in api.namespaces and api.namespaces.get_namespaces(prefix="sh")[0]["Description"] == "d"
    made = api.variable.create_variable("a/b", {"Items": {"k": "v"}}, namespace="shop", cas=0)
    refusal(exceptions.VariableConflict, api.variable.create_variable, "a/b", made, namespace="shop", cas=0)
    assert api.variable.get_variable("a/b", namespace="shop")["Items"] == {"k": "v"}
    assert [it["Path"] for it in api.variables.get_variables("a", namespace="shop")] == ["a/b"]
    api.variable.delete_variable("a/b", namespace="shop", cas=made["ModifyIndex"])
    api.namespace.delete_namespace("shop")
    assert "shop" not in api.namespace and "a/b" not in api.variable


def rollouts(api):
    stream, stop, events = api.event.stream.get_stream(index=1, topic={"Job": "web"})
    stream.daemon = True
    stream.start()
    job = parse(api, "web", WEB % TASK)
    assert not api.validate.validate_job(job).json()["Error"]
    assert api.job.plan_job("web", job, diff=True)["Diff"]["Type"] == "Added"
    evaluation = api.jobs.register_job(job)["EvalID"]
    assert events.get(timeout=60)["Events"][0]["Key"] == "web"
    stop.set()
    first, deployment = wait_for(lambda: running(api, 0)), api.job.get_deployment("web")["ID"]
    assert [it["ID"] for it in api.evaluation.get_allocations(evaluation)] == first
    assert api.evaluation.get_evaluation(evaluation)["JobID"] == "web" and evaluation in api.evaluations
    assert api.evaluations.get_evaluations(evaluation[:8]) and api.job.get_evaluations("web")
    assert [it["ID"] for it in api.deployment.get_deployment_allocations(deployment)] == first
    for pause, status in [(True, "paused"), (False, "running")]:
        api.deployment.pause_deployment(deployment, pause)
        assert api.deployment.get_deployment(deployment)["Status"] == status
    api.deployment.deployment_allocation_health(deployment, first)
    wait_for(lambda: api.deployments[deployment]["Status"] == "successful")

    for version, promote in enumerate(
        [
            api.deployment.promote_deployment_all,
            lambda it: api.deployment.promote_deployment_groups(it, ["app"]),
        ],
        1,
    ):
        job["Job"]["TaskGroups"][0]["Tasks"][0]["Env"]["ROUND"] += "1"
        api.job.register_job("web", job)
        canary = wait_for(lambda version=version: running(api, version))
        deployment = api.job.get_deployment("web")["ID"]
        api.deployment.deployment_allocation_health(deployment, canary)
        promote(deployment)
        wait_for(lambda it=deployment: api.deployment[it]["Status"] == "successful")

    api.job.stable_job("web", 0, False)
    assert [it["Stable"] for it in api.job.get_versions("web")["Versions"]][-1] is False
    api.job.revert_job("web", 0, enforce_prior_version=2)
    wait_for(lambda: running(api, 3))
    api.deployment.fail_deployment(api.job.get_deployment("web")["ID"])
    assert len(api.job.get_deployments("web")) == len(api.deployments.get_deployments()) == 4
    assert api.job.evaluate_job("web")["EvalID"] and "app" in api.job.get_summary("web")["Summary"]
    assert api.job.get_job("web")["Version"] == 3 and "web" in api.jobs and "other" not in api.job
    assert api.jobs.get_jobs(prefix="w", filter_='Type == "service"', meta=True)[0]["ID"] == "web"
    policy = api.scaling.get_scaling_policies(job="web", type_="horizontal")[0]
    assert api.scaling.get_scaling_policy(policy["ID"])["Max"] == 3
    assert api.search.search("we", "jobs")["Matches"]["jobs"] == ["web"]
    assert api.search.fuzzy_search("eb", "jobs")["Matches"]["jobs"][0]["ID"] == "web"


def tasks(api):
    alloc, client, out = running(api, 2)[0], api.client, "alloc/logs/main.stdout.0"
    assert api.allocation.get_allocation(alloc)["JobID"] == "web" and len(api.allocations) >= 4
    listed = api.allocations.get_allocations(
        prefix=alloc[:8], resources=True, task_states=False, reverse=True
    )
    assert listed[0]["AllocatedResources"] and not listed[0]["TaskStates"]
    wait_for(lambda: client.cat.read_file(alloc, out) == "hello\n")
    assert "once" in [it["Name"] for it in client.ls.list_files(alloc, "main/local")]
    assert client.stat.stat_file(alloc, out)["Size"] == 6
    assert client.read_at.read_file_offset(alloc, 1, 3, out) == "ell"
    assert (
        base64.b64decode(json.loads(client.stream_logs.stream(alloc, "main", "stdout"))["Data"]) == b"hello\n"
    )
    refusal(exceptions.BaseNomadException, client.stream_file.stream, alloc, 0, "start", "absent")
    assert "main" in client.allocation.read_allocation_stats(alloc)["Tasks"]
    client.allocation.signal_allocation(alloc, "SIGHUP")
    wait_for(lambda: "hup" in client.stream_logs.stream(alloc, "main", "stdout", plain=True))
    client.allocation.restart_allocation(alloc)
    wait_for(lambda: client.cat.read_file(alloc, out).count("hello") == 2)
    assert api.allocation.stop_allocation(alloc)["EvalID"]
    wait_for(lambda: api.allocation[alloc]["ClientStatus"] == "complete")
    client.gc_allocation.garbage_collect(alloc)
    client.gc_all_allocations.garbage_collect()


def children(api):
    batch = f'type = "batch"\n{TASK}\n'
    api.jobs.register_job(parse(api, "cron", batch + 'periodic {\ncrons = ["0 0 29 2 *"]\n}'))
    assert api.job.periodic_job("cron")["EvalID"]
    api.jobs.register_job(parse(api, "work", batch + 'parameterized {\nmeta_required = ["k"]\n}'))
    child = api.job.dispatch_job("work", "aGk=", {"k": "v"}, "one")["DispatchedJobID"]
    assert child.startswith("work/dispatch-one-") and api.job[child]["Meta"] == {"k": "v"}
    for job in api.jobs:
        api.job.deregister_job(job["ID"], eval_priority=60, global_=False, purge=True)
    assert len(api.jobs) == 0
    wait_for(lambda: all(it["ClientStatus"] not in ("pending", "running") for it in api.allocations))


def nodes(api):
    listed = api.nodes.get_nodes(resources=True, os=True, per_page=1)[0]
    node = listed["ID"]
    assert listed["NodeResources"] and listed["Attributes"]["os.name"] and node in api.nodes
    assert api.client.stats.read_stats(node)["Memory"]["Total"] > 0
    assert all(it["NodeID"] == node for it in api.node.get_allocations(node))
    assert "EvalIDs" in api.node.evaluate_node(node)
    api.node.eligible_node(node, ineligible=True)
    assert api.node.get_node(node)["SchedulingEligibility"] == "ineligible"
    api.node.drain_node_with_spec(node, {"Deadline": -1})
    wait_for(lambda: api.node[node]["LastDrain"]["Status"] == "complete")
    api.node.drain_node_with_spec(node, {}, mark_eligible=True)
    assert api.node[node]["SchedulingEligibility"] == "eligible"
    # This form went with Nomad 1.1.
    refusal(exceptions.BadRequestNomadException, api.node.drain_node, node, True)
    assert api.node.purge_node(node)["NodeModifyIndex"]


secret = nomad.Nomad(address=ADDRESS).acl.generate_bootstrap()["SecretID"]
print(secret, flush=True)
manager = nomad.Nomad(address=ADDRESS, token=secret, timeout=60)
wait_for(lambda: any(node["Status"] == "ready" for node in manager.nodes))
for part in [access, servers, scopes, rollouts, tasks, children, nodes]:
    part(manager)
