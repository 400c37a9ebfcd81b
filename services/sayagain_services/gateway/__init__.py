"""The HTTP and WebSocket API, and the web console. It holds no state: any number may share one Redis."""


def run(redis_url: str) -> None:
    """Serve until SIGTERM or SIGINT."""
    from sayagain_services.gateway.config import Config
    from sayagain_services.gateway.server import serve

    serve(redis_url, Config.from_env())
