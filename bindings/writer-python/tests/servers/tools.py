"""The tools of both test servers. `calls.json` lists a call of each."""

import anyio
from auditline import get_current_run


def add_tools(server, tool_error):
    @server.tool()
    async def echo(text: str, auditline_probe: object = None) -> str:
        return text

    @server.tool()
    async def fail(auditline_probe: object = None) -> str:
        raise tool_error("the table does not exist")

    @server.tool()
    async def guard(command: str, auditline_probe: object = None) -> str:
        findings = [{"line": 1, "type": "command", "content": command}]
        await get_current_run().security_async(
            "blocked", stage="guard", risk_type="shell_command", findings=findings
        )
        raise tool_error("the command is not allowed")

    # Both SDKs call a synchronous tool on a worker thread.
    @server.tool()
    def store_source(auditline_probe: object = None) -> str:
        return get_current_run().snapshot(__file__).sha256

    @server.tool()
    async def slow(auditline_probe: object = None) -> str:
        await anyio.sleep(1.1)
        return "done"
