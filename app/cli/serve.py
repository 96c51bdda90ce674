"""`sherlock-infer serve`."""

from sherlock_infer.app.cli.options import expand
from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.connection import EngineOptions


@expand("settings", ServerSettings, "Server")
@expand("options", EngineOptions, "Engine")
def serve(settings: ServerSettings, options: EngineOptions) -> None:
    """Serve the OpenAI-compatible API and the playground."""
    from sherlock_infer.app.server.process import run_server

    run_server(settings, options)
