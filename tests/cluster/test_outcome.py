"""A passing verdict applies to one run, and to the deployment that the run measured."""

from tests.cluster.kube import LONG_RUNNING_STAGES, make_task, suspend_operator, wait_until

SLO = {"minSuccessPercent": 100}


def test_kubectl_wait_for_rerun_does_not_match_previous_run(namespace):
    namespace.deploy_simulator()
    namespace.apply(make_task(slo=SLO))
    assert namespace.has_passed()
    first_run = namespace.get_status()["run"]
    wait_for_rerun = ("wait", "benchmarktask/task", "--for=jsonpath={.status.rerun}=second")
    with suspend_operator():
        namespace.patch_spec(rerun="second")
        assert (
            "timed out"
            in namespace.run_kubectl(*wait_for_rerun, "--timeout=1s", check=False).stderr
        )
        for condition_name in ("Reconciling=false", "Ready"):
            arguments = ("benchmarktask/task", f"--for=condition={condition_name}", "--timeout=1s")
            assert "timed out" in namespace.run_kubectl("wait", *arguments, check=False).stderr
    namespace.run_kubectl(*wait_for_rerun, "--timeout=120s")
    assert namespace.has_passed()
    assert [previous_run["run"] for previous_run in namespace.get_status()["history"]] == [
        first_run
    ]


def test_scaling_keeps_verdict_and_rollout_invalidates_it(namespace):
    namespace.deploy_simulator()
    namespace.apply(make_task("ended", slo=SLO))
    assert namespace.has_passed("ended")
    namespace.apply(make_task("running", stages=LONG_RUNNING_STAGES, slo=SLO))
    namespace.wait_for_load("running")

    namespace.run_kubectl("scale", "deployment/sim", "--replicas=3")
    namespace.run_kubectl("rollout", "status", "deployment/sim", "--timeout=120s")
    assert namespace.has_passed("ended")
    assert namespace.wait_for_load("running")["heartbeatTime"]

    namespace.run_kubectl("rollout", "restart", "deployment/sim")
    assert not namespace.has_passed("running")
    status = namespace.get_status("running")
    assert status["reason"] == "TargetChanged"
    assert status["results"][0]["replicas"] == 1
    assert status["results"][1]["replicas"] >= 3  # The rollout can add a surge pod.
    namespace.wait_for_status(
        lambda status: status["reason"] == "TargetChanged", "ended", timeout_seconds=30
    )

    namespace.run_kubectl("scale", "deployment/sim", "--replicas=0")
    wait_until(lambda: not namespace.list_objects("pods", "app=sim"), "the simulator to stop")
    assert not namespace.has_passed("ended")


def test_baseline_cycle_fails_both_tasks(namespace):
    namespace.apply(make_task("a", baseline={"task": "b"}), make_task("b", baseline={"task": "a"}))
    for name, cycle in (("a", "a -> b -> a"), ("b", "b -> a -> b")):
        assert not namespace.has_passed(name)
        status = namespace.get_status(name)
        assert status["reason"] == "BaselineCycle"
        assert cycle in status["message"]
