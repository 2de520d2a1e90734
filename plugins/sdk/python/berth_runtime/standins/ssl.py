"""Accepts TLS settings and ignores them. The host makes every connection, and always checks certificates."""

from enum import IntEnum, IntFlag
from typing import Any

from ..system import no_sockets, nothing

# urllib3 refuses to load with an older one.
OPENSSL_VERSION = "OpenSSL 3.0.0 (a stand-in: berth makes the connections)"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
HAS_SNI = HAS_ALPN = HAS_ECDH = HAS_NEVER_CHECK_COMMON_NAME = HAS_TLSv1_2 = HAS_TLSv1_3 = True
HAS_NPN = HAS_SSLv2 = HAS_SSLv3 = HAS_TLSv1 = HAS_TLSv1_1 = False

PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2 = 3, 4, 5
PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 16, 17

VerifyMode = IntEnum("VerifyMode", "CERT_NONE CERT_OPTIONAL CERT_REQUIRED", start=0)
Purpose = IntEnum("Purpose", "SERVER_AUTH CLIENT_AUTH")
TLSVersion = IntEnum("TLSVersion", "MINIMUM_SUPPORTED SSLv3 TLSv1 TLSv1_1 TLSv1_2 TLSv1_3 MAXIMUM_SUPPORTED")
VerifyFlags = IntFlag(
    "VerifyFlags",
    "VERIFY_DEFAULT VERIFY_CRL_CHECK_LEAF VERIFY_CRL_CHECK_CHAIN VERIFY_X509_STRICT VERIFY_X509_TRUSTED_FIRST "
    "VERIFY_X509_PARTIAL_CHAIN",
)
Options = IntFlag(
    "Options",
    "OP_ALL OP_NO_SSLv2 OP_NO_SSLv3 OP_NO_TLSv1 OP_NO_TLSv1_1 OP_NO_TLSv1_2 OP_NO_TLSv1_3 OP_NO_COMPRESSION "
    "OP_NO_TICKET OP_NO_RENEGOTIATION OP_LEGACY_SERVER_CONNECT OP_IGNORE_UNEXPECTED_EOF",
)
globals().update({**VerifyMode.__members__, **VerifyFlags.__members__, **Options.__members__})


class SSLError(OSError):
    library = reason = None


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLZeroReturnError(SSLError): ...


class SSLSocket: ...


class SSLObject: ...


class SSLSession: ...


class MemoryBIO: ...


class SSLContext:
    check_hostname = True
    hostname_checks_common_name = post_handshake_auth = False
    keylog_filename = None
    verify_mode = VerifyMode.CERT_REQUIRED
    verify_flags = VerifyFlags.VERIFY_DEFAULT
    options = Options.OP_ALL
    minimum_version = TLSVersion.TLSv1_2
    maximum_version = TLSVersion.MAXIMUM_SUPPORTED

    def __init__(self, protocol: int | None = PROTOCOL_TLS_CLIENT) -> None:
        self.protocol = protocol

    load_cert_chain = load_default_certs = load_verify_locations = set_default_verify_paths = nothing
    set_alpn_protocols = set_npn_protocols = set_ciphers = set_ecdh_curve = nothing
    wrap_socket = wrap_bio = no_sockets

    def get_ca_certs(self, binary_form: bool = False) -> list[Any]:
        return []

    def cert_store_stats(self) -> dict[str, int]:
        return {"x509": 0, "crl": 0, "x509_ca": 0}


def create_default_context(*args: object, **kwargs: object) -> SSLContext:
    return SSLContext()


CertificateError = SSLCertVerificationError
_create_default_https_context = _create_unverified_context = _create_stdlib_context = create_default_context
get_server_certificate = no_sockets
