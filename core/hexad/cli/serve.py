"""`hexad serve`: start the BentoML services and the gateway, and stop them together."""

from argparse import Namespace
from importlib.util import find_spec

from hexad.errors import BadInput, HexadError, Unavailable, needs, unknown
from hexad.io import tls
from hexad.models import registry
from hexad.progress import say
from hexad.runtime import cores
from hexad.runtime.cuda import choose_device
from hexad.serving import keys, logs
from hexad.serving.supervisor import Supervisor, address, free_ports, thread_variables, url
from hexad.settings import Settings, settings, split_commas

LOOPBACK = "127.0.0.1"
FEW_CORES = 4  # that a service may use however many others there are, since most are idle


def serve(arguments: Namespace) -> int:
    with needs("serve"):
        for library in ("uvloop", "aiohttp", "tritonclient", "bentoml", "filelock", "msgspec"):
            if not find_spec(library):
                raise ModuleNotFoundError(name=library)
    config = settings()
    tls_files = tls.certificate_files(config)
    if config.tls_ca:
        tls.trusting(config.tls_ca)
    if arguments.no_gateway and len(arguments.services) != 1:
        raise BadInput("--no-gateway runs one service; name it")
    gateway_alone = bool(config.upstreams) and not arguments.no_gateway
    services = [] if gateway_alone and not arguments.services else _installed(arguments.services)
    if services:
        choose_device(config.device)
    logs.start("supervisor")
    try:
        with Supervisor() as processes:
            if arguments.no_gateway:
                ((host, port),) = free_ports([(config.host, config.port)])
                secret = {"HEXAD_SERVICE_KEY": keys.service_key()}
                processes.start("services", services[0], host, port, secret, tls_files)
                urls = [f"{services[0]}  {url(host, port, tls_files)}"]
            else:
                api_keys = _api_keys(config, make=arguments.make_key)
                replicas = _replicas(services, config)
                urls = _start_with_gateway(processes, replicas, config, api_keys, tls_files)
            processes.wait_until_ready()
            print("Hexad is ready. Ctrl-C stops it.", *urls, sep="\n  ", flush=True)
            processes.monitor()
    except KeyboardInterrupt:
        pass
    return 0


def _api_keys(config: Settings, *, make: bool) -> str:
    if split_commas(given := config.api_keys.get_secret_value()):
        return given
    if make:
        key, made = keys.kept_key(path := config.home / "api-key", "HEXAD_API_KEYS")
        print(f"Your API key, kept in {path}" + (f": {key}" if made else ", is in use"), flush=True)
        return key
    if not keys.is_loopback(config.host):
        raise BadInput(
            f"others could use a server on {config.host}, so it needs a key: "
            "set HEXAD_API_KEYS, or add --make-key"
        )
    return ""


def _replicas(services: list[str], config: Settings) -> dict[str, int]:
    counts = {}
    for part in split_commas(config.replicas):
        name, _, count = part.rpartition("=")
        if not count.isdecimal() or not int(count):
            raise BadInput(f"replicas are written as 2 or as splice=2,hic=3, not as {part!r}")
        if name and name not in services:
            raise BadInput(f"replicas: {unknown('service', name, services)}")
        counts[name] = int(count)
    return {name: counts.get(name) or counts.get("", 1) for name in services}


def _start_with_gateway(
    processes: Supervisor,
    replicas: dict[str, int],
    config: Settings,
    api_keys: str,
    tls_files: list[str],
) -> list[str]:
    names = [name for name, count in replicas.items() for _ in range(count)]
    wanted = [(config.host, config.port), (config.host, config.grpc_port)]
    http, grpc, *inner = free_ports(wanted + [(LOOPBACK, 0)] * len(names))
    upstreams = [(name, x) for name, urls in config.upstream_urls.items() for x in urls]
    upstreams = [(name, x) for name, x in upstreams if name not in replicas]
    secret = {"HEXAD_SERVICE_KEY": keys.service_key() if upstreams else keys.new_key()}
    for name, (host, port) in zip(names, inner, strict=True):
        share = max(1, cores() // len(names), min(cores(), FEW_CORES) // replicas[name])
        # Jobs give way to everything else, so they may use every core.
        variables = secret | {"HEXAD_JOB_THREADS": str(config.job_threads or cores())}
        variables["HEXAD_API_KEYS"] = ""  # or a key could get round the gateway's limits
        processes.start("services", name, host, port, variables | thread_variables(share))
        upstreams.append((name, url(host, port)))
    variables = secret | {
        "HEXAD_UPSTREAMS": ",".join(f"{name}={x}" for name, x in upstreams),
        "HEXAD_HOST": grpc[0],
        "HEXAD_GRPC_PORT": str(grpc[1]),
        "HEXAD_API_KEYS": api_keys,
    }
    processes.start("gateways", "gateway", *http, variables, tls_files)
    base = url(*http, tls_files)
    return [
        f"HTTP      {base}",
        f"Console   {base}/",
        f"Docs      {base}/console/api.html",
        f"gRPC      {address(*grpc)}",
        f"Services  {', '.join(dict(upstreams))}",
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
