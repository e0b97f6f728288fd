"""Locates and validates the files of a target's TLS client certificate."""

import ssl
from pathlib import Path

from benchtask.errors import InvalidInputError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.source import SecretFile, Source
from benchtask.spec.target import ClientCertificate
from benchtask.transport.config import CertificateFiles, EncryptedKeyError

_FIELD_PATH = "target.tls.clientCertificate"
# OpenSSL reports the second reason for a key of another algorithm than the certificate's.
_MISMATCH_REASONS = ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED", "KEY_TYPE_MISMATCH")


def load_client_certificate(
    settings: ClientCertificate, fetcher: SourceFetcher
) -> CertificateFiles:
    """Return the paths of a matching certificate and key. Raise InvalidInputError otherwise."""
    files = CertificateFiles(
        certificate=_locate_file(settings.certificate, f"{_FIELD_PATH}.certificate", fetcher),
        key=_locate_file(settings.key, f"{_FIELD_PATH}.key", fetcher),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        # load_cert_chain raises the same error for both files, so this one is parsed separately.
        context.load_verify_locations(files.certificate)
    except ssl.SSLError:
        raise InvalidInputError(f"{_FIELD_PATH}.certificate contains no PEM certificate") from None
    try:
        files.load_into(context)
    except EncryptedKeyError:
        raise InvalidInputError(
            f"{_FIELD_PATH}.key is encrypted. Decrypt it with `openssl pkey -in KEY -out NEW_KEY`"
        ) from None
    except ssl.SSLError as error:
        if error.reason in _MISMATCH_REASONS:
            message = f"{_FIELD_PATH}.key does not match the first certificate in .certificate"
        elif error.reason in (None, "PEM_LIB"):
            message = f"{_FIELD_PATH}.key contains no PEM private key"
        else:
            message = f"{_FIELD_PATH} cannot be used ({error.reason})"
        raise InvalidInputError(message) from None
    return files


def _locate_file(file: SecretFile, field_path: str, fetcher: SourceFetcher) -> Path:
    is_in_cluster = fetcher.base_directory is None
    if is_in_cluster:
        return Path(file.mount_path)
    return fetcher.fetch(Source(path=file.path), field_path)
