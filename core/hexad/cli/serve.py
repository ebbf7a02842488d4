"""`hexad serve`: start the BentoML services and the gateway, and stop them together."""

import time
from argparse import Namespace
from importlib.util import find_spec

from hexad import registry
from hexad.errors import BadInput, HexadError, Unavailable, needs
from hexad.progress import say
from hexad.runtime import choose_device
from hexad.serving.processes import Processes, address, free_ports
from hexad.settings import Settings, settings

LOOPBACK = "127.0.0.1"


def serve(arguments: Namespace) -> int:
    with needs("serve"):
        for library in ("uvloop", "aiohttp", "tritonclient", "bentoml"):
            if not find_spec(library):
                raise ModuleNotFoundError(name=library)
    config = settings()
    if arguments.no_gateway and len(arguments.services) != 1:
        raise BadInput("--no-gateway runs one service; name it")
    gateway_alone = bool(config.upstreams) and not arguments.no_gateway
    services = [] if gateway_alone and not arguments.services else _installed(arguments.services)
    if services:
        choose_device(config.device)
    try:
        with Processes() as processes:
            if arguments.no_gateway:
                ((host, port),) = free_ports([(config.host, config.port)])
                processes.start("services", services[0], host, port)
                urls = [f"{services[0]}  http://{address(host, port)}"]
            else:
                urls = _start_with_gateway(processes, services, config)
            processes.wait_until_ready()
            print("Hexad is ready. Ctrl-C stops it.", *urls, sep="\n  ", flush=True)
            while True:
                processes.check()
                time.sleep(0.5)
    except KeyboardInterrupt:
        return 0


def _start_with_gateway(processes: Processes, services: list[str], config: Settings) -> list[str]:
    wanted = [(config.host, config.port), (config.host, config.grpc_port)]
    http, grpc, *inner = free_ports(wanted + [(LOOPBACK, 0)] * len(services))
    upstreams = config.upstream_urls
    for name, (host, port) in zip(services, inner, strict=True):
        processes.start("services", name, host, port)
        upstreams[name] = f"http://{address(host, port)}"
    variables = {
        "HEXAD_UPSTREAMS": ",".join(f"{name}={url}" for name, url in upstreams.items()),
        "HEXAD_HOST": grpc[0],
        "HEXAD_GRPC_PORT": str(grpc[1]),
    }
    processes.start("gateways", "gateway", *http, variables)
    return [
        f"HTTP      http://{address(*http)}",
        f"Docs      http://{address(*http)}/docs",
        f"gRPC      {address(*grpc)}",
        f"Services  {', '.join(upstreams)}",
    ]


def _installed(named: list[str]) -> list[str]:
    """The named services, or else all whose extras are installed."""
    services = []
    for service in dict.fromkeys(named or registry.names("services")):
        try:
            for task in registry.tasks_of(service):
                registry.load_task(task)
            services.append(service)
        except HexadError as error:
            if named:
                raise
            say(f"hexad: not serving {service}: {error}")
    if not services:
        raise Unavailable("no service is installed")
    return services
