import asyncio

from aiohttp import web

from benchtask.coordinator.messages import WorkerReport
from benchtask_operator.instance.channel import FINAL_REPORT_TIMEOUT_SECONDS, ConfigMapChannel
from benchtask_operator.protocol.control_state import REPORT_KEY
from tests.operator.api_server import build_status_response, serve_api

FINAL_REPORT = WorkerReport(run="1", state="done", step_number=1)


async def send_after_close(api):
    channel = ConfigMapChannel(
        api,
        namespace="team",
        control_name="orders",
        report_name="report",
        pod_uid="pod",
        heartbeat_timeout_seconds=300,
    )
    channel.close()
    await channel.send_report(FINAL_REPORT)


async def test_closed_channel_delivers_final_report():
    metadata = {"name": "report", "namespace": "team", "resourceVersion": "1"}
    failures = [build_status_response(503, "ServiceUnavailable")]
    stored_data = {}

    async def handle_request(request):
        if failures:
            return failures.pop()
        if request.method == "PATCH":
            stored_data.update((await request.json())["data"])
        return web.json_response({"metadata": metadata})

    async with serve_api(handle_request) as api:
        await send_after_close(api)
    assert WorkerReport.model_validate_json(stored_data[REPORT_KEY]) == FINAL_REPORT


async def test_closed_channel_does_not_retry_deleted_config_map():
    methods = []

    async def handle_request(request):
        methods.append(request.method)
        return build_status_response(404, "NotFound")

    async with serve_api(handle_request) as api:
        await asyncio.wait_for(send_after_close(api), FINAL_REPORT_TIMEOUT_SECONDS)
    assert methods == ["GET"]
