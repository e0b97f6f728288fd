"""Makes every TLS client of a pod trust the chart's `caBundle`, and the default roots too."""

import os
import ssl
import tempfile
from pathlib import Path

lazy import httpx

from benchtask_operator.protocol.settings import CA_BUNDLE_VARIABLE

# httpx, the ssl module and obstore read the first variable, and git reads the second.
_CA_FILE_VARIABLES = ("SSL_CERT_FILE", "GIT_SSL_CAINFO")


def install_ca_bundle() -> None:
    """Combine the roots in one file, because each variable replaces a client's default roots."""
    ca_bundle = os.environ.get(CA_BUNDLE_VARIABLE)
    if not ca_bundle:
        return
    context = httpx.create_ssl_context()
    context.load_default_certs()
    default_roots = map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))
    path = Path(tempfile.gettempdir(), "benchtask-ca-bundle.pem")
    path.write_text("".join([*default_roots, ca_bundle, "\n"]), "utf-8")
    os.environ.update(dict.fromkeys(_CA_FILE_VARIABLES, str(path)))
