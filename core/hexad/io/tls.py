"""TLS: the certificate that a server shows, and the authority that a client trusts."""

import ssl
from pathlib import Path

from hexad.errors import BadInput
from hexad.settings import Settings


def certificate_files(config: Settings) -> list[str]:
    """The paths of the certificate and its key, or none without TLS.

    Raises `BadInput` if they could not be served, which a worker would say with a traceback.
    """
    certificate, key = config.tls_cert, config.tls_key
    if not (certificate or key):
        return []
    if not (certificate and key):
        raise BadInput("TLS needs both --tls-cert and --tls-key")

    def refuse_password() -> str:
        raise BadInput(f"{key} is encrypted; decrypt it with: openssl pkey -in {key} -out NEW")

    try:
        for path in (certificate, key):
            path.open().close()
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, refuse_password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise BadInput(f"{key} is not the key of the certificate {certificate}") from None
        raise BadInput(f"{certificate} must be a certificate and {key} its key, as PEM") from None
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from None
    return [str(certificate), str(key)]


def trusting(authority: Path) -> ssl.SSLContext:
    """A client's context that trusts the certificates in a PEM file, in place of the usual ones."""
    try:
        return ssl.create_default_context(cafile=authority)
    except ssl.SSLError:
        raise BadInput(f"{authority} holds no certificate as PEM") from None
    except OSError as error:
        raise BadInput(f"{authority}: {error.strerror}") from None
