"""Explains the failures that a missing or rejected TLS client certificate causes."""

import ssl

from benchtask.errors import Reason, RunError
from benchtask.transport.config import ClientConfig

_CERTIFICATE_ALERTS = frozenset(
    {
        "TLSV13_ALERT_CERTIFICATE_REQUIRED",
        "TLSV1_ALERT_UNKNOWN_CA",
        "SSLV3_ALERT_BAD_CERTIFICATE",
        "SSLV3_ALERT_CERTIFICATE_EXPIRED",
        "SSLV3_ALERT_CERTIFICATE_REVOKED",
        "SSLV3_ALERT_CERTIFICATE_UNKNOWN",
        "SSLV3_ALERT_UNSUPPORTED_CERTIFICATE",
    }
)
# TLS 1.2 reports a missing certificate with this alert, which has other causes too.
HANDSHAKE_FAILURE_ALERT = "SSLV3_ALERT_HANDSHAKE_FAILURE"


def raise_for_certificate_alert(error: BaseException, config: ClientConfig) -> None:
    """Raise RunError if `error` was caused by a server's alert about the client's certificate.

    In TLS 1.3 the alert follows the client's handshake, so it is the error of the first read.
    """
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if not isinstance(cause, ssl.SSLError) or cause.reason not in _CERTIFICATE_ALERTS:
        return
    if config.client_certificate:
        message = (
            f"The server rejected the client certificate ({cause.reason}). Check the issuer and "
            "the expiry of target.tls.clientCertificate"
        )
    else:
        message = (
            f"The server requires a client certificate ({cause.reason}). "
            "Set target.tls.clientCertificate"
        )
    raise RunError(Reason.CERTIFICATE, message) from None


def format_certificate_hint(config: ClientConfig) -> str:
    """Return a sentence to append to a failure with no specific alert. It is empty for HTTP.

    uvicorn closes the connection without an alert, and nginx responds with status 400.
    """
    if config.build_url("/").scheme != "https":
        return ""
    action = "check" if config.client_certificate else "set"
    return f". If the server requires a client certificate, {action} target.tls.clientCertificate"
