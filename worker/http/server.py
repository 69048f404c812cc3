"""From a config to a listening server, and back to a clean exit."""

import gc
import signal
import socket
from pathlib import Path

import structlog
import uvicorn
from starlette.types import ASGIApp

from features.errors import FlaglineError
from worker.config.serve import ServeConfig
from worker.http.access import is_loopback
from worker.http.app import create_app
from worker.http.connections import Clients, Connection
from worker.monitoring.logs import configure_logging
from worker.reload import Reloader
from worker.web.listening import listen

log = structlog.get_logger()


def serve(
    config_path: Path | None, model_path: Path | None, host: str | None, port: int | None
) -> None:
    """Serve until SIGTERM or Ctrl-C. `host` and `port` override the config's."""
    reloader = Reloader(config_path, model_path)
    config = reloader.current().config
    configure_logging(config.log)
    with _listen(config.serve, host, port) as listener:
        address, port = listener.getsockname()[:2]
        reloader.warm_up()
        server = create_server(create_app(reloader), config.serve)
        # uvicorn passes a signal on after stopping, which would make the exit status a failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        name = f"[{address}]" if ":" in address else address
        log.info("serving", url=f"http://{name}:{port}/", model=reloader.current().model.id)
        gc.freeze()  # a full collection over Numba's objects would stall every waiting request
        server.run([listener])
    log.info("stopped")


def create_server(app: ASGIApp, settings: ServeConfig) -> uvicorn.Server:
    """uvicorn as we run it. It picks uvloop where that is installed."""

    class OurConnection(Connection):
        clients = Clients(settings.max_body_bytes)

    config = uvicorn.Config(
        app,
        http=OurConnection,
        log_config=None,
        access_log=False,  # its lines would hold `?key=`
        proxy_headers=False,
        server_header=False,
        ws="none",
        # Longer than load balancers keep an idle connection, or they send into a closing one.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=15,
    )
    return uvicorn.Server(config)


def _listen(config: ServeConfig, host: str | None, port: int | None) -> socket.socket:
    host, port = host or config.host, config.port if port is None else port

    def check(address: str) -> None:
        if not (config.api_keys or is_loopback(address)):
            raise FlaglineError(
                f"refusing to listen on {host} without API keys, since other machines could call; "
                "set serve.api_keys or FLAGLINE_SERVE__API_KEYS"
            )

    return listen(host, port, check)
