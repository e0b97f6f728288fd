from tests.cluster.kube import (
    OPERATOR_NAMESPACE,
    RELEASE,
    make_task,
    run_kubectl,
    wait_until,
)

SERVICE = f"{RELEASE}-metrics"


def scrape_metrics():
    path = f"/api/v1/namespaces/{OPERATOR_NAMESPACE}/services/{SERVICE}:metrics/proxy/metrics"
    return run_kubectl("get", "--raw", path, check=False).stdout


def test_task_metrics_are_exported_until_task_is_deleted(namespace):
    namespace.deploy_simulator()
    namespace.apply(make_task(slo={"minSuccessPercent": 100}))
    slo_met_sample = f'benchtask_task_slo_met{{namespace="{namespace.name}",task="task"}} 1.0'
    wait_until(lambda: slo_met_sample in scrape_metrics(), scrape_metrics)
    namespace.run_kubectl("delete", "benchmarktask", "task")
    wait_until(lambda: (text := scrape_metrics()) and namespace.name not in text, scrape_metrics)
