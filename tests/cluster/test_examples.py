"""The manual's cluster quickstart."""

from tests.cluster.kube import IMAGE, REPOSITORY_ROOT

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"


def test_quickstart_measures_example_simulator(namespace):
    simulator = (EXAMPLES_DIRECTORY / "simulator.yaml").read_text().replace("IMAGE", IMAGE)
    namespace.run_kubectl("apply", "--filename", "-", stdin=simulator)
    namespace.run_kubectl("apply", "--filename", str(EXAMPLES_DIRECTORY / "quickstart.yaml"))
    step_results = namespace.wait_for_completion("quickstart")["results"]
    assert [step_result["requests"]["succeeded"] for step_result in step_results] == [120, 320, 320]
